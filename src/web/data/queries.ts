import { keepPreviousData, type UseQueryResult, useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { isKind } from "../../base/errors.ts";
import type { Connection } from "../../client/connection.ts";
import { type Replica, syncChats, syncMachines } from "../../client/lists.ts";
import type { Method, Params, Result } from "../../protocol/methods.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import type { Input, Output, RouteName } from "../../protocol/routes/table.ts";
import { request } from "./api.ts";
import { useHub } from "./hub.tsx";

export interface Fetched<T> {
  /** The latest answer. It stays after a failure, so check `error` before showing it as current. */
  data?: T;
  error: Error | null;
  /** False until there is an answer or an error for these very parameters. */
  current: boolean;
  refetch(): void;
}

export interface Answered<T> extends Fetched<T> {
  /** Present while the answer can't be kept up to date: when it came. */
  asOf?: number;
}

/** What an HTTP route answers. With `once`, it is not refreshed. */
export function useRouteQuery<Name extends RouteName>(
  name: Name,
  input: Input<Name>,
  { once = false } = {},
): Fetched<Output<Name>> {
  return useSteadyError(
    useQuery({ queryKey: [name, input], queryFn: () => request(name, input), meta: { once } }),
  );
}

/** What a socket method answers. When the parameters change, the last answer stays until the next comes. */
export function useMethodQuery<M extends Method>(
  method: M,
  params: Params<M>,
  { enabled = true } = {},
): Answered<Result<M>> {
  const { connection, lostSince } = useHub();
  const query = useQuery({
    queryKey: [method, params],
    queryFn: () => connection.call(method, params),
    enabled,
    placeholderData: keepPreviousData,
    meta: { socket: true },
  });
  const stale = lostSince !== undefined || isOutage(query.error);
  return { ...useSteadyError(query), asOf: stale ? query.dataUpdatedAt || lostSince : undefined };
}

export function useRouteMutation<Name extends RouteName>(name: Name) {
  const hub = useHub();
  return useMutation({ mutationFn: (input: Input<Name>) => hub.request(name, input) });
}

/** A mutation that runs whatever work it is given. */
export function useAction({ skipRefresh = false } = {}) {
  return useMutation({ mutationFn: (work: () => Promise<unknown>) => work(), meta: { skipRefresh } });
}

/** The machine or the hub was out of reach, which says nothing about the answer. */
export function isOutage(error: unknown): boolean {
  return isKind(error, "offline", "lost");
}

/**
 * Keeps a refusal until there is another answer, through a refetch and through an outage. The library clears the error
 * while it refetches, which would take away the form for a machine's password as someone types in it.
 */
function useSteadyError<T>(query: UseQueryResult<T>): Fetched<T> {
  const [last, setLast] = useState<Error | null>(null);
  const unanswered = query.isPending || query.isPlaceholderData;
  const keep = unanswered ? query.errorUpdateCount > 0 : isOutage(query.error) && !isOutage(last);
  const error = (keep && last) || query.error;
  if (error !== last) setLast(error);
  return { data: query.data, error, current: !unanswered, refetch: () => void query.refetch() };
}

/** A list that is loaded once. A refresh fetches only what has changed since. */
function useReplica<Row>(
  list: "machines" | "chats",
  sync: (hub: Connection, copy?: Replica<Row>) => Promise<Replica<Row>>,
): Fetched<Replica<Row>> {
  const { connection } = useHub();
  return useSteadyError(
    useQuery({
      queryKey: [list],
      queryFn: ({ client }) => sync(connection, client.getQueryData([list])),
      // The rows that have not changed are the same objects already.
      structuralSharing: false,
      meta: { socket: true },
    }),
  );
}

export interface Lists {
  machines: Machine[];
  /** Without the chats of fan-outs. */
  chats: SessionSummary[];
  inbox: Result<"inbox.list">;
}

/**
 * The lists that the sidebar and most pages draw on, once all have loaded.
 * `stale`: they may be out of date, since the hub is out of reach or has answered with a `problem`.
 */
export function useLists(): { lists?: Lists; stale: boolean; problem?: Error } {
  const { lostSince } = useHub();
  const machines = useReplica("machines", syncMachines);
  const chats = useReplica("chats", syncChats);
  const inbox = useMethodQuery("inbox.list", {});
  const problem = machines.error ?? chats.error ?? inbox.error ?? undefined;
  const state = { stale: lostSince !== undefined || problem !== undefined, problem };
  if (!machines.data || !chats.data || !inbox.data) return state;
  return { ...state, lists: { machines: machines.data.rows, chats: chats.data.rows, inbox: inbox.data } };
}

/** A chat by its id. The hub is asked about one that is not listed, such as a fan-out's. */
export function useChat(id: string | undefined, chats: Lists["chats"]) {
  const listed = chats.find((chat) => chat.id === id);
  const asked = useMethodQuery("chats.list", { id }, { enabled: id !== undefined && !listed });
  const [lastListed, setLastListed] = useState<string>();
  if (listed && lastListed !== id) setLastListed(id);
  // One that has left the list is gone, whatever the hub said of it earlier.
  if (listed || lastListed === id) return { chat: listed, missing: !listed };
  const chat = asked.data?.find((found) => found.id === id);
  return { chat, missing: !chat && asked.current && !isOutage(asked.error) };
}
