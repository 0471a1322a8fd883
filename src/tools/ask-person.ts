import * as z from "zod";
import { defineTool } from "../agent/tool.ts";

const Option = z.object({
  label: z.string().min(1).max(200),
  description: z.string().max(1_000).optional(),
  recommended: z.boolean().optional(),
});

export const askUser = defineTool({
  name: "ask_user",
  description:
    "Ask the person a question that only they can answer, and wait. Offer a few options, and mark the one that you " +
    "recommend. They can always write something else. Never ask for a password or other secret: the answer is stored.",
  input: z.object({
    question: z.string().min(1).max(4_000),
    // Small models send the labels alone.
    options: z
      .array(z.preprocess((given) => (typeof given === "string" ? { label: given } : given), Option))
      .max(8)
      .default([]),
  }),
  effects: () => [],
  async run(question, { raise }) {
    const { outcome, by, note } = await raise({ kind: "question", ...question });
    return outcome === "replied"
      ? `${by?.name} answered: ${note}`
      : "The question was dismissed with no answer.";
  },
});

export const proposePlan = defineTool({
  name: "propose_plan",
  description: "In plan mode, put your finished plan to the person and wait. This is how plan mode ends.",
  input: z.object({ plan: z.string().min(1).max(50_000).describe("The steps, in Markdown.") }),
  effects: () => [],
  async run({ plan }, { raise }) {
    const { outcome, by, note, mode } = await raise({ kind: "plan", plan });
    if (outcome === "accepted")
      return `${by?.name} accepted the plan. The session is now in ${mode} mode: carry it out.${note ? ` Their notes: ${note}` : ""}`;
    if (outcome === "replied")
      return `${by?.name} sent the plan back. Revise it and propose it again. Their notes: ${note}`;
    return "The plan was dismissed. Don't carry it out or propose another; wait for the next message.";
  },
});
