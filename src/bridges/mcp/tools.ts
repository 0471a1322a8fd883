import type { CallToolResult, McpServer, ServerContext } from "@modelcontextprotocol/server";
import type * as z from "zod";
import { describeToolCall } from "../../present/tool-calls.ts";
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

export type ToolResult = Awaited<ReturnType<typeof execOn>>;

/** Carries out one call, and turns whatever comes of it into a result. */
export type RunCall = (
  context: ServerContext,
  work: (fleet: FleetScope, caller: DispatchContext) => Promise<ToolResult>,
) => Promise<CallToolResult>;

const EXEC = {
  description:
    "Run a shell command on one machine or several, with no agent in between. Identical outputs are grouped, and shared lines are given once.",
  input: ExecInput,
};

/** No tool answers a card, takes a password or chooses a mode: those are for a person. */
export function registerFleetTools(server: McpServer, run: RunCall): void {
  /** Registers a tool that may change things on a machine. */
  function registerTask<Input>(
    name: string,
    title: string,
    { description, input: inputSchema }: { description: string; input: z.ZodType<Input> },
    work: (fleet: FleetScope, input: Input, caller: DispatchContext) => Promise<ToolResult>,
  ): void {
    const annotations = { readOnlyHint: false, destructiveHint: true, openWorldHint: true };
    server.registerTool(name, { title, description, inputSchema, annotations }, (input, context) =>
      run(context, (fleet, caller) => work(fleet, input, caller)),
    );
  }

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
  registerTask("ask", "Ask a machine", ASK_ONE, (fleet, input, caller) =>
    askOne(fleet, input, caller, (event) => {
      if (event.type === "tool_start") caller.emit(describeToolCall({ ...event, status: "running" }));
    }),
  );
  registerTask("ask_many", "Ask several machines", ASK_SEVERAL, askSeveral);
  registerTask("exec", "Run a command", EXEC, execOn);
}
