import * as z from "zod";
import { defineTool, type ToolResult } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { BEYOND_REACH } from "../protocol/processes.ts";
import { CommandText, Unconfined } from "./commands/input.ts";
import type { Job, Jobs } from "./commands/jobs.ts";
import { type Watching, watchJob } from "./commands/live-output.ts";
import { withRemark } from "./output/text.ts";

const CommandInput = z.object({
  command: CommandText,
  timeout: z
    .number()
    .nonnegative()
    .nullish()
    .describe(`Seconds to wait. Default ${LIMITS.commandSeconds}, at most ${LIMITS.maxCommandSeconds}.`),
  unconfined: Unconfined,
});

export function executeCommand(jobs: Jobs) {
  return defineTool({
    name: "execute_command",
    description:
      "Run a shell command in the working directory. It has no input and no terminal, and each call is a new shell. " +
      "A command that is still running at its timeout goes on as a background job; see the jobs tool.",
    input: CommandInput,
    effects: ({ command, unconfined }) => [{ kind: "command", command, unconfined: unconfined ?? false }],
    run: async ({ command, timeout }, context) =>
      awaitCommand(await jobs.start(command, context), { timeout }, context),
  });
}

/** Waits for a job as the call that started it does, and gives that call's result. `waited` is the seconds gone already. */
export async function awaitCommand(
  job: Job,
  { timeout, waited = 0 }: { timeout?: number | null; waited?: number },
  context: Watching,
): Promise<Exclude<ToolResult, string>> {
  const seconds = Math.min(timeout ?? LIMITS.commandSeconds, LIMITS.maxCommandSeconds);
  await watchJob(job, Math.max(0, seconds - waited), context);
  const stopped = context.signal.aborted && !job.outcome;
  if (context.signal.aborted) await job.end();
  if (job.outcome) await job.exited;

  const { outcome, running, state, id } = job;
  const output = job.takeOutput();
  job.leaveCall();
  if (stopped) return { status: "error", output: running ? withRemark(output, BEYOND_REACH) : output };
  if (outcome === "cut") return { status: "error", output, stoppedAt: job.stoppedAt };
  if (!outcome)
    return { status: "ok", output: withRemark(output, `Still running after ${seconds} s, now as job ${id}`) };
  if (running) return { status: outcome, output: withRemark(output, `${state}, as job ${id}`) };
  return { status: outcome, output: outcome === "ok" ? output : withRemark(output, state) };
}

const JobsInput = z.object({
  operation: z.enum(["list", "read", "end"]).default("list"),
  id: z.string().nullish().describe("The job to read or end."),
  wait: z.number().nonnegative().nullish().describe("For read: seconds to wait for the job to finish."),
});

export function jobsTool(jobs: Jobs) {
  return defineTool({
    name: "jobs",
    description: "List this session's background jobs, read a job's new output, or end a job.",
    input: JobsInput,
    // The tool reaches only commands that the gate has already let this session start.
    effects: () => [],
    async run({ operation, id, wait }, context) {
      const own = jobs.of(context.session);
      const listing = own.map((job) => `${job.id}  ${job.state}  ${job.title}`).join("\n");
      if (operation === "list") return listing || "There are no jobs.";

      const job = own.find((known) => known.id === id);
      if (!job) {
        const ended = jobs.recall(id ?? "", context);
        if (ended) return `[Job ${id}: ${ended}]`;
        const others = listing ? `The jobs are:\n${listing}` : "Jobs end when the machine restarts.";
        throw new FarhandError("not_found", `There is no job "${id ?? ""}". ${others}`);
      }
      if (operation === "end") await job.end();
      else await watchJob(job, Math.min(wait ?? 0, LIMITS.maxCommandSeconds), context);
      return withRemark(job.takeOutput(), `Job ${job.id}: ${job.state}`);
    },
  });
}
