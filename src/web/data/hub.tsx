import { QueryClientProvider, useQuery } from "@tanstack/react-query";
import { createContext, type ReactNode, use, useEffect, useMemo, useState } from "react";
import type { Connection, ConnectionStatus } from "../../client/connection.ts";
import type { Account } from "../../protocol/http.ts";
import type { Input, Output, RouteName } from "../../protocol/routes/table.ts";
import { request } from "./api.ts";
import { HubCache } from "./cache.ts";
import { Outbox } from "./outbox.ts";
import { useStore } from "./store.ts";

/** What a signed-in page has of the hub. */
interface Hub {
  account: Account;
  connection: Connection;
  status: ConnectionStatus;
  /** Present while the hub is out of reach or silent: when it was last heard. */
  lostSince?: number;
  outbox: Outbox;
  /** Calls a route with this sign-in's CSRF token. Use it in a mutation, so that the lists refresh afterwards. */
  request<Name extends RouteName>(name: Name, input: Input<Name>): Promise<Output<Name>>;
  awaitChat(session: string): Promise<void>;
}

const HubContext = createContext<Hub | undefined>(undefined);

interface Props {
  account: Account;
  /** The browser's sign-in has ended, or another tab has replaced it with one for another person or workspace. */
  onSignInChanged(account: Account | undefined): void;
  children: ReactNode;
}

/** Holds the connection and the cache of one person in one workspace. Both end when it unmounts. */
export function HubProvider({ account: first, onSignInChanged, children }: Props) {
  const [cache] = useState(() => new HubCache());
  const { connection, queries } = cache;
  const [outbox] = useState(() => new Outbox(connection, first.user.id));
  const [status, setStatus] = useState(connection.status);
  const lostSince = useStore(cache.contact.lostSince);
  const { data: account } = useQuery(
    { queryKey: ["session.get"], queryFn: () => request("session.get", {}), initialData: first },
    queries,
  );
  const replaced = account.user.id !== first.user.id || account.workspace.id !== first.workspace.id;
  const ended = status.state === "closed" && status.problem.kind === "auth";

  useEffect(() => {
    setStatus(cache.connection.status);
    cache.connection.onStatus(setStatus);
    return () => cache.close();
  }, [cache]);
  useEffect(() => {
    if (replaced || ended) onSignInChanged(replaced ? account : undefined);
  }, [replaced, ended, account, onSignInChanged]);

  const hub = useMemo(
    (): Hub => ({
      account,
      connection,
      status,
      lostSince,
      outbox,
      // The token is read at the call, since a dialog can stay open while the person signs in again in another tab.
      request: (name, input) => request(name, input, cache.queries.getQueryData(["session.get"])),
      awaitChat: (session) => cache.awaitChat(session),
    }),
    [account, connection, status, lostSince, outbox, cache],
  );
  return (
    <QueryClientProvider client={queries}>
      <HubContext value={hub}>{!replaced && children}</HubContext>
    </QueryClientProvider>
  );
}

export function useHub(): Hub {
  const hub = use(HubContext);
  if (!hub) throw new Error("This component must be inside a HubProvider.");
  return hub;
}
