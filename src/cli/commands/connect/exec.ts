import type { Command } from "commander";
import { mintSessionId } from "../../../base/ids.ts";
import { type RunOptions, runOnMachine } from "../../../fleet/run-on-machine.ts";
import { findMachine, namesSeveral } from "../../../fleet/targets.ts";
import { plainText } from "../../../present/text.ts";
import { withHub } from "../../connections/hub.ts";
import { printResults } from "../../fleet/report.ts";
import { type FleetOptions, retryRun, startRun } from "../../fleet/run.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { modeOption, withClientOptions } from "../../parsing/options.ts";
import { count, seconds } from "../../parsing/values.ts";
import { interruption, outputClosed } from "../../process/lifetime.ts";
import { OWN_FAILURE, remark, reportOwnFailure, showFailure } from "../../process/output.ts";
import { CardPrompter } from "../../turns/card-prompter.ts";

const LEFT_UNREAD = "The command had ended already, and the rest of its output was not fetched.";
const PAST_LIMIT = "The output passed 256 MB, and the rest was not kept.";

export function execCommand(command: Command): void {
  withClientOptions(command)
    .description("Run a command on one machine or many")
    .argument("<machines>", "a name, or several: a,b or prod-* or env=prod")
    .argument("<command...>", "after --; the words are joined with spaces and given to the shell")
    .option("--timeout <seconds>", "for each machine (default on several: 120)", seconds)
    .addOption(modeOption())
    .option("--max-parallel <n>", "how many machines at once (default: 64)", count)
    .option("--canary <n>", "first only this many", count)
    .option("--batch <n>", "then this many at a time, stopping at the first batch that fails", count)
    .option("--check <command>", "run this afterwards on each; the machine fails if it does")
    .addHelpText(
      "after",
      examples(
        "connect exec env=prod -- uptime",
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
    .action(retryRun);
}

async function exec(list: string, words: string[], options: FleetOptions): Promise<void> {
  const task = { command: words.join(" "), typed: true };
  const { json, mode, timeout, canary, batch, check } = options;
  if (namesSeveral(list) || (canary ?? batch ?? check) !== undefined) return startRun(list, task, options);
  await withHub(options, async (hub) => {
    const machine = await findMachine(hub, list, remark);
    const prompts = new CardPrompter({ hub: async () => hub });
    const [interrupted, closed] = [interruption(), outputClosed()];
    const result = await runOnMachine(hub, machine, task, {
      session: mintSessionId(machine.id),
      prompts,
      mode,
      timeout,
      signal: AbortSignal.any([interrupted, closed]),
      onOutput: json ? undefined : outputWriter(),
    });
    prompts.close();
    if (closed.aborted) {
      if (result.status === "unknown" && result.error) showFailure(result.error);
      return;
    }
    if (json) printResults([result], { json });
    else if (result.error) showFailure(result.error);
    else if (result.truncated) remark(interrupted.aborted ? LEFT_UNREAD : PAST_LIMIT, "yellow");
    if (result.note && !json) remark(result.note, "yellow");
    process.exitCode = result.truncated && !json ? OWN_FAILURE : (result.exit_code ?? OWN_FAILURE);
  }).catch(reportOwnFailure);
}

/** Writes the command's output: to a pipe as it is, and to a terminal without control sequences. */
function outputWriter(): RunOptions["onOutput"] {
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  return (stream, bytes) =>
    process[stream].write(
      process[stream].isTTY ? plainText(decoders[stream].decode(bytes, { stream: true })) : bytes,
    );
}
