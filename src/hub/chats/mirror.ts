import { FarhandError, isKind } from "../../base/errors.ts";
import { LOCAL_PERSON, machineOf } from "../../base/ids.ts";
import { type Span, WireEvent, withoutDeltas } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { Audience } from "../../protocol/records.ts";
import type { HubContext } from "../context/context.ts";
import { StoreError } from "../store/transactions.ts";
import { Copies, heldThrough, type Source } from "./copies.ts";
import { syncCards } from "./inbox.ts";

/** Spans that may wait on the database. Past this, the machine is asked for them again instead. */
const MAX_WAITING_SPANS = 64;
/** Queued steps of any kind. Past this they are dropped, and `resync` makes up for them. */
const MAX_WAITING_STEPS = 10_000;
const MAX_REMEMBERED_SESSIONS = 10_000;

/** A live span as its machine stores it: with no deltas, and with each open card masked, since those come unmasked. */
function asStored(live: Span): Span {
  const { events, ...span } = withoutDeltas(live);
  return {
    ...span,
    events: events.map((event) => (event.stored ? (WireEvent.safeParse(event.stored).data ?? event) : event)),
  };
}

/** Keeps the hub's copies level with a machine's logs, for the life of one link. */
export class Mirror {
  private readonly copies: Copies;
  /** Runs of deltas since each session's last stored span. They leave no rows, but they must not look like gaps. */
  private readonly streaming = new Map<string, Pick<Span, "after" | "through">>();
  /** Sessions whose copy has been shown, on this link, to be a part of the machine's log. */
  private readonly verified = new Set<string>();
  /** The names of the steps that `enqueueOnce` has queued, and that have yet to start. */
  private readonly queued = new Set<string>();
  /** Each terminal session's latest audience. Queued steps read it when they run, so that none puts back an older one. */
  private readonly audiences = new Map<string, Audience>();
  private work = Promise.resolve();
  private waiting = 0;
  private waitingLength = 0;
  private missedWrites = false;
  private warned = false;

  constructor(
    private readonly hub: HubContext,
    private readonly peer: Peer,
    private readonly source: Source,
  ) {
    this.copies = new Copies(hub, source);
  }

  /** Queues a span that the machine has just sent. */
  take(live: Span): void {
    const { session, through } = live;
    const run = this.streaming.get(session);
    const span = { ...asStored(live), after: run?.through === live.after ? run.after : live.after };
    this.streaming.delete(session);
    // A session that is forgotten here is only read from the machine again.
    if (this.streaming.size > MAX_REMEMBERED_SESSIONS) this.streaming.clear();
    if (this.verified.size > MAX_REMEMBERED_SESSIONS) this.verified.clear();

    if (span.events.length === 0) {
      this.streaming.set(session, { after: span.after, through });
      return;
    }
    const { length } = JSON.stringify(span.events);
    if (this.waiting >= MAX_WAITING_SPANS || this.waitingLength + length > LIMITS.valueLength) {
      this.fetchLater(session);
      return;
    }
    // A catch-up that is queued before this span can't remove its copy, so a later request must queue another.
    this.queued.delete("catch up");
    this.waitingLength += length;
    this.enqueue(() => {
      this.waitingLength -= length;
      return this.store(span);
    });
  }

  delete(session: string): void {
    this.streaming.delete(session);
    if (this.hasRoom()) this.enqueue(() => this.copies.delete(session));
  }

  /** The machine has taken a queued rename. Its event, if it made one, is ahead of this in the queue. */
  renamed(session: string): void {
    this.enqueue(() => this.copies.settleTitle(session));
  }

  /** Updates the inbox from the machine's open cards. Many changes in a row cost one call. */
  syncCards(): void {
    this.enqueueOnce("cards", () => syncCards(this.hub, this.source, this.peer));
  }

  /** Finds what happened while there was no link, and which terminal sessions are now listed. */
  catchUp(): void {
    this.enqueueOnce("catch up", async () => {
      const copied = await this.copies.all();
      this.audiences.clear();
      for (let after: string | undefined; ; ) {
        const heads = await this.peer.call("mirror.heads", { after });
        if (heads.length === 0) break;
        for (const { session, seq, deleted, audience } of heads) {
          const copy = copied.get(session);
          if (deleted && copy) await this.copies.delete(session);
          if (!deleted && seq !== copy?.head) this.fetchLater(session);
          if (audience && (copy || this.hasRoom())) {
            this.audiences.set(session, audience);
            if (copy) await this.copies.setAudience(copy, audience);
            else this.enqueue(() => this.openToAudience(session));
          }
          copied.delete(session);
          after = session;
        }
      }
      for (const unnamed of copied.values()) {
        if (unnamed.author_id === LOCAL_PERSON) await this.copies.setAudience(unnamed, undefined);
        else if (!unnamed.diverged) await this.copies.markDiverged(unnamed.id);
      }
    });
    this.syncCards();
  }

  /** Makes up for what could not be stored while the database was away or full, or too much was waiting. */
  resync(): void {
    if (!this.missedWrites) return;
    this.missedWrites = false;
    this.catchUp();
  }

  settled(): Promise<void> {
    return this.work;
  }

  private async openToAudience(session: string): Promise<void> {
    if (machineOf(session) !== this.source.machine) return;
    await this.copies.setAudience(await this.copies.find(session), this.audiences.get(session));
  }

  private async store(span: Span): Promise<void> {
    const trusted = this.verified.has(span.session) || !(await this.copies.find(span.session));
    if (trusted && (await this.copies.extend(span))) this.verified.add(span.session);
    else await this.fetch(span.session);
  }

  private fetchLater(session: string): void {
    if (this.queued.has(session) || machineOf(session) !== this.source.machine || !this.hasRoom()) return;
    this.enqueueOnce(session, () => this.fetch(session));
  }

  private async fetch(session: string): Promise<void> {
    const chat = await this.copies.find(session);
    if (chat?.deleted || chat?.diverged) return;
    const anchor = await this.copies.lastEvent(session);
    try {
      for (let after = heldThrough(chat), more = true; more; ) {
        const page = await this.peer.call("mirror.read", { session, after, anchor });
        const stored = await this.copies.extend({ ...withoutDeltas(page), session });
        more = stored && page.more && page.through > after;
        after = page.through;
      }
      this.verified.add(session);
    } catch (error) {
      if (!isKind(error, "conflict") || error instanceof StoreError) throw error;
      await this.copies.markDiverged(session);
    }
  }

  private hasRoom(): boolean {
    if (this.waiting >= MAX_WAITING_STEPS) this.missedWrites = true;
    return this.waiting < MAX_WAITING_STEPS;
  }

  private enqueueOnce(name: string, step: () => Promise<void>): void {
    if (this.queued.has(name)) return;
    this.queued.add(name);
    this.enqueue(() => {
      this.queued.delete(name);
      return step();
    });
  }

  private enqueue(step: () => Promise<void>): void {
    this.waiting++;
    this.work = this.work
      .then(step)
      .catch((error) => this.fail(error))
      .finally(() => this.waiting--);
  }

  private fail(error: unknown): void {
    if (error instanceof StoreError) this.missedWrites = true;
    else if (!(error instanceof FarhandError)) this.hub.log.error("Could not mirror a session", error);
    // The next link catches up, and a deletion has a notice of its own.
    else if (!["offline", "lost", "not_found"].includes(error.kind) && !this.warned) {
      // Once for each link, so that a machine can't fill the log.
      this.warned = true;
      this.hub.log.warn(
        `Could not mirror a session of ${this.source.machine}. ${error.message.slice(0, 500)}`,
      );
    }
  }
}
