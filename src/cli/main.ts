import { CommanderError } from "commander";
import { buildProgram } from "./program.ts";

const USAGE = 2;

// A reader such as `head` may leave before the output ends. That is no news, but the work is not done either.
process.stdout.on("error", () => process.exit(1));

// Node exits with 0 once it has nothing left to wait for, even if a promise has not settled.
const abandoned = () => fail(new Error("The command stopped before its work was done."));
process.once("beforeExit", abandoned);

buildProgram()
  .hook("preAction", async () => (await import("../platform/network/outbound.ts")).routeOutbound())
  .parseAsync()
  .finally(() => process.off("beforeExit", abandoned))
  .catch(fail);

async function fail(error: unknown): Promise<void> {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE;
    return;
  }
  (await import("./output/failure.ts")).printFailure(error);
  // A server that failed half-way through its start may still hold sockets.
  process.stderr.write("", () => process.exit(1));
}
