import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, existsSync, mkdirSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { promisify } from "node:util";
import { randomId } from "../../protocol/ids.ts";

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Shell {
  /** It leads a session of its own, with no terminal, so a password prompt fails rather than waits. */
  pid: number;
  /** stdout and stderr, in the order written. It stays open while anything that the shell started holds it. */
  output: Socket;
  /** Resolves once the shell has exited and all that it wrote has been read. */
  exited: Promise<Exit>;
}

export interface ShellOptions {
  directory: string;
  environment: NodeJS.ProcessEnv;
  /** A private folder, where a pipe is made and removed again. */
  scratch: string;
}

export async function startShell(command: string, options: ShellOptions): Promise<Shell> {
  const { reading, writing } = await openPipe(options);
  const output = new Socket({ fd: reading, readable: true, writable: false });
  try {
    const child = spawn(existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh", ["-c", command], {
      cwd: options.directory,
      env: { ...options.environment, PWD: options.directory },
      detached: true,
      stdio: ["ignore", writing, writing],
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    const exited = once(child, "exit").then(async ([code, signal]) => {
      // What is left in the pipe is read in the next whole pass of the event loop.
      await nextPass();
      await nextPass();
      return { code, signal };
    });
    return { pid: child.pid, output, exited };
  } catch (error) {
    output.destroy();
    throw error;
  } finally {
    closeSync(writing);
  }
}

/** Node's own pipes are sockets, on which a script's `> /dev/stderr` fails. */
async function openPipe({ scratch, environment }: ShellOptions) {
  mkdirSync(scratch, { recursive: true, mode: 0o700 });
  const path = join(scratch, `${randomId()}.pipe`);
  await promisify(execFile)("mkfifo", [path], { env: environment });
  try {
    const reading = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return { reading, writing: openSync(path, constants.O_WRONLY) };
  } finally {
    rmSync(path);
  }
}
