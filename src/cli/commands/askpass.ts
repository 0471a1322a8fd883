import type { Command } from "commander";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { isTransient, PATIENCE_MS } from "../../client/connection.ts";
import { farhandPaths } from "../../config/paths.ts";
import { CALL_VARIABLE } from "../../platform/processes/sudo.ts";
import type { Params } from "../../protocol/methods.ts";
import { openRunningDaemon } from "../connections/daemon.ts";

const RETRY_MS = 250;

/** What a command's sudo runs, as SUDO_ASKPASS. sudo reads the password from its stdout. */
export function askpassCommand(command: Command): void {
  command.arguments("<socket> <prompt>").action(async (socket: string, prompt: string) => {
    const [session, call] = process.env[CALL_VARIABLE]?.split(" ") ?? [];
    if (!session || !call)
      throw new FarhandError("invalid", `sudo can't ask for a password, since ${CALL_VARIABLE} was unset.`);
    process.stdout.write(`${await askDaemon(socket, { session, call, prompt, pid: process.pid })}\n`);
  });
}

/** Asks again if the daemon restarts meanwhile. */
async function askDaemon(socket: string, request: Params<"sudo.ask">): Promise<string> {
  for (let lastSeen = performance.now(); performance.now() - lastSeen < PATIENCE_MS; await pause(RETRY_MS)) {
    try {
      const daemon = await openRunningDaemon({ ...farhandPaths(), socket });
      const { password } = await daemon.call("sudo.ask", request).finally(() => {
        daemon.close();
        lastSeen = performance.now();
      });
      return password;
    } catch (error) {
      if (!isTransient(error)) throw error;
    }
  }
  throw new FarhandError(
    "offline",
    "sudo needs a password, and Farhand's daemon is not running to ask for it.",
  );
}
