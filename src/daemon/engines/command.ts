import * as z from "zod";
import { runSingle } from "../../agent/loop.ts";
import { defineTool, type Tool } from "../../agent/tool.ts";
import type { MessageTerms } from "../../protocol/events.ts";
import { typedCommand } from "../../protocol/messages.ts";
import { CommandText } from "../../tools/commands/input.ts";
import type { Jobs } from "../../tools/commands/jobs.ts";
import { toolbox } from "../../tools/toolbox.ts";
import type { Execs } from "../processes/execs.ts";
import type { Processes } from "../processes/processes.ts";
import type { Shells } from "../processes/shells.ts";
import type { ChangeRecorder } from "../project/undo/recorder.ts";
import type { Engine, Turn } from "./engine.ts";
import { TurnFleet } from "./turn-fleet.ts";

interface Dependencies {
  jobs: Jobs;
  shells: Shells;
  execs: Execs;
  processes: Processes;
  changes: ChangeRecorder;
}

/** Runs a turn that is one command and calls no model: a chat's `!command`, a `connect exec`, or keys for an open shell. */
export class CommandEngine implements Engine {
  constructor(private readonly deps: Dependencies) {}

  async run(turn: Turn): Promise<void> {
    const { message, callContext } = turn;
    const { text, exec, principal } = message;
    const { jobs, execs, shells, processes, changes } = this.deps;
    // These waits come before the call is in the log, so that a daemon which dies in them is known to have run nothing.
    await Promise.all([processes.prepare(), turn.machine.probe()]);
    if (exec?.input === "awaited") await execs.of(turn.session.row.id).untilFed(turn.signal);
    turn.signal.throwIfAborted();
    if (!exec) {
      // The command runs with the agent's own tool, so /undo covers it and a coordinator can't run it.
      const tools = toolbox({ jobs, fleet: new TurnFleet(turn) }).map((tool) =>
        changes.recording(tool, message),
      );
      const input = { command: typedCommand(text) };
      return runSingle({ tool: "execute_command", input, typed: true }, { ...callContext, tools });
    }
    const { shell, typed } = exec;
    const tool =
      shell === undefined ? execTool(execs, exec) : keystrokesTool(shells, shell, principal.person.id);
    return runSingle({ tool: tool.name, input: { command: text }, typed }, { ...callContext, tools: [tool] });
  }
}

/** Runs a command for `connect exec`: to its end, with its two outputs kept apart, byte for byte. */
function execTool(execs: Execs, terms: NonNullable<MessageTerms["exec"]>): Tool {
  const { unconfined = false, input } = terms;
  return defineTool({
    name: "execute_command",
    description: "",
    input: z.object({ command: CommandText }),
    effects: ({ command }) => [
      { kind: "command", command, unconfined, input: input === "keys" ? input : input !== undefined },
    ],
    run: ({ command }, context) => execs.of(context.session).run(command, context, terms),
  });
}

/** Types into a shell that is open. What that does can't be told from the text. */
function keystrokesTool(shells: Shells, shell: string, person: string): Tool {
  return defineTool({
    name: "ssh_session",
    description: "",
    input: z.object({ command: z.string() }),
    effects: ({ command }) => [{ kind: "command", command, keystrokes: true }],
    run({ command }) {
      shells.find(shell, person).write(command);
      return { status: "ok", output: "", exit_code: 0 };
    },
  });
}
