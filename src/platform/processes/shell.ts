import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, existsSync, mkdirSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { delimiter, join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { promisify } from "node:util";
import { randomId } from "../../protocol/ids.ts";
import { SYSTEM_PATH } from "./environment.ts";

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
  /** The command that confines the shell, and what it reads from descriptor 3. Absent: nothing does. */
  sandbox?: { command: string[]; filter: Uint8Array };
}

export async function startShell(command: string, options: ShellOptions): Promise<Shell> {
  const { reading, writing } = await openPipe(options);
  const output = new Socket({ fd: reading, readable: true, writable: false });
  try {
    const { directory, environment, sandbox } = options;
    const shell = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
    const [program = shell, ...args] = [...(sandbox?.command ?? []), shell, "-c", command];
    const child = spawn(program, args, {
      cwd: directory,
      env: { ...environment, PWD: directory },
      detached: true,
      stdio: ["ignore", writing, writing, sandbox ? "pipe" : "ignore"],
    });
    if (child.pid === undefined) throw (await once(child, "error"))[0];
    const filter = child.stdio[3];
    // If the sandbox fails before it has read this, its own message is in the output.
    if (sandbox && filter instanceof Socket)
      filter
        .on("error", () => undefined)
        .end(sandbox.filter)
        .unref();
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
async function openPipe({ scratch }: ShellOptions) {
  mkdirSync(scratch, { recursive: true, mode: 0o700 });
  const path = join(scratch, `${randomId()}.pipe`);
  await promisify(execFile)("mkfifo", [path], { env: { PATH: SYSTEM_PATH.join(delimiter) } });
  try {
    const reading = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return { reading, writing: openSync(path, constants.O_WRONLY) };
  } finally {
    rmSync(path);
  }
}
