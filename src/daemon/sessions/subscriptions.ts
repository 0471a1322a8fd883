import { EventEmitter } from "node:events";
import { FarhandError } from "../../base/errors.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Peer } from "../../protocol/peer.ts";
import { nextEvent } from "../next-event.ts";
import type { Listing } from "./listing.ts";
import type { Appended } from "./store.ts";
import type { SessionRow } from "./summary.ts";

/** Who hears of new events: the local windows that asked, and the hub, which fans out to its own windows. */
export class Subscriptions {
  private readonly windows = new Map<Peer, Set<string>>();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private link?: { peer: Peer; workspace: string };

  constructor(private readonly listing: Listing) {
    listing.on("change", () => this.link?.peer.notify("mirror.changed", {}));
  }

  add(window: Peer, session: string): void {
    const sessions = this.windows.get(window) ?? new Set();
    if (!this.windows.has(window)) void window.closed.then(() => this.windows.delete(window));
    if (sessions.size >= LIMITS.subscriptionsPerWindow && !sessions.has(session)) {
      throw new FarhandError("too_large", `A window can follow ${sessions.size} sessions at once.`);
    }
    this.windows.set(window, sessions.add(session));
  }

  remove(window: Peer, session: string): void {
    this.windows.get(window)?.delete(session);
  }

  setLink(peer: Peer, workspace: string): void {
    this.link = { peer, workspace };
  }

  /** Resolves when the session's log or output next grows, or after this long. */
  change(session: string, ms: number): Promise<void> {
    return nextEvent(this.changes, session, ms);
  }

  wake(session: string): void {
    this.changes.emit(session);
  }

  publish({ row, after, events }: Appended): void {
    this.wake(row.id);
    // What is said just after the config stops covering a session must not slip out.
    if (row.workspace === null && events.some(({ type }) => type !== "delta")) this.listing.refresh();
    const span = { session: row.id, after, through: row.head, events: events.map(sendable) };
    for (const peer of this.audience(row)) peer.notify("session.events", span);
    const aboutCards = events.some(({ type }) => type === "card" || type === "card_end");
    if (aboutCards && (row.workspace !== null || this.listing.audienceOf(row)))
      this.link?.peer.notify("cards.changed", {});
    if (after === 0 && this.listing.audienceOf(row)) this.link?.peer.notify("mirror.changed", {});
  }

  publishDeletion(row: SessionRow): void {
    for (const peer of this.audience(row)) peer.notify("session.deleted", { session: row.id });
  }

  private *audience(row: SessionRow): Iterable<Peer> {
    const { id, workspace, kind } = row;
    const mirrored = (this.link?.workspace === workspace && kind !== "exec") || this.listing.audienceOf(row);
    if (this.link && mirrored) yield this.link.peer;
    for (const [window, sessions] of this.windows) if (sessions.has(id)) yield window;
  }
}

function sendable({ machineOnly: _kept, ...event }: LoggedEvent) {
  return event;
}
