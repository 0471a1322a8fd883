import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { titleOf } from "../protocol/messages.ts";
import { attend } from "./commands/attend.ts";
import type { Jobs } from "./commands/job-table.ts";
import { withRemark } from "./output/text.ts";

const Input = z.object({
  operation: z.enum(["list", "read", "end"]).default("list"),
  id: z.string().nullish().describe("The job to read or end."),
  wait: z.number().nonnegative().nullish().describe("For read: seconds to wait for the job to finish."),
});

export function jobsTool(jobs: Jobs) {
  return defineTool({
    name: "jobs",
    description: "List this session's background jobs, read a job's new output, or end a job.",
    input: Input,
    // It reaches only commands that the gate has already let this session start.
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
      else await attend(job, Math.min(wait ?? 0, LIMITS.maxCommandSeconds), context);
      return withRemark(job.takeOutput(), `Job ${job.id}: ${job.state}`);
    },
  });
}
