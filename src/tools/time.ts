import * as z from "zod";
import { defineTool } from "../agent/tool.ts";

export const time = defineTool({
  name: "time",
  description: "The current date and time on this machine.",
  input: z.object({}),
  effects: () => [],
  run() {
    const now = new Date();
    const local = new Intl.DateTimeFormat("en-GB", { dateStyle: "full", timeStyle: "long" });
    return `${now.toISOString()}\n${local.format(now)} (${local.resolvedOptions().timeZone})`;
  },
});
