import { deferred, pause } from "../../base/async.ts";
import { Connection, type ConnectionStatus } from "../../client/connection.ts";
import type { Account } from "../../protocol/http.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { dialHub, request } from "./api.ts";
import { Store } from "./store.ts";

/** A fleet that comes back at once sends a notice for each machine. */
const QUIET_MS = 100;
const MAX_QUIET_MS = 1_000;

export interface Lists {
  machines: Machine[];
  chats: SessionSummary[];
  inbox: Result<"inbox.list">;
}

export interface HubView {
  account: Account;
  status: ConnectionStatus;
  /** Absent: not loaded yet. */
  lists?: Lists;
}

/** The page's one connection, and what it keeps current: the account, the machines and the chats. */
export class LiveHub {
  readonly connection = new Connection({ dial: dialHub });
  readonly view: Store<HubView>;
  private readonly closing = new AbortController();
  private refreshing = false;
  /** A fleet can be large, and news of a chat says nothing of it. */
  private outdated?: "chats" | "all";

  constructor(account: Account) {
    const { connection } = this;
    const { signal } = this.closing;
    this.view = new Store<HubView>({ account, status: connection.status });
    connection.onStatus((status) => {
      this.update({ status });
      this.refresh();
    });
    connection.on("machines.changed", () => this.refresh());
    connection.on("chats.changed", () => this.refresh("chats"));
    // Notices can be lost, and a switch that is set from the hub's shell sends none.
    const poll = setInterval(() => document.hidden || this.refresh(), LIMITS.heartbeatMs);
    signal.addEventListener("abort", () => clearInterval(poll));
    const wake = () => {
      connection.redialNow();
      this.refresh();
    };
    for (const event of ["online", "focus"]) addEventListener(event, wake, { signal });
  }

  refresh(what: "chats" | "all" = "all"): void {
    if (this.outdated !== "all") this.outdated = what;
    if (!this.refreshing) void this.refreshUntilCurrent();
  }

  /** Resolves once a chat that was just made is listed, so that its page can be opened. */
  async awaitChat(session: string): Promise<void> {
    const listed = deferred();
    const look = () => this.view.get().lists?.chats.some(({ id }) => id === session) && listed.resolve();
    const stop = this.view.subscribe(look);
    look();
    await Promise.race([listed.promise, pause(LIMITS.heartbeatMs)]).finally(stop);
  }

  close(): void {
    this.closing.abort();
    this.connection.close();
  }

  private async refreshUntilCurrent(): Promise<void> {
    this.refreshing = true;
    while (this.outdated && this.connection.status.state === "open") {
      const [known, started] = [this.outdated === "chats" ? this.view.get() : undefined, performance.now()];
      this.outdated = undefined;
      // The status shows a lost connection. After any failure, its return or the next poll loads again.
      await this.load(known).catch(() => undefined);
      await pause(Math.min(MAX_QUIET_MS, Math.max(QUIET_MS, 2 * (performance.now() - started))));
    }
    this.refreshing = false;
  }

  private async load(known: HubView | undefined): Promise<void> {
    const [account, machines, chats, inbox] = await Promise.all([
      known?.account ?? request("session.get", {}),
      known?.lists?.machines ?? this.connection.call("machines.list", {}),
      this.connection.call("chats.list", {}),
      this.connection.call("inbox.list", {}),
    ]);
    this.update({ account, lists: { machines, chats, inbox } });
  }

  private update(change: Partial<HubView>): void {
    this.view.set({ ...this.view.get(), ...change });
  }
}
