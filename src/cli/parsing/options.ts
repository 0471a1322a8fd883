import { type Command, Option } from "commander";
import { MODES } from "../../protocol/policy.ts";
import { printFailuresAsJson } from "../process/output.ts";
import { oneOf } from "./values.ts";

/** Adds `--key` and `--json`. */
export function withClientOptions(command: Command): Command {
  return withJsonOption(command.addOption(keyOption()));
}

/** Adds a `--json` that covers the command's failure too. */
export function withJsonOption(command: Command): Command {
  return command.option("--json", "print JSON").on("option:json", printFailuresAsJson);
}

export function attachOption(): Option {
  return new Option("--attach <file>", "send a file of this computer's with it; repeat for more").argParser(
    (file, earlier: string[] = []) => [...earlier, file],
  );
}

export function keyOption(description = "an API key, in place of the saved login"): Option {
  return new Option("--key <key>", description).env("FARHAND_API_KEY");
}

export function modeOption(description = MODES.join(", ")): Option {
  return new Option("--mode <mode>", description).argParser(oneOf(MODES));
}
