import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { titleOf } from "../protocol/messages.ts";
import { CommandText, Unconfined } from "./commands/input.ts";
import type { Jobs } from "./commands/jobs.ts";
import { watchJob } from "./commands/live-output.ts";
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
    async run({ command, timeout }, context) {
      const seconds = Math.min(timeout ?? LIMITS.commandSeconds, LIMITS.maxCommandSeconds);
      const job = await jobs.start(command, context);
      await watchJob(job, seconds, context);
      const stopped = context.signal.aborted && !job.exit;
      if (context.signal.aborted) await job.end();
      if (!job.running) jobs.forget(job);

      const output = job.takeOutput();
      if (stopped) return { status: "error", output };
      if (job.cutShort) return { status: "error", output, stoppedAt: job.stoppedAt };
      if (!job.exit) return withRemark(output, `Still running after ${seconds} s, now as job ${job.id}`);
      const status = job.exit.code === 0 ? "ok" : "error";
      if (job.running) return { status, output: withRemark(output, `${job.state}, as job ${job.id}`) };
      return { status, output: status === "ok" ? output : withRemark(output, job.state) };
    },
  });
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
      const listing = own
        .map((job) => `${job.id}  ${job.state}  ${titleOf(context.masker.mask(job.command))}`)
        .join("\n");
      if (operation === "list") return listing || "There are no jobs.";

      const job = own.find((known) => known.id === id);
      if (!job) {
        const others = listing ? `The jobs are:\n${listing}` : "Jobs end when Farhand stops on this machine.";
        throw new FarhandError("not_found", `There is no job "${id ?? ""}". ${others}`);
      }
      if (operation === "end") await job.end();
      else await watchJob(job, Math.min(wait ?? 0, LIMITS.maxCommandSeconds), context);
      return withRemark(job.takeOutput(), `Job ${job.id}: ${job.state}`);
    },
  });
}
