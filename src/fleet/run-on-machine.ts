import { deferred } from "../base/async.ts";
import { Deadlines } from "../base/deadlines.ts";
import { type ErrorKind, type Failure, FarhandError, isKind, toFailure } from "../base/errors.ts";
import { type Connection, deliver } from "../client/connection.ts";
import { withUnlock } from "../client/passwords.ts";
import { ClientSession } from "../client/session.ts";
import { ask, type TurnEvent } from "../client/turn.ts";
import type { Card, CardEnd } from "../protocol/cards.ts";
import type { FleetResult, FleetStatus, Target } from "../protocol/fleet.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Params, Result } from "../protocol/methods.ts";
import type { Mode } from "../protocol/policy.ts";
import type { Machine } from "../protocol/records.ts";
import { offlineError } from "./targets.ts";

/** How long a machine gets to report that it has enforced a deadline, or has stopped. */
const GRACE_MS = 4_000;

/** How much more of a command's output is fetched once it has been told to stop. */
const LAST_WORDS_BYTES = 256 * 1024;

const STREAMS = ["stdout", "stderr"] as const;
type Stream = (typeof STREAMS)[number];

type Command = Pick<Params<"exec.run">, "command" | "typed" | "unconfined" | "shell">;

export type Task = { prompt: string } | Command;

/** Brings a machine's cards and its request for a password to a person. */
export interface PromptHandler {
  /** Gives a function to call when the card has ended. */
  show(machine: Target, session: string, card: Card): (end: CardEnd) => void;
  /** True once the machine's password has been given. */
  unlock(machine: Target): Promise<boolean>;
}

export interface RunOptions {
  /** Sending the same task under the same session again never repeats it; it fetches the result. */
  session: string;
  prompts: PromptHandler;
  mode?: Mode;
  /** Seconds, not counting waits on a person. Absent: no limit. */
  timeout?: number;
  /** Aborting stops the work on the machine. */
  signal?: AbortSignal;
  onEvent?(event: TurnEvent): void;
  /** With this, a command's output comes here as it is written, and not in the result. */
  onOutput?(stream: Stream, bytes: Uint8Array): void;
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
  const { session, prompts, mode, timeout, signal, onOutput } = options;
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
    const { status, text } = await ask(connection, machine, { ...shared, prompt, fresh: true, onEvent });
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
        : exec(connection, task, { ...shared, onCard, onCardEnd, onOutput });
    return await Promise.race([work, silence.promise]);
  } finally {
    signal?.removeEventListener("abort", onStop);
    abandon.abort();
    clearTimeout(graceTimer);
    for (const id of open.keys()) onCardEnd(id, { outcome: "cancelled" });
    deadlines.clear();
  }
}

interface ExecOptions extends Pick<RunOptions, "session" | "mode" | "timeout" | "onOutput"> {
  /** Aborting stops the command on the machine. */
  signal: AbortSignal;
  /** Aborting stops the wait. */
  abandon: AbortSignal;
  onCard(card: Card): void;
  onCardEnd(id: string, end: CardEnd): void;
}

/** Runs a command once, and reads its output by offset, so that no loss of the link drops or repeats a byte. */
async function exec(connection: Connection, command: Command, options: ExecOptions): Promise<Outcome> {
  const { session, mode, timeout, signal, abandon, onOutput } = options;
  signal.throwIfAborted();
  // If the stop fails, `attempt` reports that the machine never confirmed it.
  const cancel = () =>
    new ClientSession({ connection, session }).cancelWhenReachable("exec", abandon).catch(() => undefined);
  signal.addEventListener("abort", cancel);
  const read = { stdout: 0, stderr: 0 };
  const kept = { stdout: "", stderr: "" };
  const decoders = {
    stdout: new TextDecoder("utf-8", { ignoreBOM: true }),
    stderr: new TextDecoder("utf-8", { ignoreBOM: true }),
  };
  let limit: number | undefined = onOutput ? undefined : LIMITS.fleetOutputBytes;
  let cards: string[] = [];

  for (let started = false; ; started = true) {
    abandon.throwIfAborted();
    // Fetching a long backlog would outlast the wait for the machine to confirm the stop.
    if (signal.aborted) limit ??= Math.max(read.stdout, read.stderr) + LAST_WORDS_BYTES;
    const params = { ...command, session, mode, timeout, read: { ...read }, cards, limit };
    const progress: Result<"exec.run"> = await deliver(connection, "exec.run", params, {
      signal: abandon,
      sent: started,
    }).catch((error) => {
      // The machine took the command, so no later refusal means that it didn't run.
      throw started && !isKind(error, "lost")
        ? new FarhandError("lost", `Its result could not be read: ${error.message}`)
        : error;
    });
    for (const stream of STREAMS) {
      const bytes = Uint8Array.from(atob(progress[stream]), (byte) => byte.charCodeAt(0));
      read[stream] += bytes.length;
      if (!onOutput) kept[stream] += decoders[stream].decode(bytes, { stream: !progress.end });
      else if (bytes.length > 0) onOutput(stream, bytes);
    }
    for (const { id, ...end } of progress.ended) options.onCardEnd(id, end);
    for (const card of progress.cards) if (!cards.includes(card.id)) options.onCard(card);
    cards = progress.cards.map(({ id }) => id);
    if (progress.end) {
      signal.removeEventListener("abort", cancel);
      return { ...progress.end, ...kept };
    }
  }
}
