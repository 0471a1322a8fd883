import { backoff } from "../base/async.ts";
import { FarhandError, toFailure } from "../base/errors.ts";
import { machineOf } from "../base/ids.ts";
import { knownEvents, type SessionEvent, type Span } from "../protocol/events.ts";
import { LIMITS } from "../protocol/limits.ts";
import { advance, EMPTY_TRANSCRIPT, startingAt, type Transcript } from "../protocol/transcript.ts";
import { type Connection, isTransient } from "./connection.ts";

/** Live spans kept while a page is on its way. Dropping older ones only costs another page. */
const MAX_EARLY_SPANS = 256;
const FIRST_RETRY_MS = 500;

export interface SessionView {
  transcript: Transcript;
  /** `offline` recovers by itself. `failed` is a refusal, such as a deleted session; it too is tried again. */
  state: "loading" | "live" | "offline" | "failed";
  /** Present when `offline` or `failed`. */
  problem?: FarhandError;
}

export interface FollowOptions {
  /** Absent: from the start. */
  after?: number;
  /** Start a long chat at its latest turns, until `readWhole` is called. That starts `onEvent` over too. */
  recent?: boolean;
  /** Show the hub's copy while the machine is out of reach or refuses. */
  useMirror?: boolean;
  onView?(view: SessionView): void;
  /** Each of the machine's events, once and in order. */
  onEvent?(event: SessionEvent): void;
}

/** Keeps one session's transcript current across gaps and reconnections. Use only one for each session on a connection. */
export class Follower {
  private readonly cleanups: (() => void)[];
  /** The transcript from the machine's events alone. Reading resumes from here, since the mirror has no deltas. */
  private fromMachine: Transcript;
  private current: SessionView;
  private early: Span[] = [];
  private syncing?: Promise<void>;
  private recent: boolean;
  private outdated = false;
  private stopped = false;
  private failures = 0;
  private recheck?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly connection: Connection,
    private readonly session: string,
    private readonly options: FollowOptions = {},
  ) {
    this.fromMachine = { ...EMPTY_TRANSCRIPT, seq: options.after ?? 0 };
    this.current = { transcript: this.fromMachine, state: "loading" };
    this.recent = options.recent ?? false;
    this.cleanups = [
      () => clearTimeout(this.recheck),
      connection.onStatus(() => this.sync()),
      connection.on("machines.changed", ({ machine }) => machine === machineOf(session) && this.sync()),
      connection.on("session.deleted", (notice) => notice.session === session && this.sync()),
      connection.on("session.events", (span) => span.session === session && this.receive(span)),
    ];
    void this.sync();
  }

  get view(): SessionView {
    return this.current;
  }

  /** Reads the chat again from its start. The view stays as it is until that has caught up. */
  async readWhole(): Promise<Transcript> {
    this.recent = false;
    if (this.fromMachine.partial) this.fromMachine = EMPTY_TRANSCRIPT;
    if (this.current.transcript.partial) await this.sync();
    const { transcript, problem } = this.current;
    if (transcript.partial) throw problem ?? new FarhandError("lost", "The chat was closed.");
    return transcript;
  }

  stop(): void {
    this.stopped = true;
    for (const cleanup of this.cleanups) cleanup();
    // A failure means that the connection is gone, and the subscription with it.
    this.connection.call("session.unsubscribe", { session: this.session }).catch(() => undefined);
  }

  private receive(span: Span): void {
    if (this.syncing) this.early = [...this.early.slice(1 - MAX_EARLY_SPANS), span];
    else if (this.take(span)) this.show({ state: "live" });
    else this.sync();
  }

  /** Folds a span in. False if events before the span are missing. */
  private take(span: Span): boolean {
    const { seq } = this.fromMachine;
    const next = advance(this.fromMachine, span);
    if (!next) return false;
    this.fromMachine = next;
    const { onEvent } = this.options;
    for (const event of onEvent ? knownEvents(span.events) : []) {
      if (event.seq > seq && !this.stopped) onEvent?.(event);
    }
    return true;
  }

  private sync(): Promise<void> {
    this.outdated = true;
    this.syncing ??= this.syncUntilCurrent();
    return this.syncing;
  }

  private async syncUntilCurrent(): Promise<void> {
    while (this.outdated && !this.stopped) {
      this.outdated = false;
      await this.readMachine().catch((error) => this.fallBack(FarhandError.from(toFailure(error))));
    }
    this.syncing = undefined;
    if (!this.stopped) this.recheckLater();
  }

  /** Polls, since a turn's last span can be lost, and no notice says that an outage inside a hub is over. */
  private recheckLater(): void {
    const { heartbeatMs } = LIMITS;
    if (this.current.state !== "offline") this.failures = 0;
    const ms =
      this.current.state === "offline" ? backoff(this.failures++, FIRST_RETRY_MS, heartbeatMs) : heartbeatMs;
    clearTimeout(this.recheck);
    this.recheck = setTimeout(() => this.sync(), ms);
  }

  private async readMachine(): Promise<void> {
    const { session, recent } = this;
    const after = this.fromMachine.seq;
    const page = await this.connection.call("session.subscribe", { session, after, recent });
    if (page.earlier && this.recent) this.fromMachine = startingAt(page.after, page.earlier);
    const caughtUp = this.take(page) && !page.more && this.early.splice(0).every((span) => this.take(span));
    if (caughtUp) this.show({ state: "live" });
    else this.outdated = true;
  }

  private async fallBack(problem: FarhandError): Promise<void> {
    const shown = this.current.transcript;
    let transcript = shown.partial && !this.recent ? EMPTY_TRANSCRIPT : shown;
    for (let more = this.options.useMirror; more && !this.stopped; ) {
      // If the mirror can't help either, the machine's problem is the one to report.
      const page = await this.connection
        .call("chats.read", { session: this.session, after: transcript.seq })
        .catch(() => undefined);
      transcript = (page && advance(transcript, page)) ?? transcript;
      more = page?.more;
    }
    this.show(
      { state: isTransient(problem) ? "offline" : "failed", problem },
      transcript.seq > 0 ? transcript : shown,
    );
  }

  private show(status: Omit<SessionView, "transcript">, mirrored = this.current.transcript): void {
    const transcript = this.fromMachine.seq >= mirrored.seq ? this.fromMachine : mirrored;
    const { current } = this;
    const same = transcript === current.transcript && status.state === "live" && current.state === "live";
    if (same || this.stopped) return;
    this.current = { ...status, transcript };
    this.options.onView?.(this.current);
  }
}
