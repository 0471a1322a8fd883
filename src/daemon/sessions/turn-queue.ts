import { setMaxListeners } from "node:events";
import type { Ending } from "../../agent/ending.ts";
import type { Deadlines } from "../../base/deadlines.ts";
import { type Failure, FarhandError, isKind, toFailure } from "../../base/errors.ts";
import type { Person } from "../../base/ids.ts";
import type { ContentPart, EventOf, MessageTerms, NewEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { typedCommand } from "../../protocol/messages.ts";
import type { SessionLog } from "./log.ts";
import type { Receipt } from "./store.ts";

export interface Message {
  id: string;
  text: string;
  author: Person;
  terms: MessageTerms;
  /** What its turn reaches other machines with. Held in memory only. */
  reach?: { key: string } | { grant: string };
}

/** What the machine made of a message when it arrived. */
export type Expansion = Pick<EventOf<"message">, "attachments" | "mentions"> & { content?: ContentPart[] };

export interface RunningTurn {
  message: Message;
  signal: AbortSignal;
  /** The messages that have joined the turn so far. */
  joined: Message[];
  takeQueued(): void;
}

export interface TurnHooks {
  /** The mode that a message's turn would run in. Throws if the machine won't run it. */
  admit(message: Message): Pick<EventOf<"turn">, "mode" | "lowered" | "once">;
  run(turn: RunningTurn): Promise<void>;
  /** Nothing is running or queued any more. With an error, the log failed and work was left unfinished in it. */
  onIdle(error?: unknown): void;
}

/** Runs a session's messages one turn at a time, in the order that they were accepted. */
export class TurnQueue {
  private queue: Message[] = [];
  private current?: {
    id: string;
    stop: AbortController;
    joined: Message[];
    leases: Set<string>;
    ending?: Ending;
  };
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

  get queued(): readonly Message[] {
    return this.queue;
  }

  /** Those of everyone who has written into the running turn. */
  get leases(): Iterable<string> {
    return this.current?.leases ?? [];
  }

  /** Stores a message, and starts its turn in the same transaction if none is running. Gives its `seq`. */
  accept(message: Message, receipt: Receipt, { content, ...listed }: Expansion = {}): number {
    if (this.queue.length >= LIMITS.queuedMessages) {
      throw new FarhandError(
        "too_large",
        `${this.queue.length} messages are already waiting in this session.`,
      );
    }
    const { terms, reach: _secret, ...shown } = message;
    const start: NewEvent = { type: "turn", id: message.id, ...this.hooks.admit(message) };
    const startsNow = this.idle && !this.closed;
    const accepted: NewEvent = { type: "message", ...shown, ...listed, machineOnly: { terms, content } };
    const [stored] = this.log.append(startsNow ? [accepted, start] : [accepted], { receipt });
    this.startClock(message);
    if (startsNow) this.draining = this.drain(message);
    else this.queue.push(message);
    return stored?.seq ?? 0;
  }

  /** Takes up messages that were queued when the daemon last stopped. Unless leases are `checked`, any makes them wait. */
  resume(messages: Message[], { checked }: { checked: boolean }): void {
    this.queue = messages;
    for (const { id, terms } of messages) {
      const reason =
        "The daemon restarted while this message waited, and its caller's deadline is not known.";
      if (terms.timeout) this.withdraw(id, { kind: "timeout", message: reason });
    }
    this.held = !checked && this.hasLeases();
    if (!this.held) this.start();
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

  /** Someone has put words into the running turn by other means than a message, so their authority bounds it too. */
  addWriter(author: Person, terms: MessageTerms): void {
    this.current?.joined.push({ id: "", text: "", author, terms });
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
    return this.queue.some(({ terms }) => terms.lease !== undefined);
  }

  private start(): void {
    const first = this.startNext();
    if (first) this.draining = this.drain(first);
  }

  /** Runs a message whose turn has started, and then each that is queued. */
  private async drain(first: Message): Promise<void> {
    let failure: unknown;
    try {
      for (let message: Message | undefined = first; message; message = this.startNext())
        await this.runTurn(message);
    } catch (error) {
      failure = error;
    }
    this.draining = undefined;
    this.deadlines.clear();
    this.hooks.onIdle(failure);
  }

  private startNext(): Message | undefined {
    for (let message = this.queue[0]; message && !this.closed; message = this.queue[0]) {
      let admitted: ReturnType<TurnHooks["admit"]>;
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

  private async runTurn(message: Message): Promise<void> {
    const current: typeof this.current = {
      id: message.id,
      stop: new AbortController(),
      joined: [],
      leases: new Set(),
    };
    this.current = current;
    this.addLease(message.terms.lease);
    const { signal } = current.stop;
    // Every parallel tool call listens.
    setMaxListeners(0, signal);
    const { joined } = current;
    try {
      await this.hooks.run({ message, signal, joined, takeQueued: () => joined.push(...this.join()) });
      current.ending ??= { status: "ok" };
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
  private join(): Message[] {
    const waits = this.queue.findIndex(
      ({ text, terms }) =>
        !terms.join || terms.mode || terms.timeout || terms.builtIn || typedCommand(text) !== undefined,
    );
    const joining = waits === -1 ? this.queue : this.queue.slice(0, waits);
    if (joining.length > 0) this.log.append(joining.map(({ id }) => ({ type: "joined", id })));
    this.queue = this.queue.slice(joining.length);
    for (const { terms } of joining) this.addLease(terms.lease);
    return joining;
  }

  private withdraw(id: string, reason: Failure): void {
    if (!this.queue.some((message) => message.id === id)) return;
    this.log.append([{ type: "withdrawn", id, reason }]);
    this.queue = this.queue.filter((message) => message.id !== id);
    this.deadlines.delete(id);
  }

  private startClock({ id, terms: { timeout, exec } }: Message): void {
    if (!timeout) return;
    const error: Failure = {
      kind: "timeout",
      message: `The ${exec ? "command" : "turn"} did not finish within ${timeout} s.`,
    };
    this.deadlines.set(id, timeout * 1000, () => this.cancel(id, { status: "error", error }));
  }
}
