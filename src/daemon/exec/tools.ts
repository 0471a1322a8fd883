import { constants } from "node:os";
import * as z from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { deferred } from "../../base/async.ts";
import type { MessageTerms } from "../../protocol/events.ts";
import { CommandText } from "../../tools/commands/input.ts";
import type { DaemonParts } from "../methods.ts";
import { maskingWriter, outputWriter } from "./output.ts";

/**
 * Runs a command for `connect exec`: to its end, with its two streams kept apart, byte for byte.
 * Unless a person `typed` it, a model wrote it and will read the output, which is then masked.
 * `streamed`: the caller takes the output as it comes.
 */
export function execTool(
  { jobs, subscriptions }: Pick<DaemonParts, "jobs" | "subscriptions">,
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
      const stopped = deferred();
      const stop = () => stopped.resolve();
      let unkept: unknown;
      let printed = false;
      const job = await jobs.start(command, context, (stream, bytes) => {
        if (job.exit || unkept) return;
        printed = true;
        try {
          (masking?.write ?? keep)(stream, bytes);
        } catch (error) {
          unkept = error;
        }
        subscriptions.wake(context.session);
      });
      context.signal.addEventListener("abort", stop);
      if (!context.signal.aborted) await Promise.race([job.exited, stopped.promise]);
      context.signal.removeEventListener("abort", stop);
      const { exit } = job;
      if (!exit) await job.end();
      if (!job.running) jobs.forget(job);
      if (unkept) throw new Error(`The command ran, but its output could not be kept: ${unkept}`);
      masking?.end();
      if (!exit) return { status: "error", output: "" };
      const note = job.takeNote();
      // What a caller has been given can't be taken back, and a second run would print it again.
      if (job.cutShort)
        return {
          status: "error",
          output: note ?? "",
          stoppedAt: streamed && printed ? undefined : job.stoppedAt,
        };
      const exit_code = exit.signal ? 128 + constants.signals[exit.signal] : (exit.code ?? 1);
      return {
        status: exit_code === 0 ? "ok" : "error",
        output: `[exit code ${exit_code}]`,
        exit_code,
        note,
      };
    },
  });
}

/** Types into a shell that is open. What that does can't be told from the text. */
export function keystrokesTool({ shells }: Pick<DaemonParts, "shells">, shell: string, person: string): Tool {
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
