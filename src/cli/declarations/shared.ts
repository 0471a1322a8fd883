import { type Command, Option } from "commander";

export const DEFAULT_PORT = 7433;

export function signedIn(command: Command): Command {
  return command.addOption(keyOption()).option("--json", "print JSON");
}

export function attachOption(): Option {
  return new Option("--attach <file>", "send a file of this computer's with it; repeat for more").argParser(
    (file, earlier: string[] = []) => [...earlier, file],
  );
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  farhand ${line}`).join("\n")}`;
}

export function keyOption(): Option {
  return new Option("--key <key>", "an API key, in place of the saved login").env("FARHAND_API_KEY");
}
