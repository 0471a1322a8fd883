import * as z from "zod";
import { defineTool, type Tool, type ToolContext } from "../../agent/tool.ts";
import { subjectOf } from "../../client/describe.ts";
import type { TurnEvent } from "../../client/turn-report.ts";
import { dispatch, type Fleet, resolveOne, resolveSeveral, seconds } from "./fleet.ts";
import { reportOne } from "./report.ts";
import { spread } from "./spread.ts";

const prompt = z
  .string()
  .min(1)
  // The target would take it for a command that a person typed.
  .refine((text) => !text.startsWith("!"), "a prompt can't start with !; use connect to run a command")
  .describe("All that the agent needs to know; it sees nothing of this chat.");
const timeout = z.number().positive().nullish().describe("Seconds for a machine. Default 120, at most 600.");

const OneInput = z.object({ hostname: z.string(), prompt, timeout });

const ManyInput = z.object({
  hostnames: z
    .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(z.string()).min(1))
    .describe("Names, globs such as prod-*, or labels such as env=prod."),
  prompt,
  timeout,
  total_timeout: z.number().positive().nullish().describe("Seconds for all. Default 240, at most 600."),
});

export function askingTools(fleet: Fleet): Tool[] {
  const askOne = (name: string, description: string, live: boolean) =>
    defineTool({
      name,
      description,
      input: OneInput,
      // Each machine passes the gate once its name has been resolved.
      effects: () => [],
      async run({ hostname, prompt, timeout }, context) {
        const onEvent = live ? (event: TurnEvent) => narrate(event, context) : undefined;
        const machine = await resolveOne(fleet, hostname);
        return reportOne(
          await dispatch(fleet, machine, { prompt }, context, { timeout: seconds(timeout), onEvent }),
        );
      },
    });

  return [
    askOne(
      "ask_agent",
      "Ask the agent on one other machine. It works there with its own tools, and replies.",
      false,
    ),
    askOne(
      "ask_agent_stream",
      "As ask_agent, and the person watches that agent work. Use it for longer tasks.",
      true,
    ),
    defineTool({
      name: "ask_agents",
      description:
        "Ask the agents on several machines the same thing at once. Identical replies are grouped, so ask for a short, fixed form.",
      input: ManyInput,
      effects: () => [],
      run: async ({ hostnames, prompt, ...limits }, context) =>
        spread(fleet, await resolveSeveral(fleet, hostnames), { prompt }, context, limits),
    }),
  ];
}

function narrate(event: TurnEvent, { emit }: ToolContext): void {
  if (event.type === "token") emit(event.text);
  if (event.type === "retry") emit("\n(starting again)\n");
  if (event.type === "tool_start")
    emit(`\n→ ${event.tool} ${subjectOf(event.input).slice(0, 200).toWellFormed()}\n`);
}
