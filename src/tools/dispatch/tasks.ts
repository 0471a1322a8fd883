import { setMaxListeners } from "node:events";
import * as z from "zod";
import { clipOutput } from "../../agent/clip.ts";
import type { ToolResult } from "../../agent/tool.ts";
import { Deadlines } from "../../base/deadlines.ts";
import { randomId } from "../../base/ids.ts";
import { type Assignment, executeRun } from "../../fleet/executor.ts";
import { outcomeOf } from "../../fleet/grouping.ts";
import { newTarget, resultOf } from "../../fleet/run.ts";
import type { PromptHandler, RunOptions, Task } from "../../fleet/run-on-machine.ts";
import { describeCompletions, namesSeveral } from "../../fleet/targets.ts";
import { AnswerWanted, type Attempt } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { PlainPrompt } from "../../protocol/messages.ts";
import type { Machine } from "../../protocol/records.ts";
import { CommandText, Unconfined } from "../commands/input.ts";
import { reportMany, reportOne } from "./report.ts";
import {
  type DispatchContext,
  dispatch,
  type FleetScope,
  listTargets,
  resolveOne,
  resolveSeveral,
  timeoutSeconds,
} from "./scope.ts";

// What a model can ask of a fleet. The agent's dispatch tools and `farhand mcp` both offer these.

const prompt = PlainPrompt.describe("All that the agent needs to know; it sees nothing of this chat.");
const timeout = z.number().positive().nullish().describe("Seconds for a machine. Default 120, at most 600.");

export const ASK_ONE = {
  description: "Ask the agent on one other machine. It works there with its own tools, and replies.",
  input: z.object({ hostname: z.string(), prompt, timeout }),
};

export async function askOne(
  fleet: FleetScope,
  { hostname, prompt, timeout }: z.infer<typeof ASK_ONE.input>,
  caller: DispatchContext,
  onEvent?: RunOptions["onEvent"],
): Promise<ToolResult> {
  const machine = await resolveOne(fleet, hostname);
  const result = await dispatch(fleet, machine, { prompt }, caller, {
    timeout: timeoutSeconds(timeout),
    onEvent,
  });
  // A plain reply doesn't say which machine gave it.
  const completed = describeCompletions([machine], hostname).map((sentence) => `[${sentence}]\n`);
  return reportOne({ ...result, text: completed.join("") + (result.text ?? "") });
}

export const ASK_SEVERAL = {
  description:
    "Ask the agents on several machines the same thing at once. Each gives a short answer beside its reply, and equal answers are grouped.",
  input: z.object({
    hostnames: z
      .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(z.string()).min(1))
      .describe("Names, globs such as prod-*, or labels such as env=prod. !web-3 leaves one out."),
    prompt,
    timeout,
    choices: AnswerWanted.shape.choices
      .nullable()
      .describe(
        "The short answers to choose from, if the question has a fixed few, such as yes, no and unknown.",
      ),
    total_timeout: z.number().positive().nullish().describe("Seconds for all. Default 240, at most 600."),
  }),
};

export async function askSeveral(
  fleet: FleetScope,
  { hostnames, prompt, choices, ...limits }: z.infer<typeof ASK_SEVERAL.input>,
  caller: DispatchContext,
): Promise<ToolResult> {
  const question = { prompt, answer: { choices: choices ?? undefined }, fanOut: true };
  return runOnMany(fleet, await resolveSeveral(fleet, hostnames), question, caller, limits);
}

export const ExecInput = z.object({
  hostname: z.string().describe("A name, or several as a,b or prod-* or env=prod,!web-3."),
  command: CommandText,
  timeout,
  unconfined: Unconfined,
});

export async function execOn(
  fleet: FleetScope,
  { hostname, command, timeout, unconfined }: z.infer<typeof ExecInput>,
  caller: DispatchContext,
): Promise<ToolResult> {
  const task = { command, unconfined: unconfined ?? undefined };
  const limits = { operation: "exec", timeout: timeoutSeconds(timeout) };
  return namesSeveral(hostname)
    ? runOnMany(fleet, await resolveSeveral(fleet, [hostname]), task, caller, limits)
    : reportOne(await dispatch(fleet, await resolveOne(fleet, hostname), task, caller, limits));
}

export async function listMachines(fleet: FleetScope): Promise<string> {
  return clipOutput((await listTargets(fleet)).map(describeMachine).join("\n")) || "There are no machines.";
}

function describeMachine({ hostname, name, online, os, labels }: Machine): string {
  const tags = Object.entries(labels).map((label) => label.join("="));
  return [hostname, name && `(${name})`, online ? "online" : "offline", os, ...tags]
    .filter(Boolean)
    .join("  ");
}

interface FanOutLimits {
  operation?: string;
  timeout?: number | null;
  total_timeout?: number | null;
}

/** One task to several machines, with a deadline for each and one for all. */
async function runOnMany(
  fleet: FleetScope,
  machines: Machine[],
  task: Task,
  caller: DispatchContext,
  limits: FanOutLimits,
): Promise<ToolResult> {
  const timeout = timeoutSeconds(limits.timeout);
  const total = timeoutSeconds(limits.total_timeout, Math.max(timeout, LIMITS.fanOutSeconds));
  const overdue = new AbortController();
  const signal = AbortSignal.any([caller.signal, overdue.signal]);
  setMaxListeners(0, signal);
  const deadlines = new Deadlines(() => undefined);
  deadlines.set("all", total * 1000, () => overdue.abort());

  // The overall deadline stands still while any machine waits for the person.
  let waits = 0;
  const waitOnPerson = () => {
    if (waits++ === 0) deadlines.pause();
    return () => --waits === 0 && deadlines.resume();
  };
  const prompts: PromptHandler = {
    show(...card) {
      const [resume, close] = [waitOnPerson(), caller.prompts.show(...card)];
      return (end) => [resume(), close(end)];
    },
    unlock: (machine) => caller.prompts.unlock(machine).finally(waitOnPerson()),
  };
  const permit: DispatchContext["permit"] = (effect) => caller.permit(effect).finally(waitOnPerson());
  const late = { kind: "timeout", message: `The fan-out's ${total} s ran out.` } as const;

  // The run is carried out here, and not by the hub, since each machine must pass this one's gate and it ends with the turn.
  const [id, byId] = [randomId(), new Map(machines.map((machine) => [machine.id, machine]))];
  const plan = { task, timeout, parallel: LIMITS.parallelMachines };
  let done = 0;
  async function perform({ target, session }: Assignment): Promise<Attempt> {
    const options = { operation: limits.operation, timeout, session };
    const {
      id: _id,
      hostname,
      session: _session,
      ...outcome
    } = await dispatch(
      fleet,
      byId.get(target.id) as Machine,
      task,
      { ...caller, permit, signal, prompts },
      options,
    );
    const error = overdue.signal.aborted && outcome.status === "stopped" ? late : outcome.error;
    caller.emit(`${++done}/${machines.length} ${hostname}: ${outcomeOf(outcome)}\n`);
    return { effect: "none", ...outcome, error };
  }
  const { run } = await executeRun(
    { id, plan, targets: machines.map((machine) => newTarget(id, machine)), rollingBack: false },
    { stopping: signal, record: async () => undefined, judge: async () => ({ reached: false }), perform },
  ).finally(() => deadlines.clear());
  const results = run.targets.map((target) => resultOf(plan, target, false));
  caller.signal.throwIfAborted();
  return reportMany(results, caller.whereRest);
}
