import { EventEmitter, once } from "node:events";
import { FarhandError } from "../../base/errors.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Peer } from "../../protocol/peer.ts";
import { isChat, type SessionRow } from "../store/session-row.ts";
import type { Appended } from "../store/store.ts";
import type { LocalSessionVisibility } from "./visibility.ts";

/** Who hears of new events: the local clients that asked, and the hub, which fans out to its own clients. */
export class Subscriptions {
  private readonly clients = new Map<Peer, Set<string>>();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private link?: { peer: Peer; workspace: string };

  constructor(private readonly visibility: LocalSessionVisibility) {
    visibility.on("change", () => this.link?.peer.notify("mirror.changed", {}));
  }

  add(client: Peer, session: string): void {
    const sessions = this.clients.get(client) ?? new Set();
    if (!this.clients.has(client)) void client.closed.then(() => this.clients.delete(client));
    if (sessions.size >= LIMITS.subscriptionsPerClient && !sessions.has(session)) {
      throw new FarhandError("too_large", `A window can follow ${sessions.size} sessions at once.`);
    }
    this.clients.set(client, sessions.add(session));
  }

  remove(client: Peer, session: string): void {
    this.clients.get(client)?.delete(session);
  }

  setLink(peer: Peer, workspace: string): void {
    this.link = { peer, workspace };
  }

  /** Resolves when the session's log next grows, or is deleted. */
  async nextChange(session: string, signal: AbortSignal): Promise<void> {
    await once(this.changes, session, { signal });
  }

  publish({ row, after, events }: Appended): void {
    this.changes.emit(row.id);
    // The config is read afresh, so that nothing reaches the hub just after it has stopped covering the session.
    if (row.workspace === null && events.some(({ type }) => type !== "delta")) this.visibility.refresh();
    const span = { session: row.id, after, through: row.head, events: events.map(sendable) };
    for (const peer of this.audience(row)) peer.notify("session.events", span);
    const aboutCards = events.some(({ type }) => type === "card" || type === "card_end");
    if (aboutCards && (row.workspace !== null || this.visibility.audienceOf(row)))
      this.link?.peer.notify("cards.changed", {});
    if (after === 0 && this.visibility.audienceOf(row)) this.link?.peer.notify("mirror.changed", {});
  }

  publishDeletion(row: SessionRow): void {
    this.changes.emit(row.id);
    for (const peer of this.audience(row)) peer.notify("session.deleted", { session: row.id });
  }

  private *audience(row: SessionRow): Iterable<Peer> {
    const mirrored =
      (this.link?.workspace === row.workspace && isChat(row)) || this.visibility.audienceOf(row);
    if (this.link && mirrored) yield this.link.peer;
    for (const [client, sessions] of this.clients) if (sessions.has(row.id)) yield client;
  }
}

function sendable({ machineOnly: _kept, ...event }: LoggedEvent) {
  return event;
}
