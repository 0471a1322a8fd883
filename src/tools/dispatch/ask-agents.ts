import { defineTool, type Tool, type ToolContext } from "../../agent/tool.ts";
import type { TurnEvent } from "../../client/turn-report.ts";
import { subjectOf } from "../../present/text.ts";
import type { Fleet } from "./scope.ts";
import { senderFor } from "./scope.ts";
import { ASK_ONE, ASK_SEVERAL, askOne, askSeveral } from "./tasks.ts";

/** None declares an effect: each machine passes the gate once its name has been resolved. */
export function askingTools(fleet: Fleet): Tool[] {
  return [
    defineTool({
      name: "ask_agent",
      ...ASK_ONE,
      effects: () => [],
      run: (input, context) => askOne(fleet, input, senderFor(context)),
    }),
    defineTool({
      name: "ask_agent_stream",
      description: "As ask_agent, and the person watches that agent work. Use it for longer tasks.",
      input: ASK_ONE.input,
      effects: () => [],
      run: (input, context) => askOne(fleet, input, senderFor(context), (event) => narrate(event, context)),
    }),
    defineTool({
      name: "ask_agents",
      ...ASK_SEVERAL,
      effects: () => [],
      run: (input, context) => askSeveral(fleet, input, senderFor(context)),
    }),
  ];
}

function narrate(event: TurnEvent, { emit }: ToolContext): void {
  if (event.type === "token") emit(event.text);
  if (event.type === "retry") emit("\n(starting again)\n");
  if (event.type === "tool_start")
    emit(`\n→ ${event.tool} ${subjectOf(event.input).slice(0, 200).toWellFormed()}\n`);
}
