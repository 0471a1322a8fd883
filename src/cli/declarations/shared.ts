import { type Command, Option } from "commander";

export function signedIn(command: Command): Command {
  return command
    .addOption(new Option("--key <key>", "an API key, in place of the saved login").env("FARHAND_API_KEY"))
    .option("--json", "print JSON");
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  farhand ${line}`).join("\n")}`;
}
