import { mintSessionId } from "../../base/ids.ts";
import { type RunOptions, runOnMachine } from "../../fleet/run-on-machine.ts";
import { findMachine, namesSeveral } from "../../fleet/targets.ts";
import { plainText } from "../../present/text.ts";
import { Desk } from "../desk.ts";
import { printResults } from "../fleet/report.ts";
import { type FleetOptions, retryRun, startRun } from "../fleet/run.ts";
import { type WindowOptions, withHub } from "../hub-access.ts";
import { failingAsJson, printFailure, showFailure } from "../output/failure.ts";
import { remark } from "../output/terminal.ts";
import { interruption } from "../turn-window.ts";

/** As ssh does, so that it can be told from the command's own codes. */
const OWN_FAILURE = 255;

export async function exec(list: string, words: string[], options: FleetOptions): Promise<void> {
  const task = { command: words.join(" "), typed: true };
  const { json, mode, timeout, canary, batch, check } = options;
  if (namesSeveral(list) || (canary ?? batch ?? check) !== undefined) {
    return failingAsJson(json, () => startRun(list, task, options));
  }
  await failingAsJson(json, () =>
    withHub(options, async (hub) => {
      const machine = await findMachine(hub, list, remark);
      const prompts = new Desk({ hub: async () => hub });
      const terms = { session: mintSessionId(machine.id), prompts, mode, timeout, signal: interruption() };
      const result = await runOnMachine(hub, machine, task, {
        ...terms,
        onOutput: json ? undefined : passOn(),
      });
      prompts.close();
      if (json) printResults([result], { json });
      else if (result.error) showFailure(result.error);
      else if (result.truncated) remark("The output passed 256 MB, and the rest was not kept.", "yellow");
      if (result.note && !json) remark(result.note, "yellow");
      process.exitCode = result.truncated && !json ? OWN_FAILURE : (result.exit_code ?? OWN_FAILURE);
    }),
  ).catch((error) => {
    printFailure(error);
    process.exitCode = OWN_FAILURE;
  });
}

export function retry(run: string | undefined, options: WindowOptions & { again?: boolean }): Promise<void> {
  return failingAsJson(options.json, () => retryRun(run, options));
}

/** A pipe gets the bytes as they are. A terminal gets text that can't steer it. */
function passOn(): RunOptions["onOutput"] {
  const decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  return (stream, bytes) =>
    process[stream].write(
      process[stream].isTTY ? plainText(decoders[stream].decode(bytes, { stream: true })) : bytes,
    );
}
