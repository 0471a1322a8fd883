import { deferred } from "../base/async.ts";
import { Deadlines } from "../base/deadlines.ts";
import { type ErrorKind, type Failure, FarhandError, isKind, toFailure } from "../base/errors.ts";
import { type Connection, Trail } from "../client/connection.ts";
import { withUnlock } from "../client/passwords.ts";
import { ask, type TurnEvent } from "../client/turn.ts";
import { SUBMIT_ANSWER } from "../protocol/answers.ts";
import type { Card, CardEnd } from "../protocol/cards.ts";
import type { Upload } from "../protocol/events.ts";
import type { AnswerWanted, Attempt, FleetResult, FleetStatus, Target } from "../protocol/fleet.ts";
import type { Mode } from "../protocol/policy.ts";
import type { Machine } from "../protocol/records.ts";
import { type Command, type ExecOptions, exec } from "./exec.ts";
import { offlineError } from "./targets.ts";

/** How long a machine gets to report that it has enforced a deadline, or has stopped. */
const GRACE_MS = 6_000;
const NOTED_REFUSALS = 3;

interface Question {
  prompt: string;
  /** Each is whole in the session already. */
  attachments?: Upload[];
  /** Present: the agent is asked for a short answer too. */
  answer?: AnswerWanted;
  /** It is one of many, and so is left out of the list of chats. */
  fanOut?: boolean;
  /** Its result's `note` is to say which of the agent's calls were refused. */
  notesRefusals?: boolean;
}

export type Task = Question | Command;

/** Brings a machine's cards and its request for a password to a person. */
export interface PromptHandler {
  /** Gives a function to call when the card has ended. */
  show(machine: Target, session: string, card: Card): (end: CardEnd) => void;
  /** True once the machine's password has been given. */
  unlock(machine: Target): Promise<boolean>;
}

export interface RunOptions extends Pick<ExecOptions, "input" | "output" | "onOutput"> {
  /** Sending the same task under the same session again never repeats it. */
  session: string;
  /** When the task may first have reached the machine. With 0 its result is fetched, and it is never started. Absent: never. */
  sentAt?: number;
  prompts: PromptHandler;
  mode?: Mode;
  /** Seconds, not counting waits on a person. Absent: no limit. */
  timeout?: number;
  /** Aborting stops the work on the machine. */
  signal?: AbortSignal;
  /** Aborting stops the wait, and leaves the work running. */
  abandon?: AbortSignal;
  onEvent?(event: TurnEvent): void;
}

const STATUS_OF_ERROR: Partial<Record<ErrorKind, FleetStatus>> = {
  offline: "offline",
  lost: "unknown",
  timeout: "timeout",
  denied: "denied",
  password_required: "denied",
  auth: "denied",
};

const STOPPED = { status: "stopped", error: { kind: "conflict", message: "It was stopped." } } as const;

const statusOf = ({ kind }: Failure) => STATUS_OF_ERROR[kind] ?? "failed";

/** Runs a task on one machine that is known to be online or offline, and gives its result. */
export async function runOnMachine(
  connection: Connection,
  machine: Target & Pick<Machine, "online" | "last_seen" | "version">,
  task: Task,
  options: RunOptions,
): Promise<FleetResult> {
  const { id, hostname, online } = machine;
  if (!online) return { id, hostname, ...notSent(task, toFailure(offlineError(machine))) };
  return { id, hostname, ...(await attempt(connection, machine, task, options)), session: options.session };
}

/** The attempt at a task that certainly did not reach its machine. */
export function notSent(task: Task, error: Failure): Attempt {
  const nothing = "command" in task ? { exit_code: null, stdout: "", stderr: "" } : { text: "" };
  return { ...nothing, status: statusOf(error), effect: "none", error };
}

/** A machine's result for work that failed as a whole. */
export function failed({ id, hostname }: Target, error: Failure): FleetResult {
  return { id, hostname, status: statusOf(error), error };
}

/** Makes one attempt at a task, as every caller does. Whatever goes wrong becomes its outcome. */
export async function attempt(
  connection: Connection,
  machine: Target,
  task: Task,
  options: RunOptions,
): Promise<Attempt> {
  const trail = new Trail(options.sentAt);
  try {
    return await withUnlock(machine, options.prompts, () =>
      follow(connection, machine, task, options, trail),
    );
  } catch (error) {
    const nothing = notSent(task, toFailure(error));
    if (!trail.mayHaveArrived) return options.signal?.aborted ? { ...nothing, ...STOPPED } : nothing;
    // Once it may have arrived, no refusal or outage says anything of what it did.
    const { message } = toFailure(error);
    const why = isKind(error, "lost")
      ? message
      : `It may have taken effect, and its result could not be read: ${message}`;
    return { ...nothing, status: "unknown", effect: "maybe", error: { kind: "lost", message: why } };
  }
}

async function follow(
  connection: Connection,
  machine: Target,
  task: Task,
  options: RunOptions,
  trail: Trail,
): Promise<Attempt> {
  const { session, prompts, mode, timeout, signal, input, output, onOutput } = options;
  const done = new AbortController();
  const silence = deferred<never>();
  const deadlines = new Deadlines(silence.reject);
  const open = new Map<string, (end: CardEnd) => void>();
  let graceTimer: ReturnType<typeof setTimeout> | undefined;

  const giveUp = (what: string) => silence.reject(new FarhandError("lost", `${machine.hostname} ${what}`));
  const onAbandon = () => giveUp("was no longer waited for.");
  const onStop = () => {
    trail.startNothing();
    graceTimer = setTimeout(() => giveUp("did not confirm that it has stopped."), GRACE_MS);
  };
  const onCard = (card: Card) => {
    open.set(card.id, prompts.show(machine, session, card));
    deadlines.pause();
  };
  const onCardEnd = (id: string, end: CardEnd) => {
    open.get(id)?.(end);
    open.delete(id);
    if (open.size === 0) deadlines.resume();
  };
  // Only the machine can say that its deadline has passed. Its silence says nothing of how the task ended.
  const overdue = () =>
    giveUp(`has not said how this ended, though its ${timeout} s are over. It may have taken effect.`);

  options.abandon?.throwIfAborted();
  if (!trail.mayHaveArrived) signal?.throwIfAborted();
  if (timeout) deadlines.set("", timeout * 1000 + GRACE_MS, overdue);
  if (signal?.aborted) onStop();
  signal?.addEventListener("abort", onStop);
  options.abandon?.addEventListener("abort", onAbandon);
  const shared = { session, mode, timeout, trail, signal, abandon: done.signal, onCard, onCardEnd };
  try {
    const work =
      "prompt" in task
        ? askAgent(connection, machine, task, { ...shared, onEvent: options.onEvent })
        : exec(connection, task, { ...shared, input, output, onOutput, onEnd: () => deadlines.clear() }).then(
            ({ stopped, ...end }): Attempt => {
              const status = end.error ? statusOf(end.error) : end.exit_code ? "failed" : "ok";
              return { status: stopped ? "stopped" : status, ...end };
            },
          );
    return await Promise.race([work, silence.promise]);
  } finally {
    signal?.removeEventListener("abort", onStop);
    options.abandon?.removeEventListener("abort", onAbandon);
    done.abort();
    clearTimeout(graceTimer);
    for (const id of open.keys()) onCardEnd(id, { outcome: "cancelled" });
    deadlines.clear();
  }
}

type Asking = Pick<
  ExecOptions,
  "session" | "mode" | "timeout" | "trail" | "signal" | "abandon" | "onCard" | "onCardEnd"
>;

async function askAgent(
  connection: Connection,
  machine: Target,
  { notesRefusals, ...question }: Question,
  { onCard, onCardEnd, onEvent: passOn, ...options }: Asking & Pick<RunOptions, "onEvent">,
): Promise<Attempt> {
  let error: Failure | undefined;
  let usedTools = false;
  const refusals = new Set<string>();
  const onEvent = (event: TurnEvent) => {
    usedTools ||= event.type === "tool_start" && event.tool !== SUBMIT_ANSWER;
    if (event.type === "tool_end" && event.status === "denied" && notesRefusals) refusals.add(event.output);
    if (event.type === "card") onCard(event);
    if (event.type === "card_end") onCardEnd(event.id, event);
    if (event.type === "error") error = { kind: event.kind, message: event.message };
    passOn?.(event);
  };
  const { status, text, answer } = await ask(connection, machine, {
    ...options,
    ...question,
    fresh: true,
    onEvent,
  });
  const note =
    [...refusals]
      .slice(0, NOTED_REFUSALS)
      .map((why) => `Refused: ${why.slice(0, 1_000)}`)
      .join("\n") || undefined;
  if (status === "ok") return { status, effect: "done", text, answer, note };
  // A turn that called no tool has done nothing, however it ended.
  const outcome = { effect: usedTools ? "maybe" : "none", text } as const;
  if (status === "cancelled" && !error) return { ...outcome, ...STOPPED };
  error ??= { kind: "lost", message: `The daemon on ${machine.hostname} stopped mid-turn.` };
  // `offline` and `denied` would read as if nothing was done, but a hub can refuse a model call half-way through.
  const failedMidway = usedTools && error.kind !== "lost" && error.kind !== "timeout";
  return { ...outcome, status: failedMidway ? "failed" : statusOf(error), error };
}
