import { setMaxListeners } from "node:events";
import type { Ending } from "../../agent/journal.ts";
import type { Deadlines } from "../../base/deadlines.ts";
import { type Failure, FarhandError, isKind, toFailure } from "../../base/errors.ts";
import type { ContentPart, EventOf, LoggedEvent, MessageTerms, NewEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { typedCommand } from "../../protocol/messages.ts";
import { EMPTY_TRANSCRIPT, fold } from "../../protocol/transcript.ts";
import { actingPrincipal, type Principal } from "../auth/principal.ts";
import type { SessionLog } from "../store/log.ts";
import type { Receipt } from "../store/store.ts";

/**
 * A power cut can lose the last deltas after a client has seen them.
 * Leaving their numbers unused keeps that client from taking new events for ones it has.
 */
const UNSYNCED_DELTAS = 1_000_000;

const DEADLINE_LOST: Failure = {
  kind: "timeout",
  message: "The daemon restarted while this message waited, and its caller's deadline is not known.",
};

export interface Message
  extends Pick<MessageTerms, "exec" | "builtIn" | "answer" | "join" | "mode" | "timeout"> {
  id: string;
  text: string;
  /** Who sent it. */
  principal: Principal;
}

export type EngineName = "agent" | "command" | "builtIn";

/** Which engine runs a message's turn. `/review` is a prompt, so the agent runs it. */
export function engineOf({ text, exec, builtIn }: Message): EngineName {
  if (exec || typedCommand(text) !== undefined) return "command";
  return builtIn && builtIn.name !== "review" ? "builtIn" : "agent";
}

/** What the machine made of a message when it arrived. */
export type Expansion = Pick<EventOf<"message">, "attachments" | "mentions"> & { content?: ContentPart[] };

export interface RunningTurn {
  message: Message;
  signal: AbortSignal;
  /** Whom the turn acts for at this moment, which can change when someone joins it. */
  principal(): Principal;
  /** Moves the queued messages that asked to join into this turn. */
  takeQueued(): void;
  /** Present: an earlier daemon began the turn, and all that is left of it is to wait for these calls' commands. */
  outlived?: readonly string[];
}

/** The commands that have outlived the daemon that was running a turn. */
export interface Survivors {
  calls: string[];
  /** What is left of the turn's deadline. Absent: it has none that still matters. */
  msLeft?: number;
}

/** The mode that a turn starts in. */
export type TurnStart = Pick<EventOf<"turn">, "mode" | "lowered" | "once">;

interface TurnHooks {
  /** Throws if the machine won't run the message. */
  admit(message: Message): TurnStart;
  run(turn: RunningTurn): Promise<void>;
  survivors(): Survivors;
  /** Nothing is running or queued any more. With an error, the log failed and work was left unfinished in it. */
  onIdle(error?: unknown): void;
}

interface CurrentTurn {
  id: string;
  stop: AbortController;
  joined: Principal[];
  leases: Set<string>;
  ending?: Ending;
}

/** Runs a session's messages one turn at a time, in the order that they were accepted. */
export class TurnQueue {
  private queue: Message[] = [];
  private current?: CurrentTurn;
  private draining?: Promise<void>;
  /** The queue is from before a restart, and waits to hear whether its leases still hold. */
  private held = false;
  private closed = false;

  constructor(
    private readonly log: SessionLog,
    private readonly deadlines: Deadlines,
    private readonly hooks: TurnHooks,
  ) {}

  get idle(): boolean {
    return !this.running && !this.held;
  }

  get running(): boolean {
    return this.draining !== undefined;
  }

  get waiting(): readonly Message[] {
    return this.queue;
  }

  /** The leases that the queued messages wait under. */
  get queuedLeases(): (string | undefined)[] {
    return this.queue.flatMap(({ principal }) => [principal.lease, principal.share]);
  }

  /** The leases of everyone who has written into the running turn. */
  get leases(): Iterable<string> {
    return this.current?.leases ?? [];
  }

  /** The milliseconds that are left of the running turn's deadline, if it has one. */
  get timeLeft(): number | undefined {
    return this.current && this.deadlines.msLeft(this.current.id);
  }

  /** Stores a message, and starts its turn in the same transaction if none is running. Gives its `seq`. */
  accept(message: Message, receipt: Receipt, expansion: Expansion = {}): number {
    if (this.queue.length >= LIMITS.queuedMessages) {
      throw new FarhandError(
        "too_large",
        `${this.queue.length} messages are already waiting in this session.`,
      );
    }
    const start: NewEvent = { type: "turn", id: message.id, ...this.hooks.admit(message) };
    const startsNow = this.idle && !this.closed;
    const accepted = toEvent(message, expansion);
    const [stored] = this.log.append(startsNow ? [accepted, start] : [accepted], { receipt });
    this.startDeadline(message);
    if (startsNow) this.draining = this.drain(message);
    else this.queue.push(message);
    return stored?.seq ?? 0;
  }

  /**
   * Closes the turn that a crash or a full disk left open, after waiting for any of its commands that lived on.
   * Then takes up the messages that were still waiting. If any of them has a lease, they all wait for `release()`, unless the hub has been asked about leases already.
   */
  recover({ leasesChecked, error }: { leasesChecked: boolean; error?: Failure }): void {
    const { calls, msLeft } = this.hooks.survivors();
    const turn = this.log.history().findLast((event) => event.type === "turn");
    const [cutOff] = calls.length > 0 && turn && !error ? messagesIn(this.log.history(), [turn.id]) : [];
    if (cutOff) this.log.resumeTurn(calls, { skip: UNSYNCED_DELTAS });
    else this.log.endTurn({ status: "interrupted", error }, { skip: UNSYNCED_DELTAS });
    const queued = fold(EMPTY_TRANSCRIPT, this.log.history()).queue.map(({ id }) => id);
    this.queue = messagesIn(this.log.history(), queued);
    for (const { id, timeout } of this.queue) if (timeout) this.withdraw(id, DEADLINE_LOST);
    this.held = !leasesChecked && this.hasLeases();
    if (!cutOff) {
      this.start();
      return;
    }
    this.draining = this.drain(cutOff, calls);
    if (msLeft !== undefined) this.startDeadline(cutOff, msLeft);
  }

  /** Lets a queue that was held go on. */
  release(): void {
    if (!this.held) return;
    this.held = false;
    try {
      this.start();
    } catch (error) {
      this.hooks.onIdle(error);
      return;
    }
    if (this.idle) this.hooks.onIdle();
  }

  /** Stops that turn, or withdraws that message. Anything else is left alone. */
  cancel(id: string, ending: Ending = { status: "cancelled" }): void {
    if (this.current?.id === id) this.stopCurrent(ending);
    else this.withdraw(id, ending.error ?? { kind: "denied", message: "It was cancelled before it ran." });
    if (!this.hasLeases()) this.release();
  }

  /**
   * Cancels these messages, whether they run or wait. If that stops a turn, the whole queue goes first, so nothing starts.
   * A repeat finds the turn stopped already, and leaves alone what was sent since.
   */
  stop(ids: readonly string[], reason: Failure): void {
    const stopsTurn = this.current !== undefined && !this.current.ending && ids.includes(this.current.id);
    try {
      this.withdrawWhere(({ id }) => (stopsTurn || ids.includes(id) ? reason : undefined));
    } finally {
      // A full disk can refuse the withdrawal, and must not keep the turn going.
      if (stopsTurn) this.stopCurrent({ status: "cancelled" });
    }
  }

  /** Withdraws each queued message for which there is a reason. */
  withdrawWhere(reasonFor: (message: Message) => Failure | undefined): void {
    for (const message of this.queue) {
      const reason = reasonFor(message);
      if (reason) this.withdraw(message.id, reason);
    }
    if (!this.hasLeases()) this.release();
  }

  /** The running turn, and the jobs that it leaves, stop when this lease ends. */
  addLease(lease: string | undefined): void {
    if (lease !== undefined) this.current?.leases.add(lease);
  }

  /** Bounds the running turn by the authority of someone who put words into it through a card. They delegate nothing. */
  addWriter(principal: Principal): void {
    this.current?.joined.push({ ...principal, delegation: undefined });
  }

  stopCurrent(ending: Ending): void {
    if (!this.current) return;
    this.current.ending ??= ending;
    this.current.stop.abort();
  }

  /** Ends the running turn and starts no other. Queued messages stay in the log. */
  async close(ending: Ending): Promise<void> {
    this.closed = true;
    this.stopCurrent(ending);
    this.release();
    await this.draining;
    this.deadlines.clear();
  }

  private hasLeases(): boolean {
    return this.queue.some(({ principal }) => principal.lease !== undefined);
  }

  private start(): void {
    const first = this.running ? undefined : this.startNext();
    if (first) this.draining = this.drain(first);
  }

  /** Runs a message whose turn has started, and then each that is queued. */
  private async drain(first: Message, outlived?: string[]): Promise<void> {
    let failure: unknown;
    try {
      for (let message: Message | undefined = first; message; message = this.startNext())
        await this.runTurn(message, message === first ? outlived : undefined);
    } catch (error) {
      failure = error;
    }
    this.draining = undefined;
    this.deadlines.clear();
    if (!this.held || failure) this.hooks.onIdle(failure);
  }

  private startNext(): Message | undefined {
    for (let message = this.queue[0]; message && !this.closed && !this.held; message = this.queue[0]) {
      let admitted: TurnStart;
      try {
        admitted = this.hooks.admit(message);
      } catch (error) {
        this.withdraw(message.id, toFailure(error));
        continue;
      }
      this.log.append([{ type: "turn", id: message.id, ...admitted }]);
      return this.queue.shift();
    }
    return undefined;
  }

  private async runTurn(message: Message, outlived?: string[]): Promise<void> {
    const current: CurrentTurn = {
      id: message.id,
      stop: new AbortController(),
      joined: [],
      leases: new Set(),
    };
    this.current = current;
    this.addLease(message.principal.lease);
    const { signal } = current.stop;
    // Every parallel tool call listens to the signal.
    setMaxListeners(0, signal);
    const principal = () => actingPrincipal(message.principal, current.joined);
    try {
      await this.hooks.run({ message, signal, principal, takeQueued: () => this.join(current), outlived });
      // An agent can't go on, since what it acted with was never stored. Its next turn reads how its commands ended.
      current.ending ??= { status: outlived && engineOf(message) !== "command" ? "interrupted" : "ok" };
    } catch (error) {
      // A call's result may be what could not be stored, and its outcome must then read as unknown.
      if (isKind(error, "disk_full")) current.ending = { status: "interrupted", error: toFailure(error) };
      current.ending ??= { status: "error", error: toFailure(error) };
    }
    this.current = undefined;
    this.deadlines.delete(message.id);
    this.log.endTurn(current.ending);
  }

  /** Only the front of the queue joins, so that no message overtakes another. */
  private join({ joined }: CurrentTurn): void {
    const waits = this.queue.findIndex((message) => !mayJoin(message));
    const joining = waits === -1 ? this.queue : this.queue.slice(0, waits);
    if (joining.length > 0) this.log.append(joining.map(({ id }) => ({ type: "joined", id })));
    this.queue = this.queue.slice(joining.length);
    for (const { principal } of joining) {
      joined.push(principal);
      this.addLease(principal.lease);
    }
  }

  private withdraw(id: string, reason: Failure): void {
    if (!this.queue.some((message) => message.id === id)) return;
    this.log.append([{ type: "withdrawn", id, reason }]);
    this.queue = this.queue.filter((message) => message.id !== id);
    this.deadlines.delete(id);
  }

  private startDeadline({ id, timeout, exec }: Message, msLeft?: number): void {
    if (!timeout) return;
    const error: Failure = {
      kind: "timeout",
      message: `The ${exec ? "command" : "turn"} did not finish within ${timeout} s.`,
    };
    const expire = () => this.cancel(id, { status: "error", error });
    if (msLeft !== undefined && msLeft <= 0) expire();
    else this.deadlines.set(id, msLeft ?? timeout * 1000, expire);
  }
}

/** A message with a mode, a deadline, a command or a short answer of its own needs a turn of its own. */
function mayJoin(message: Message): boolean {
  const { join, mode, timeout, builtIn, answer } = message;
  return !!join && !mode && !timeout && !builtIn && !answer && engineOf(message) === "agent";
}

/** A message as it is stored: with what it takes to run it after a restart, and without its delegation. */
function toEvent({ id, text, principal, ...options }: Message, { content, ...listed }: Expansion): NewEvent {
  const { person: author, role, approver, unattended, via, lease, share } = principal;
  const terms = { ...options, role, approver, unattended, via, lease, share };
  return { type: "message", id, text, author, ...listed, machineOnly: { terms, content } };
}

/** The stored messages with these ids, as they can be run. */
function messagesIn(history: readonly LoggedEvent[], ids: string[]): Message[] {
  return ids.flatMap((id) => {
    const stored = history.findLast((event) => event.type === "message" && event.id === id);
    const terms = stored?.machineOnly?.terms;
    if (stored?.type !== "message" || !terms) return [];
    const { text, author } = stored;
    const { role, approver, unattended, via, lease, share, ...options } = terms;
    return {
      id,
      text,
      ...options,
      principal: { person: author, role, approver, unattended, via, lease, share },
    };
  });
}
