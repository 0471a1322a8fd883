import { MutationCache, notifyManager, type Query, QueryClient } from "@tanstack/react-query";
import { deferred, pause } from "../../base/async.ts";
import type { Replica } from "../../client/lists.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SessionSummary } from "../../protocol/records.ts";
import { Contact } from "./contact.ts";

declare module "@tanstack/react-query" {
  interface Register {
    /** `socket`: it is fetched over the socket. `once`: it is never refreshed. */
    queryMeta: { socket?: boolean; once?: boolean };
    /** `skipRefresh`: it changes no list, or the hub sends a notice when it does. */
    mutationMeta: { skipRefresh?: boolean };
  }
}

/** The rest after a query's refresh, since a fleet that comes back at once sends a notice for each machine. */
const MIN_REST_MS = 100;
const MAX_REST_MS = 1_000;

/** A notice about a chat says nothing of the machines or of any route's answer, and both can be costly to fetch. */
const concernsChats = ({ meta, queryKey }: Query) => meta?.socket === true && queryKey[0] !== "machines";

const concernsRoutines = ({ queryKey }: Query) => /^(schedules|triggers|notices)\./.test(String(queryKey[0]));

// The default is a timer, and a second click could then come before its button is disabled.
notifyManager.setScheduler(queueMicrotask);

export function createQueryClient(mutationCache?: MutationCache): QueryClient {
  // "always": a hub on localhost answers while the browser is offline, and a paused mutation would run later unasked.
  // `gcTime`: an answer goes when nothing shows it, so a page never opens on old data, and no password stays.
  const both = { networkMode: "always", retry: false, gcTime: 0 } as const;
  return new QueryClient({
    mutationCache,
    defaultOptions: {
      mutations: both,
      queries: {
        ...both,
        // HubCache decides when to refetch.
        refetchOnMount: false,
        refetchOnWindowFocus: false,
        // An unchanged answer renders too, which keeps times such as "5 min ago" moving.
        notifyOnChangeProps: ["data", "error", "dataUpdatedAt"],
      },
    },
  });
}

/**
 * The connection and the cached answers of one sign-in. It refreshes what is on show after a notice or a mutation,
 * on reconnecting, on focus and at each heartbeat.
 */
export class HubCache {
  readonly contact = new Contact();
  readonly connection = this.contact.connection;
  readonly queries = createQueryClient(
    // A mutation that failed may still have taken effect.
    new MutationCache({
      onSettled: (_data, _error, _input, _context, { meta }) => meta?.skipRefresh || this.refresh(),
    }),
  );
  private readonly closing = new AbortController();
  private readonly outdated = new WeakSet<Query>();
  private readonly refreshing = new WeakSet<Query>();

  constructor() {
    const { connection } = this;
    const { signal } = this.closing;
    connection.on("runs.changed", () => this.refresh(({ queryKey }) => queryKey[0] === "runs.list"));
    connection.on("routines.changed", () => this.refresh(concernsRoutines));
    connection.onStatus(({ state }) => state === "open" && this.refresh());
    connection.on("machines.changed", () => this.refresh());
    connection.on("team.changed", () => this.refresh());
    connection.on("chats.changed", () => this.refresh(concernsChats));
    // Notices can be lost, and a change from the hub's shell sends none. An unchanged list costs one number.
    const poll = setInterval(() => document.hidden || this.check(), LIMITS.heartbeatMs);
    signal.addEventListener("abort", () => clearInterval(poll));
    const wake = () => {
      connection.redialNow();
      this.check();
    };
    for (const event of ["online", "focus"]) addEventListener(event, wake, { signal });
  }

  /** Resolves once a chat that was just made is listed, so that its page can be opened. */
  async awaitChat(session: string): Promise<void> {
    const listed = deferred();
    const check = () =>
      this.queries.getQueryData<Replica<SessionSummary>>(["chats"])?.rows.some(({ id }) => id === session) &&
      listed.resolve();
    const stop = this.queries.getQueryCache().subscribe(check);
    check();
    await Promise.race([listed.promise, pause(LIMITS.heartbeatMs)]).finally(stop);
  }

  close(): void {
    this.closing.abort();
    this.connection.close();
    this.queries.clear();
  }

  /** Refreshes everything, and so learns whether the hub still answers. */
  private check(): void {
    this.contact.expectAnswer();
    this.refresh();
  }

  private refresh(predicate?: (query: Query) => boolean): void {
    for (const query of this.queries.getQueryCache().findAll({ type: "active", predicate })) {
      if (query.meta?.once) continue;
      this.outdated.add(query);
      if (!this.refreshing.has(query)) void this.refetchUntilCurrent(query);
    }
  }

  /**
   * Each query has its own loop, so that a slow machine holds up no other. `invalidateQueries` would not do: in a
   * stream of notices it abandons every fetch for the next, and during a query's first fetch it does nothing.
   */
  private async refetchUntilCurrent(query: Query): Promise<void> {
    this.refreshing.add(query);
    while (this.outdated.has(query) && this.canFetch(query)) {
      // A fetch that is under way may have been answered before the change, so it is only waited for.
      if (query.state.fetchStatus === "idle") this.outdated.delete(query);
      const started = performance.now();
      await this.queries.refetchQueries({ predicate: (other) => other === query }, { cancelRefetch: false });
      await pause(Math.min(MAX_REST_MS, Math.max(MIN_REST_MS, 2 * (performance.now() - started))));
    }
    this.refreshing.delete(query);
  }

  private canFetch({ meta }: Query): boolean {
    return meta?.socket ? this.connection.status.state === "open" : !this.closing.signal.aborted;
  }
}
