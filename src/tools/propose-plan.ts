import * as z from "zod";
import { defineTool } from "../agent/tool.ts";

export const proposePlan = defineTool({
  name: "propose_plan",
  description: "In plan mode, put your finished plan to the person and wait. This is how plan mode ends.",
  input: z.object({ plan: z.string().min(1).max(50_000).describe("The steps, in Markdown.") }),
  effects: () => [],
  async run({ plan }, { raise }) {
    const { outcome, by, note, mode } = await raise({ kind: "plan", plan });
    if (outcome === "accepted")
      return `${by?.name} accepted the plan. The session is now in ${mode} mode: carry it out.`;
    if (outcome === "replied")
      return `${by?.name} sent the plan back. Revise it and propose it again. Their notes: ${note}`;
    return "The plan was dismissed. Don't carry it out or propose another; wait for the next message.";
  },
});
