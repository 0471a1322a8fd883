import type { Command } from "commander";
import { FarhandError } from "../../../base/errors.ts";
import { farhandPaths } from "../../../config/paths.ts";
import { readSecret } from "../../process/input.ts";
import { print } from "../../process/output.ts";

export function passwordCommand(password: Command): void {
  password.description("Guard this machine with a password");
  password.command("set").description("Set or change it").action(set);
  password.command("clear").description("Remove it").action(clear);
}

async function set(): Promise<void> {
  const password = process.env.FARHAND_MACHINE_PASSWORD || (await askTwice());
  if (password.length > 1_000) throw new FarhandError("too_large", "A password can have 1,000 characters.");
  const { setPassword } = await import("../../../daemon/auth/password.ts");
  await setPassword(farhandPaths(), password);
  print("Every remote call to this machine now needs its password.");
}

async function clear(): Promise<void> {
  const { clearPassword } = await import("../../../daemon/auth/password.ts");
  clearPassword(farhandPaths());
  print("This machine has no password.");
}

async function askTwice(): Promise<string> {
  if (!process.stdin.isTTY)
    throw new FarhandError("invalid", "With no terminal, give the password in FARHAND_MACHINE_PASSWORD.");
  const password = await readSecret("New machine password: ");
  if (!password)
    throw new FarhandError(
      "invalid",
      'The password is empty. To have none, run "farhand connect password clear".',
    );
  if (password !== (await readSecret("Once more: ")))
    throw new FarhandError("invalid", "The two differ, so nothing was changed.");
  return password;
}
