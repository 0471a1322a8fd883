import { execFile, type IOType } from "node:child_process";
import { constants, mkdirSync, openSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { randomId } from "../../base/ids.ts";
import { SYSTEM_PATH } from "./environment.ts";

/**
 * Descriptors, by owner, that every child would inherit: node-pty opens them without close-on-exec.
 * One that is a terminal's keyboard would let a sandboxed command type into a shell that nothing confines.
 */
export const inheritable = new Map<object, number>();

let devNull: number | undefined;

/** A child's `stdio`, with /dev/null in the place of each inheritable descriptor. Node has no way to close them. */
export function safeStdio(stdio: (IOType | number)[]): (IOType | number)[] {
  const all = [...stdio];
  for (const descriptor of inheritable.values()) {
    devNull ??= openSync("/dev/null", "r");
    while (all.length < descriptor) all.push("ignore");
    if (descriptor >= stdio.length) all[descriptor] = devNull;
  }
  return all;
}

/** Making a named pipe takes a process, so they are made in batches. */
const BATCH = 24;

interface Pipe {
  reading: number;
  writing: number;
}

const spare: Pipe[] = [];
let making: Promise<void> | undefined;

/** Gives a real pipe. Node's own are sockets, on which `> /dev/stderr` fails. `scratch` is a private folder. */
export async function openPipe(scratch: string): Promise<Pipe> {
  for (;;) {
    const pipe = spare.pop();
    if (pipe) return pipe;
    making ??= makeBatch(scratch).finally(() => {
      making = undefined;
    });
    await making;
  }
}

async function makeBatch(scratch: string): Promise<void> {
  const paths = Array.from({ length: BATCH }, () => join(scratch, `${randomId()}.pipe`));
  mkdirSync(scratch, { recursive: true, mode: 0o700 });
  try {
    await promisify(execFile)("mkfifo", paths, { env: { PATH: SYSTEM_PATH.join(delimiter) } });
    for (const path of paths) {
      const reading = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      spare.push({ reading, writing: openSync(path, constants.O_WRONLY) });
    }
  } finally {
    for (const path of paths) rmSync(path, { force: true });
  }
}
