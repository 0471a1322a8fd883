#!/usr/bin/env node
import { CommanderError } from "commander";
import { buildProgram } from "./program.ts";

const USAGE = 2;

// A reader such as `head` may leave before the output ends. That is no news, but the work is not done either.
process.stdout.on("error", () => process.exit(1));

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : USAGE;
  } else {
    const { printFailure } = await import("./output/failure.ts");
    printFailure(error);
    // A server that failed half-way through its start may still hold sockets.
    process.stderr.write("", () => process.exit(1));
  }
}
