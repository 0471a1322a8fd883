import { chmodSync, lstatSync, readdirSync, readSync, rmdirSync, unlinkSync, writeSync } from "node:fs";
import { call } from "./kernel.ts";
import { Launcher } from "./launcher.ts";
import type { Guard, Order, Report } from "./messages.ts";
import { wakeInStep } from "./request.ts";
import { Supervisor } from "./supervisor.ts";

const PR_SET_CHILD_SUBREAPER = 36;

/**
 * The life of a supervisor's process: it runs the daemon's orders one at a time, until its input closes.
 * Its arguments are its temporary folder and the folders that programs may be run from. It blocks freely, since
 * one command is all that waits on it.
 */
export async function superviseCommands<Rules>(guardFor: (rules: Rules) => Guard): Promise<void> {
  const [temporary = "", ...programFolders] = process.argv.slice(2);
  const report = (said: Report) => void writeSync(1, `${JSON.stringify(said)}\n`);
  let supervisor: Supervisor | undefined;
  // Most failed calls are a program looking for a file, and none needs a trace.
  Error.stackTraceLimit = 0;
  try {
    call("prctl", PR_SET_CHILD_SUBREAPER, 1);
    const launcher = await Launcher.confine([temporary, ...programFolders]);
    wakeInStep(launcher.listener);
    for (;;) {
      report({ type: "ready" });
      const line = readLine();
      if (!line) break;
      const order: Order<Rules> = JSON.parse(line);
      supervisor = new Supervisor(launcher, order, guardFor(order.rules), {
        temporary,
        programFolders,
        report,
      });
      await supervisor.run();
      empty(temporary);
    }
  } catch (error) {
    supervisor?.abandon();
    process.exitCode = 1;
    console.error(error instanceof Error ? error.message : error);
  } finally {
    empty(temporary);
    rmdirSync(temporary);
  }
}

function readLine(): string {
  const pieces: Buffer[] = [];
  for (;;) {
    const piece = Buffer.allocUnsafe(65_536);
    const length = readSync(0, piece);
    if (length === 0) return "";
    pieces.push(piece.subarray(0, length));
    if (piece[length - 1] === 0x0a) return Buffer.concat(pieces).toString();
  }
}

/** A command may have left folders that can't be entered, and names that aren't UTF-8. */
function empty(folder: string | Buffer): void {
  chmodSync(folder, 0o700);
  for (const name of readdirSync(folder, "buffer")) {
    const path = Buffer.concat([Buffer.from(folder), Buffer.from("/"), name]);
    if (lstatSync(path).isDirectory()) {
      empty(path);
      rmdirSync(path);
    } else unlinkSync(path);
  }
}
