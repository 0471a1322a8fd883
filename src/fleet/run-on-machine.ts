import { deferred } from "../base/async.ts";
import { Deadlines } from "../base/deadlines.ts";
import { type ErrorKind, type Failure, FarhandError, toFailure } from "../base/errors.ts";
import type { Connection } from "../client/connection.ts";
import { withUnlock } from "../client/passwords.ts";
import type { LocalAttachment } from "../client/session.ts";
import { ask, type TurnEvent } from "../client/turn.ts";
import type { Card, CardEnd } from "../protocol/cards.ts";
import type { FleetResult, FleetStatus, Target } from "../protocol/fleet.ts";
import type { Mode } from "../protocol/policy.ts";
import type { Machine } from "../protocol/records.ts";
import { type Command, type ExecOptions, exec } from "./exec.ts";
import { offlineError } from "./targets.ts";

/** How long a machine gets to report that it has enforced a deadline, or has stopped. */
const GRACE_MS = 6_000;

export type Task = { prompt: string } | Command;

/** Brings a machine's cards and its request for a password to a person. */
export interface PromptHandler {
  /** Gives a function to call when the card has ended. */
  show(machine: Target, session: string, card: Card): (end: CardEnd) => void;
  /** True once the machine's password has been given. */
  unlock(machine: Target): Promise<boolean>;
}

export interface RunOptions extends Pick<ExecOptions, "input" | "onOutput"> {
  /** Sending the same task under the same session again never repeats it; it fetches the result. */
  session: string;
  prompts: PromptHandler;
  mode?: Mode;
  /** Seconds, not counting waits on a person. Absent: no limit. */
  timeout?: number;
  /** Aborting stops the work on the machine. */
  signal?: AbortSignal;
  onEvent?(event: TurnEvent): void;
  /** Attached to a prompt. */
  files?: readonly LocalAttachment[];
}

const STATUS_OF_ERROR: Partial<Record<ErrorKind, FleetStatus>> = {
  offline: "offline",
  lost: "unknown",
  timeout: "timeout",
  denied: "denied",
  password_required: "denied",
  auth: "denied",
};

const statusOf = ({ kind }: Failure) => STATUS_OF_ERROR[kind] ?? "failed";

/** Runs a task on a machine, as every caller does. Whatever goes wrong becomes that machine's result. */
export async function runOnMachine(
  connection: Connection,
  machine: Machine,
  task: Task,
  options: RunOptions,
): Promise<FleetResult> {
  const { id, hostname } = machine;
  const nothing = "command" in task ? { exit_code: null, stdout: "", stderr: "" } : { text: "" };
  if (!machine.online) return { ...nothing, ...failed(machine, toFailure(offlineError(machine))) };
  try {
    const outcome = await withUnlock(machine, options.prompts, () =>
      attempt(connection, machine, task, options),
    );
    const status = outcome.error ? statusOf(outcome.error) : outcome.exit_code ? "failed" : "ok";
    return { id, hostname, status, ...outcome, session: options.session };
  } catch (error) {
    return { ...nothing, ...failed(machine, toFailure(error)), session: options.session };
  }
}

export function failed({ id, hostname }: Target, error: Failure): FleetResult {
  return { id, hostname, status: statusOf(error), error };
}

/** How an attempt ended. `status` is given only where it doesn't follow from the rest. */
type Outcome = Omit<FleetResult, keyof Target | "status"> & { status?: FleetStatus };

async function attempt(
  connection: Connection,
  machine: Machine,
  task: Task,
  options: RunOptions,
): Promise<Outcome> {
  const { session, prompts, mode, timeout, signal, input, files, onOutput } = options;
  const [stop, abandon] = [new AbortController(), new AbortController()];
  const silence = deferred<never>();
  const deadlines = new Deadlines(silence.reject);
  const open = new Map<string, (end: CardEnd) => void>();
  let graceTimer: ReturnType<typeof setTimeout> | undefined;

  const giveUp = (kind: ErrorKind, what: string) => {
    stop.abort();
    silence.reject(new FarhandError(kind, `${machine.hostname} ${what}`));
  };
  const onStop = () => {
    stop.abort();
    graceTimer = setTimeout(() => giveUp("lost", "did not confirm that it has stopped."), GRACE_MS);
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
  if (timeout) deadlines.set("", timeout * 1000 + GRACE_MS, () => void overdue());
  async function overdue() {
    const listed = await connection.call("machines.list", {}).catch(() => []);
    if (listed.some(({ id, online }) => id === machine.id && online))
      giveUp("timeout", `did not answer within ${timeout} s.`);
    else giveUp("lost", "went out of reach after this was sent, so it may have taken effect.");
  }

  const shared = { session, mode, timeout, signal: stop.signal, abandon: abandon.signal };
  async function askAgent(prompt: string): Promise<Outcome> {
    let error: Failure | undefined;
    let usedTools = false;
    const onEvent = (event: TurnEvent) => {
      usedTools ||= event.type === "tool_start";
      if (event.type === "card") onCard(event);
      if (event.type === "card_end") onCardEnd(event.id, event);
      if (event.type === "error") error = { kind: event.kind, message: event.message };
      options.onEvent?.(event);
    };
    const { status, text } = await ask(connection, machine, {
      ...shared,
      prompt,
      files,
      fresh: true,
      onEvent,
    });
    if (status === "interrupted")
      error ??= { kind: "lost", message: `The daemon on ${machine.hostname} stopped mid-turn.` };
    if (status === "cancelled") error ??= { kind: "conflict", message: "It was stopped." };
    // `offline` and `denied` would say that nothing was done, but a hub can refuse a model call half-way through.
    const failedMidway = usedTools && error && error.kind !== "lost" && error.kind !== "timeout";
    return failedMidway ? { text, error, status: "failed" } : { text, error };
  }

  if (signal?.aborted) onStop();
  signal?.addEventListener("abort", onStop);
  try {
    const work =
      "prompt" in task
        ? askAgent(task.prompt)
        : exec(connection, task, { ...shared, onCard, onCardEnd, input, onOutput });
    return await Promise.race([work, silence.promise]);
  } finally {
    signal?.removeEventListener("abort", onStop);
    abandon.abort();
    clearTimeout(graceTimer);
    for (const id of open.keys()) onCardEnd(id, { outcome: "cancelled" });
    deadlines.clear();
  }
}
