import { setMaxListeners } from "node:events";
import { FarhandError } from "../../base/errors.ts";
import { mintSessionId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import type { LocalAttachment } from "../../client/session.ts";
import { fanOut, namesOf } from "../../fleet/fan-out.ts";
import { failed, runOnMachine, type Task } from "../../fleet/run-on-machine.ts";
import { findMachines } from "../../fleet/targets.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { Machine } from "../../protocol/records.ts";
import { type ClientOptions, withHub } from "../connections/hub.ts";
import { SharedInput } from "../process/command-input.ts";
import { interruption } from "../process/lifetime.ts";
import { remark } from "../process/output.ts";
import { CardPrompter } from "../turns/card-prompter.ts";
import { loadRun, newRunId, type Run, saveRun } from "./record.ts";
import { isUntouched, Progress, printResults } from "./report.ts";

export interface FleetOptions extends ClientOptions {
  mode?: Mode;
  timeout?: number;
  maxParallel?: number;
  canary?: number;
  batch?: number;
  check?: string;
  /** Whether a command is given standard input. */
  input?: boolean;
  /** Attached to a prompt. */
  files?: readonly LocalAttachment[];
}

type Entry = Run["machines"][number];

/** What a run's machines are given besides its task. */
interface Given {
  input?: SharedInput;
  files?: readonly LocalAttachment[];
}

export async function startRun(list: string, task: Task, options: FleetOptions): Promise<void> {
  const input = "command" in task && options.input ? await SharedInput.open() : undefined;
  return withHub(options, async (hub) => {
    const machines = await findMachines(hub, list, remark);
    const entries = machines.map(
      (machine): Entry => ({ ...namesOf(machine), status: "unknown", session: mintSessionId(machine.id) }),
    );
    const { mode, timeout = LIMITS.dispatchSeconds, maxParallel, canary, batch, check } = options;
    const parallel = maxParallel ?? LIMITS.parallelMachines;
    const plan = { errand: task, mode, timeout, parallel, canary, batch, check };
    const run: Run = { id: newRunId(), started: Date.now(), ...plan, machines: entries };
    await executeRun(hub, run, entries, machines, { ...options, input });
  }).finally(() => input?.close());
}

/** Takes up a run's unfinished machines. Each keeps its session, so one that did the work only gives the result. */
export async function retryRun(
  id: string | undefined,
  options: ClientOptions & { again?: boolean },
): Promise<void> {
  const run = loadRun(id);
  if (Date.now() - run.started > LIMITS.commandMemoryMs) {
    const why = "The machines no longer know whether they did it, so a retry could do it twice.";
    throw new FarhandError("conflict", `Run ${run.id} is over seven days old. ${why}`);
  }
  const unfinished = run.machines.filter(({ status }) => status !== "ok");
  const touched = unfinished.filter(({ status }) => !isUntouched(status));
  for (const entry of unfinished) {
    const ranAndFailed = ["failed", "timeout"].includes(entry.status) && entry.exit_code !== 0;
    if (entry.refused || (options.again && ranAndFailed)) entry.session = mintSessionId(entry.id);
    entry.refused = undefined;
  }
  if (unfinished.length === 0) remark(`Every machine of run ${run.id} has succeeded.`);
  const input = unfinished.length > 0 ? await sameInput(run, unfinished) : undefined;
  return withHub(options, async (hub) =>
    executeRun(hub, run, unfinished, await hub.call("machines.list", {}), { ...options, input }, touched),
  );
}

/** A run's input is not saved, since it may be large or secret. So a retry must be given the same again. */
async function sameInput({ id, input: digest }: Run, unfinished: Entry[]): Promise<SharedInput | undefined> {
  if (digest === undefined) return undefined;
  if (digest === null) {
    const left = unfinished.map(({ hostname, status }) => `${hostname} (${status})`).join(", ");
    const why = "it had attachments, or input that never ended";
    throw new FarhandError(
      "conflict",
      `Run ${id} can't be retried: ${why}. It left these unfinished: ${left}.`,
    );
  }
  const input = await SharedInput.open({ toItsEnd: true });
  if (input?.digest === digest) return input;
  const advice = `Give it the same input again: farhand connect retry ${id} < FILE`;
  throw new FarhandError("invalid", `Run ${id} had ${input ? "other input than this" : "input"}. ${advice}`);
}

async function executeRun(
  hub: Connection,
  run: Run,
  entries: Entry[],
  machines: Machine[],
  { json, input, files }: ClientOptions & Given,
  /** The machines where an earlier attempt may have done the work. */
  touched: Entry[] = [],
) {
  const { errand: task, mode, timeout, parallel, canary, batch, check } = run;
  const save = (hasInput = !!input?.length || !!files?.length) =>
    saveRun(hasInput ? { ...run, input: input?.digest ?? null } : run);
  if (input) input.onFirstByte = () => save(true);
  save();
  const prompts = new CardPrompter({ hub: async () => hub });
  const progress = new Progress(entries.length, prompts);
  const signal = interruption();
  setMaxListeners(0, signal);

  async function runOn(entry: Entry): Promise<FleetResult> {
    const machine = machines.find(({ id }) => id === entry.id);
    if (!machine)
      return failed(entry, { kind: "not_found", message: `${entry.hostname} is not in this workspace.` });
    const send = (work: Task, session: string, given?: Given) =>
      runOnMachine(hub, machine, work, { ...given, session, prompts, mode, timeout, signal });
    const result = await send(task, entry.session, { input, files });
    if (result.status !== "ok" || check === undefined) return result;
    const checked = await send({ command: check, typed: true }, mintSessionId(machine.id));
    const { status, exit_code, stdout, stderr = "", error } = checked;
    return {
      ...result,
      status: status === "ok" ? "ok" : "failed",
      check: { status, exit_code, stdout, stderr: stderr + (error?.message ?? "") },
    };
  }

  const staged = canary !== undefined || batch !== undefined || check !== undefined;
  const results = await fanOut(entries, {
    parallel,
    stages: { canary, batch },
    signal,
    run: runOn,
    onResult: (result) => progress.add(result),
  });
  prompts.close();
  progress.end();
  for (const [index, result] of results.entries()) {
    const { status, exit_code, refused } = result;
    const entry = entries[index];
    if (entry && touched.includes(entry) && (status === "skipped" || status === "offline")) {
      const message = `It was not reached this time (${status}), and an earlier attempt may have taken effect.`;
      results[index] = { ...result, status: "unknown", error: { kind: "lost", message } };
    } else if (entry) Object.assign(entry, { status, exit_code, refused });
  }
  save();
  printResults(results, { run: run.id, staged, json });
  if (results.some(({ status }) => status !== "ok")) process.exitCode = 1;
}
