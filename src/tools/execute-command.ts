import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { LIMITS } from "../protocol/limits.ts";
import { attend } from "./commands/attend.ts";
import { CommandText, Unconfined } from "./commands/input.ts";
import type { Jobs } from "./commands/job-table.ts";
import { withRemark } from "./output/text.ts";

const Input = z.object({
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
    input: Input,
    effects: ({ command, unconfined }) => [{ kind: "command", command, unconfined: unconfined ?? false }],
    async run({ command, timeout }, context) {
      const seconds = Math.min(timeout ?? LIMITS.commandSeconds, LIMITS.maxCommandSeconds);
      const job = await jobs.start(command, context);
      await attend(job, seconds, context);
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
