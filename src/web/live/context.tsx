import { createContext, type ReactNode, use, useEffect, useState, useSyncExternalStore } from "react";
import type { Account } from "../../protocol/http.ts";
import { Outbox } from "../chat/outbox.ts";
import { LiveHub } from "./live-hub.ts";

interface Services {
  hub: LiveHub;
  outbox: Outbox;
}

const Context = createContext<Services | undefined>(undefined);

export function HubProvider(props: { account: Account; onSignedOut(): void; children: ReactNode }) {
  const { account, onSignedOut, children } = props;
  const [services] = useState((): Services => {
    const hub = new LiveHub(account);
    return { hub, outbox: new Outbox(hub.connection, account.user.id) };
  });
  useEffect(() => {
    const { hub } = services;
    hub.connection.onStatus(
      (status) => status.state === "closed" && status.problem.kind === "auth" && onSignedOut(),
    );
    return () => hub.close();
  }, [services, onSignedOut]);
  return <Context value={services}>{children}</Context>;
}

export function useServices(): Services {
  const services = use(Context);
  if (!services) throw new Error("This component must be inside a HubProvider.");
  return services;
}

export function useHubView() {
  const { view } = useServices().hub;
  return useSyncExternalStore(view.subscribe, view.get);
}
