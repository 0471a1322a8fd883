import type { Command } from "commander";
import { mintSessionId } from "../../../base/ids.ts";
import type { Connection } from "../../../client/connection.ts";
import { isRollout } from "../../../fleet/run.ts";
import { type RunOptions, runOnMachine } from "../../../fleet/run-on-machine.ts";
import { findMachine, namesSeveral } from "../../../fleet/targets.ts";
import { plainText } from "../../../present/text.ts";
import { withHub } from "../../connections/hub.ts";
import { printResults } from "../../fleet/report.ts";
import { type FleetOptions, retry, runOnMany } from "../../fleet/run.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { machineList } from "../../parsing/machine-list.ts";
import { modeOption, withClientOptions } from "../../parsing/options.ts";
import { count, seconds } from "../../parsing/values.ts";
import { StreamedInput } from "../../process/command-input.ts";
import { interruption, outputClosed } from "../../process/lifetime.ts";
import { OWN_FAILURE, remark, reportOwnFailure, showFailure } from "../../process/output.ts";
import { CardPrompter } from "../../turns/card-prompter.ts";

const LEFT_UNREAD = "The command had ended already, and the rest of its output was not fetched.";
const NOT_KEPT =
  "The machine had no room for all that was printed while it was out of reach, so the output is cut short.";

export function execCommand(command: Command): void {
  withClientOptions(command)
    .description("Run a command on one machine or many")
    .argument("<machines>", "a name, or several: a,b or prod-* or env=prod,!web-3 or @FILE", machineList)
    .argument("<command...>", "after --; the words are joined with spaces and given to the shell")
    .option("-n, --no-input", "give it no input; otherwise it reads this command's, as with ssh")
    .option("--timeout <seconds>", "for each machine (default on several: 120)", seconds)
    .addOption(modeOption())
    .option("--max-parallel <n>", "how many machines at once (default: 64)", count)
    .option("--canary <n>", "first only this many", count)
    .option("--batch <n>", "then this many at a time, stopping at the first batch that fails", count)
    .option("--check <command>", "run this afterwards on each; the machine fails if it does")
    .option(
      "--rollback <command>",
      "if a stage fails, run this on each machine that the command has run on, newest first",
    )
    .option("--detach", "print the run's id, and leave it to the hub")
    .addHelpText(
      "after",
      examples(
        "connect exec env=prod -- uptime",
        "connect exec web-1 -- 'cat > app.conf' < app.conf",
        "connect exec 'web-*' --canary 1 --batch 5 --check 'nginx -t' -- ./deploy",
      ),
    )
    .action(exec);
}

export function retryCommand(command: Command): void {
  withClientOptions(command)
    .arguments("[run]")
    .description("Take up the machines that a fan-out left unfinished, and run nothing twice")
    .option("--again", "also run it again where it ran and failed")
    .option("--rerun <machines>", "run it again on these, whatever it may have done there", machineList)
    .option("--skip <machines>", "go on without these", machineList)
    .action(retry);
}

async function exec(list: string, words: string[], options: FleetOptions): Promise<void> {
  const command = words.join(" ");
  const { json, mode, timeout, detach } = options;
  if (namesSeveral(list) || isRollout(options) || detach) return runOnMany(list, { command }, options);
  let input: StreamedInput | undefined;
  const run = async (hub: Connection) => {
    const machine = await findMachine(hub, list, remark);
    const prompts = new CardPrompter({ hub: async () => hub, onPrompt: (open) => input?.lend(open) });
    const [interrupted, closed] = [interruption(), outputClosed()];
    const result = await runOnMachine(
      hub,
      machine,
      { command, typed: true },
      {
        session: mintSessionId(machine.id),
        prompts,
        mode,
        timeout,
        input: input?.isEmpty ? undefined : input,
        signal: AbortSignal.any([interrupted, closed]),
        onOutput: json ? undefined : outputWriter(),
      },
    );
    prompts.close();
    if (closed.aborted) {
      if (result.status === "unknown" && result.error) showFailure(result.error);
      return;
    }
    if (json) printResults([result]);
    else if (result.error) showFailure(result.error);
    else if (result.truncated) remark(interrupted.aborted ? LEFT_UNREAD : NOT_KEPT, "yellow");
    if (result.note && !json) remark(result.note, "yellow");
    process.exitCode = result.truncated && !json ? OWN_FAILURE : (result.exit_code ?? OWN_FAILURE);
  };
  try {
    input = options.input ? StreamedInput.open() : undefined;
    await withHub(options, run);
  } catch (error) {
    reportOwnFailure(error);
  }
  input?.close();
}

/** Writes the command's output: to a pipe as it is, and to a terminal without control sequences. A slow reader holds it back. */
function outputWriter(): RunOptions["onOutput"] {
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  return (output, bytes) => {
    const stream = process[output];
    const written = stream.isTTY ? plainText(decoders[output].decode(bytes, { stream: true })) : bytes;
    // A write that fails is `outputClosed`'s to deal with.
    return new Promise((resolve) => stream.write(written, resolve));
  };
}
