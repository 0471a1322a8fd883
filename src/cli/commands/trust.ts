import type { Command } from "commander";
import { absolutePath, farhandPaths } from "../../config/paths.ts";
import { setTrust, trustedDirectories } from "../../config/trust.ts";
import { realDirectory, realPath } from "../../platform/files.ts";
import { isUnder } from "../../policy/paths.ts";
import { print, remark } from "../process/output.ts";

export function trustCommand(command: Command): void {
  command
    .argument("[dir]")
    .description("Let remote callers work in a directory and its subfolders")
    .option("--remove", "withdraw the trust")
    .action((dir, options) => trust(dir ?? ".", options));
}

function trust(given: string, { remove }: { remove?: boolean }): void {
  const paths = farhandPaths();
  const directory = (remove ? realPath : realDirectory)(absolutePath(given));
  setTrust(paths, directory, !remove);
  const above = trustedDirectories(paths).find((other) => isUnder(directory, other));
  if (!remove) print(`Trusted ${directory} and its subfolders.`);
  else if (above) remark(`${directory} is still trusted, because ${above} is.`, "yellow");
  else print(`${directory} is not trusted.`);
}
