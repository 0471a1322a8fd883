import { inParallel } from "../../base/async.ts";
import { FarhandError, isKind } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { type Connection, deliver, isTransient } from "../../client/connection.ts";
import { withUnlock } from "../../client/passwords.ts";
import { ClientSession, type LocalAttachment, uploadFiles } from "../../client/session.ts";
import { attendRun, type PlanInput, retryRun, startRun } from "../../fleet/attend.ts";
import { newTarget } from "../../fleet/run.ts";
import { findMachines, resolveMachines } from "../../fleet/targets.ts";
import { type RunView, readRun } from "../../fleet/watch.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { Machine } from "../../protocol/records.ts";
import type { RunPlan } from "../../protocol/runs.ts";
import { type ClientOptions, withHub } from "../connections/hub.ts";
import { SharedInput } from "../process/command-input.ts";
import { interruption } from "../process/lifetime.ts";
import { print, remark, showFailure } from "../process/output.ts";
import { CardPrompter } from "../turns/card-prompter.ts";
import { Progress, printRun } from "./report.ts";
import { findStoredRun, importedId, importRun } from "./stored-runs.ts";

export interface FleetOptions
  extends ClientOptions,
    Pick<RunPlan, "canary" | "batch" | "check" | "rollback"> {
  mode?: Mode;
  timeout?: number;
  maxParallel?: number;
  detach?: boolean;
  /** Whether a command is given standard input. */
  input?: boolean;
  /** Attached to a prompt. */
  files?: readonly LocalAttachment[];
}

export interface RetryOptions extends ClientOptions {
  again?: boolean;
  /** Lists of machines. */
  rerun?: string;
  skip?: string;
}

/** Has the hub run a task on a list of machines, and follows that unless told to detach. */
export async function runOnMany(list: string, task: RunPlan["task"], options: FleetOptions): Promise<void> {
  const {
    mode,
    timeout,
    maxParallel: parallel,
    canary,
    batch,
    check,
    rollback,
    detach,
    files = [],
  } = options;
  const input = "command" in task && options.input ? await SharedInput.open() : undefined;
  return withHub(options, async (hub) => {
    if (detach && input?.length)
      throw new FarhandError(
        "invalid",
        'A run with input needs its caller, so it can\'t be detached. Use "connect cp" first, or -n.',
      );
    if (detach && input) remark("No input has come, so the commands get none.");
    const machines = await findMachines(hub, list, remark);
    const run = randomId();
    const plan: PlanInput = { task, mode, timeout, parallel, canary, batch, check, rollback };
    if (input && !detach) plan.input = input.length > 0 ? "given" : "open";
    if ("prompt" in task && files.length > 0)
      plan.task = { ...task, attachments: await upload(hub, run, machines, files, mode) };
    // From here on Ctrl-C must stop the run, even if it comes before the hub has answered.
    const stop = interruption();
    await startRun(hub, plan, machines, { run });
    if (detach && !stop.aborted) return print(run);
    input?.onProgress((sha256) => deliver(hub, "runs.input", { run, sha256 }));
    await followRun(hub, run, { ...options, input, stop });
  }).finally(() => input?.close());
}

/** Puts a prompt's files into each machine's session. One that is out of reach is told of by the run. */
async function upload(
  hub: Connection,
  run: string,
  machines: Machine[],
  files: readonly LocalAttachment[],
  mode?: Mode,
) {
  const prompter = new CardPrompter({ hub: async () => hub });
  await inParallel(machines, LIMITS.parallelMachines, (machine) =>
    withUnlock(machine, prompter, async () => {
      const { session } = newTarget(run, machine).task;
      await new ClientSession({ connection: hub, session }).create({ kind: "ask", mode, fan_out: true });
      await uploadFiles(hub, session, files);
    }).catch((error) => isTransient(error) || isKind(error, "denied") || Promise.reject(error)),
  );
  return files.map(({ content: _content, ...upload }) => upload);
}

/** Takes up what a run has left unfinished. With no id, it is the person's latest. */
export function retry(given: string | undefined, options: RetryOptions): Promise<void> {
  return withHub(options, async (hub) => {
    const view = await readRun(hub, await findRun(hub, given));
    const input = view.plan.input === "given" ? await SharedInput.open({ toItsEnd: true }) : undefined;
    const [rerun, skip] = [options.rerun, options.skip].map((list) =>
      list === undefined ? undefined : chosen(view, list),
    );
    const stop = interruption();
    if (view.summary.status === "ok") remark(`Every machine of run ${view.id} has succeeded.`);
    else if (view.summary.ended === null && !(options.again || rerun || skip))
      remark(`Run ${view.id} is still going.`);
    else await retryRun(hub, view, { again: options.again, rerun, skip, input: input?.digest });
    await followRun(hub, view.id, { ...options, input, stop });
  });
}

async function findRun(hub: Connection, given: string | undefined): Promise<string> {
  const stored = findStoredRun(given);
  const [latest] = given === undefined ? await hub.call("runs.list", { limit: 1 }) : [];
  if (stored && !(latest && Date.parse(latest.started) > stored.started)) {
    const id = await importRun(hub, stored, new Set((await findMachines(hub, "*")).map(({ id }) => id)));
    remark(`Run ${stored.id} is now kept on the hub, as ${id}.`);
    return id;
  }
  const id = given ?? latest?.id;
  if (id === undefined) throw new FarhandError("not_found", "You have started no run in this workspace.");
  return runId(id);
}

/** The hub's id of a run, which may be named by the id that it had on this computer. */
export async function hubRunId(hub: Connection, given: string): Promise<string> {
  const stored = findStoredRun(given);
  if (!stored) return runId(given);
  const advice = `"farhand connect retry ${given}" moves it to the hub, and takes up what it left unfinished.`;
  const { id } = await readRun(hub, importedId(stored)).catch((error) => {
    if (!isKind(error, "not_found")) throw error;
    throw new FarhandError("not_found", `Run ${given} is stored on this computer alone. ${advice}`);
  });
  return id;
}

/** Refuses what can't be a run's id as one that isn't found. */
function runId(given: string): string {
  const id = given.trim().toLowerCase();
  if (/^[0-9a-f]{8,40}$/.test(id)) return id;
  throw new FarhandError("not_found", `There is no run ${given}. "farhand runs list" shows yours.`);
}

/** The ids of those of a run's machines that a list names. */
function chosen({ id, targets }: RunView, list: string): string[] {
  const machines = targets.map(({ id, hostname, name = null }) => ({ id, hostname, name, labels: {} }));
  try {
    return resolveMachines(machines, list).map((machine) => machine.id);
  } catch (error) {
    if (!isKind(error, "not_found")) throw error;
    throw new FarhandError("not_found", `"${list}" names a machine that is not in run ${id}.`);
  }
}

/** Shows a run until it ends, and puts its cards to the person. With no `stop`, Ctrl-C leaves it going. */
export async function followRun(
  hub: Connection,
  id: string,
  { json, each, input, stop }: ClientOptions & { each?: boolean; input?: SharedInput; stop?: AbortSignal },
): Promise<void> {
  const prompts: CardPrompter = new CardPrompter({
    hub: async () => hub,
    beforeWriting: () => progress.clear(),
  });
  const progress = new Progress(prompts);
  const { view, results } = await attendRun(hub, id, {
    prompts,
    input,
    stop: stop && AbortSignal.any([stop, input?.failed ?? []].flat()),
    // Someone who only watches must not turn a machine down for whoever could give its password.
    declines: stop !== undefined,
    onChange: (view) => progress.update(view),
    onResult: (result) => progress.add(result),
  }).finally(() => {
    prompts.close();
    progress.end();
  });
  await input?.told;
  printRun(view, results, { json, each });
  if (input?.failed.aborted) showFailure(input.failed.reason);
  if (view.summary.status !== "ok") process.exitCode = 1;
}
