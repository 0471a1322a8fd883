import type { CallToolResult, McpServer, ServerContext } from "@modelcontextprotocol/server";
import type { ToolResult } from "../../agent/tool.ts";
import { subjectOf } from "../../present/text.ts";
import type { DispatchContext, FleetScope } from "../../tools/dispatch/scope.ts";
import {
  ASK_ONE,
  ASK_SEVERAL,
  askOne,
  askSeveral,
  ExecInput,
  execOn,
  listMachines,
} from "../../tools/dispatch/tasks.ts";

/** Carries out one call, and turns whatever comes of it into a result. */
export type RunCall = (
  context: ServerContext,
  work: (fleet: FleetScope, sender: DispatchContext) => Promise<ToolResult>,
) => Promise<CallToolResult>;

const MAY_CHANGE_THINGS = { readOnlyHint: false, destructiveHint: true, openWorldHint: true };

/** No tool answers a card, takes a password or chooses a mode: those are for a person. */
export function registerFleetTools(server: McpServer, run: RunCall): void {
  server.registerTool(
    "list_machines",
    {
      title: "List machines",
      description:
        "List the machines, with their names, whether they are online, their systems and their labels.",
      annotations: { readOnlyHint: true },
    },
    (context) => run(context, listMachines),
  );
  server.registerTool(
    "ask",
    {
      title: "Ask a machine",
      description: ASK_ONE.description,
      inputSchema: ASK_ONE.input,
      annotations: MAY_CHANGE_THINGS,
    },
    (input, context) =>
      run(context, (fleet, sender) =>
        askOne(fleet, input, sender, (event) => {
          if (event.type === "tool_start") sender.emit(`${event.tool} ${subjectOf(event.input)}`);
        }),
      ),
  );
  server.registerTool(
    "ask_many",
    {
      title: "Ask several machines",
      description: ASK_SEVERAL.description,
      inputSchema: ASK_SEVERAL.input,
      annotations: MAY_CHANGE_THINGS,
    },
    (input, context) => run(context, (fleet, sender) => askSeveral(fleet, input, sender)),
  );
  server.registerTool(
    "exec",
    {
      title: "Run a command",
      description:
        "Run a shell command on one machine or several, with no agent in between. Identical outputs are grouped.",
      inputSchema: ExecInput,
      annotations: MAY_CHANGE_THINGS,
    },
    (input, context) => run(context, (fleet, sender) => execOn(fleet, input, sender)),
  );
}
