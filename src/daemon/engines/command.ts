import { constants } from "node:os";
import * as z from "zod";
import { runSingle } from "../../agent/loop.ts";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { untilAborted } from "../../base/async.ts";
import type { MessageTerms } from "../../protocol/events.ts";
import { typedCommand } from "../../protocol/messages.ts";
import { CommandText } from "../../tools/commands/input.ts";
import type { Jobs } from "../../tools/commands/jobs.ts";
import { toolbox } from "../../tools/toolbox.ts";
import { maskingWriter, outputWriter } from "../processes/exec-output.ts";
import type { Shells } from "../processes/shells.ts";
import type { ChangeRecorder } from "../project/undo/recorder.ts";
import type { Subscriptions } from "../sessions/subscriptions.ts";
import type { Engine, Turn } from "./engine.ts";
import { TurnFleet } from "./turn-fleet.ts";

interface Dependencies {
  jobs: Jobs;
  shells: Shells;
  subscriptions: Subscriptions;
  changes: ChangeRecorder;
}

/** Runs a turn that is one command and calls no model: a chat's `!command`, a `connect exec`, or keys for an open shell. */
export class CommandEngine implements Engine {
  constructor(private readonly deps: Dependencies) {}

  run(turn: Turn): Promise<void> {
    const { message, callContext } = turn;
    const { text, exec, principal } = message;
    const { jobs, shells, changes } = this.deps;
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
      shell === undefined ? execTool(this.deps, exec) : keystrokesTool(shells, shell, principal.person.id);
    return runSingle({ tool: tool.name, input: { command: text }, typed }, { ...callContext, tools: [tool] });
  }
}

/**
 * Runs a command for `connect exec`: to its end, with its two streams kept apart, byte for byte.
 * Unless a person `typed` it, a model wrote it and will read the output, which is then masked.
 * `streamed`: the caller takes the output as it comes.
 */
function execTool(
  { jobs, subscriptions }: Dependencies,
  { unconfined = false, streamed, typed }: NonNullable<MessageTerms["exec"]>,
): Tool {
  return defineTool({
    name: "execute_command",
    description: "",
    input: z.object({ command: CommandText }),
    effects: ({ command }) => [{ kind: "command", command, unconfined }],
    async run({ command }, context) {
      const keep = outputWriter(context.outputDirectory);
      const masking = typed ? undefined : maskingWriter(keep, context.masker);
      let writeError: unknown;
      let printed = false;
      const job = await jobs.start(command, context, (stream, bytes) => {
        if (job.exit || writeError) return;
        printed = true;
        try {
          (masking?.write ?? keep)(stream, bytes);
        } catch (error) {
          writeError = error;
        }
        subscriptions.wake(context.session);
      });
      await untilAborted(job.exited, context.signal).catch((error) => {
        if (!context.signal.aborted) throw error;
      });
      const { exit } = job;
      if (!exit) await job.end();
      if (!job.running) jobs.forget(job);
      if (writeError) throw new Error(`The command ran, but its output could not be kept: ${writeError}`);
      masking?.end();
      if (!exit) return { status: "error", output: "" };
      const note = job.takeNote();
      // A command whose output has been streamed is not run again, since the caller would get that output twice.
      const stoppedAt = streamed && printed ? undefined : job.stoppedAt;
      if (job.cutShort) return { status: "error", output: note ?? "", stoppedAt };
      const exit_code = exit.signal ? 128 + constants.signals[exit.signal] : (exit.code ?? 1);
      const status = exit_code === 0 ? "ok" : "error";
      return { status, output: `[exit code ${exit_code}]`, exit_code, note };
    },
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
