import { FarhandError } from "../../base/errors.ts";
import { farhandPaths } from "../../config/paths.ts";
import { clearPassword, setPassword } from "../../daemon/password.ts";
import { print } from "../output/terminal.ts";
import { readSecret } from "../read-line.ts";

export async function set(): Promise<void> {
  const password = process.env.FARHAND_MACHINE_PASSWORD || (await askTwice());
  if (password.length > 1_000) throw new FarhandError("too_large", "A password can have 1,000 characters.");
  await setPassword(farhandPaths(), password);
  print("Every remote call to this machine now needs its password.");
}

export function clear(): void {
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
