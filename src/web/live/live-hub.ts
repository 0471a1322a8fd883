import { Connection, type ConnectionStatus } from "../../client/connection.ts";
import { pause } from "../../protocol/async.ts";
import type { Account } from "../../protocol/http.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { dialHub, request } from "./api.ts";
import { Store } from "./store.ts";

/** A fleet that comes back at once sends a notice for each machine. */
const QUIET_MS = 100;

export interface HubView {
  account: Account;
  status: ConnectionStatus;
  /** Absent: not loaded yet. */
  lists?: { machines: Machine[]; chats: SessionSummary[] };
}

/** The page's one connection, and what it keeps current: the account, the machines and the chats. */
export class LiveHub {
  readonly connection = new Connection({ dial: dialHub });
  readonly view: Store<HubView>;
  private readonly closing = new AbortController();
  private refreshing = false;
  private outdated = false;

  constructor(account: Account) {
    const { connection } = this;
    const { signal } = this.closing;
    this.view = new Store<HubView>({ account, status: connection.status });
    connection.onStatus((status) => {
      this.update({ status });
      this.refresh();
    });
    connection.on("machines.changed", () => this.refresh());
    connection.on("chats.changed", () => this.refresh());
    // Notices can be lost, and a switch that is set from the hub's shell sends none.
    const poll = setInterval(() => document.hidden || this.refresh(), LIMITS.heartbeatMs);
    signal.addEventListener("abort", () => clearInterval(poll));
    const wake = () => {
      connection.redialNow();
      this.refresh();
    };
    for (const event of ["online", "focus"]) addEventListener(event, wake, { signal });
  }

  refresh(): void {
    this.outdated = true;
    if (!this.refreshing) void this.refreshUntilCurrent();
  }

  close(): void {
    this.closing.abort();
    this.connection.close();
  }

  private async refreshUntilCurrent(): Promise<void> {
    this.refreshing = true;
    while (this.outdated && this.connection.status.state === "open") {
      this.outdated = false;
      // A failure here is a lost connection, which the status shows and whose return refreshes again.
      await this.load().catch(() => undefined);
      await pause(QUIET_MS);
    }
    this.refreshing = false;
  }

  private async load(): Promise<void> {
    const [account, machines, chats] = await Promise.all([
      request("session.get", {}),
      this.connection.call("machines.list", {}),
      this.connection.call("chats.list", {}),
    ]);
    this.update({ account, lists: { machines, chats } });
  }

  private update(change: Partial<HubView>): void {
    this.view.set({ ...this.view.get(), ...change });
  }
}
