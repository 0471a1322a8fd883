import { inParallel, pause } from "../base/async.ts";
import { toFailure } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { type Connection, deliver } from "../client/connection.ts";
import type { Attempt, FleetResult, Target } from "../protocol/fleet.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Params } from "../protocol/methods.ts";
import { type RetryChoices, type RunPlan, type RunTarget, STEPS, type StepName } from "../protocol/runs.ts";
import type { Source } from "../protocol/stream.ts";
import { UPGRADE_COMMAND } from "../protocol/upgrade.ts";
import { nextStep, resultOf } from "./run.ts";
import { attempt, type PromptHandler, type Task } from "./run-on-machine.ts";
import { isRunning, type RunView, type WatchOptions, watchRun } from "./watch.ts";

// A client's part in a run that the hub drives: starting it, answering what its machines ask, and fetching whole output.

/** A client can come to a step a moment before the hub's own call has. */
const REJOIN_MS = 100;
const NO_PROMPTS: PromptHandler = { show: () => () => undefined, unlock: async () => false };

export type PlanInput = Omit<RunPlan, "timeout" | "parallel"> &
  Partial<Pick<RunPlan, "timeout" | "parallel">>;

/** Has the hub start a run, and gives its id. */
export async function startRun(
  connection: Connection,
  plan: PlanInput,
  machines: readonly Target[],
  { run = randomId(), earlier }: Partial<Pick<Params<"runs.start">, "run" | "earlier">> = {},
): Promise<string> {
  const { timeout = LIMITS.dispatchSeconds, parallel = LIMITS.parallelMachines } = plan;
  const ids = machines.map(({ id }) => id);
  await deliver(connection, "runs.start", {
    run,
    plan: { ...plan, timeout, parallel },
    machines: ids,
    earlier,
  });
  return run;
}

export async function retryRun(
  connection: Connection,
  { id, version }: RunView,
  choices: RetryChoices & { input?: string },
) {
  await deliver(connection, "runs.retry", { ...choices, run: id, version });
}

/** What one of a run's steps sends to a machine. */
export function taskOf({ task, ...plan }: RunPlan, name: StepName): Task {
  if (name !== "task") return { command: plan[name] ?? "", typed: true };
  if ("command" in task) return { command: task.command, typed: true };
  if ("upgrade" in task) return { command: UPGRADE_COMMAND, typed: true };
  return {
    prompt: task.prompt,
    attachments: task.attachments,
    answer: plan.unattended === "trigger" ? undefined : { choices: task.choices },
    notesRefusals: plan.unattended !== undefined,
    fanOut: true,
  };
}

export interface AttendOptions extends WatchOptions {
  /** Absent: cards and passwords are left to the person's other clients. */
  prompts?: PromptHandler;
  /** False: a machine whose password this client can't give goes on waiting for it. Absent: it fails. */
  declines?: boolean;
  /** What each machine's command reads. */
  input?: Source;
  /** Aborting stops the run, whose end is still waited for. */
  stop?: AbortSignal;
  /** Hears once of each machine whose task and check end while it watches, with their whole output. */
  onResult?(result: FleetResult): void;
}

/** Follows a run to its end as a person's client does, and gives its results with their whole output. */
export async function attendRun(
  connection: Connection,
  id: string,
  { prompts, declines = true, input, stop, onResult, ...watching }: AttendOptions = {},
): Promise<{ view: RunView; results: FleetResult[] }> {
  const over = new AbortController();
  const whole = new WholeOutput(connection);
  /** By session, for the steps that this client has joined. */
  const joined = new Map<string, AbortController>();
  const unlocking = new Set<string>();
  const told = new Set<number>();
  const telling: Promise<void>[] = [];
  const requestStop = () =>
    deliver(connection, "runs.stop", { run: id }, { sent: true, signal: over.signal }).catch(() => undefined);
  if (stop?.aborted) void requestStop();
  stop?.addEventListener("abort", requestStop);

  /** Follows a step on its machine, beside the hub, in order to see its cards or to feed it. */
  async function join({ plan }: RunView, target: RunTarget, name: StepName, session: string): Promise<void> {
    const leaving = new AbortController();
    joined.set(session, leaving);
    const options = {
      session,
      sentAt: 0,
      prompts: { ...NO_PROMPTS, ...(prompts && { show: prompts.show.bind(prompts) }) },
    };
    for (const abandon = leaving.signal; !abandon.aborted; await pause(REJOIN_MS, abandon)) {
      const given = name === "task" ? input : undefined;
      const { status } = await attempt(connection, target, taskOf(plan, name), {
        ...options,
        abandon,
        input: given,
        output: "none",
      });
      if (status !== "unknown") return;
    }
  }

  async function unlock(target: Target, handler: PromptHandler): Promise<void> {
    const { id: machine, hostname } = target;
    unlocking.add(machine);
    const declined = {
      kind: "password_required",
      message: `${hostname} needs its machine password.`,
    } as const;
    const refusal = await handler.unlock(target).then((given) => (given ? undefined : declined), toFailure);
    if (refusal && !declines) return;
    // If this is lost, the hub finds out by itself, or gives up in time.
    await deliver(connection, "runs.unlock", { run: id, machine, refusal }).catch(() => undefined);
  }

  function attend(view: RunView, target: RunTarget, position: number): void {
    for (const name of STEPS) {
      const { session = "", underway } = target[name] ?? {};
      const isNeeded = (prompts && target.waits === "card") || (input && name === "task");
      if (underway && isNeeded && !joined.has(session)) void join(view, target, name, session);
    }
    if (target.waits !== "password") unlocking.delete(target.id);
    else if (prompts && !unlocking.has(target.id)) void unlock(target, prompts);
    const step = nextStep(target);
    if (!onResult || told.has(position) || !target.task.outcome || (step && step !== "rollback")) return;
    told.add(position);
    telling.push(whole.resultOf(view, target).then(onResult));
  }

  try {
    const view = await watchRun(connection, id, {
      ...watching,
      onChange(view, changed) {
        for (const position of changed)
          if (view.targets[position]) attend(view, view.targets[position], position);
        watching.onChange?.(view, changed);
      },
    });
    await Promise.all(telling);
    return { view, results: await whole.resultsOf(view) };
  } finally {
    stop?.removeEventListener("abort", requestStop);
    over.abort();
    for (const leaving of joined.values()) leaving.abort();
  }
}

/** Puts the machines' own words in the place of the hub's excerpts. What a machine can't give stays an excerpt, marked as cut. */
export class WholeOutput {
  /** By digest, so that output which many machines share is fetched once, or else by session. */
  private readonly fetched = new Map<string, Promise<Partial<Attempt> | undefined>>();

  constructor(private readonly connection: Connection) {}

  async resultsOf(view: RunView): Promise<FleetResult[]> {
    const results: FleetResult[] = [];
    await inParallel([...view.targets.entries()], LIMITS.parallelMachines, async ([position, target]) => {
      results[position] = await this.resultOf(view, target);
    });
    return results;
  }

  async resultOf({ plan, summary }: RunView, target: RunTarget): Promise<FleetResult> {
    const whole = { ...target };
    for (const name of STEPS) {
      const step = target[name];
      if (!step?.outcome?.excerpt) continue;
      const { session, outcome } = step;
      const key = outcome.digest ?? session;
      const fetch = () => this.fetch(target, taskOf(plan, name), session);
      // If the first machine that had these words can't give them, the next is asked.
      const fetching = this.fetched.get(key)?.then((words) => words ?? fetch()) ?? fetch();
      this.fetched.set(key, fetching);
      const words = await fetching;
      if (words) whole[name] = { ...step, outcome: { ...outcome, ...words, excerpt: undefined } };
    }
    return resultOf(plan, whole, isRunning(summary));
  }

  private async fetch(target: Target, task: Task, session: string): Promise<Partial<Attempt> | undefined> {
    const options = { session, sentAt: 0, prompts: NO_PROMPTS };
    const { text, stdout, stderr, truncated } = await attempt(this.connection, target, task, options);
    return text || stdout || stderr ? { text, stdout, stderr, truncated } : undefined;
  }
}
