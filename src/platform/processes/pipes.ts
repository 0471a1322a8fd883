import { execFile } from "node:child_process";
import { constants, mkdirSync, openSync, rmSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { randomId } from "../../base/ids.ts";
import { SYSTEM_PATH } from "./environment.ts";

/** Making one takes a process, so they are made in batches. */
const BATCH = 24;

interface Pipe {
  reading: number;
  writing: number;
}

const spare: Pipe[] = [];
let making: Promise<void> | undefined;

/** Node's own pipes are sockets, on which a script's `> /dev/stderr` fails. `scratch` is a private folder. */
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
