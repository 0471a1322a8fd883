import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync } from "node:fs";
import { Socket } from "node:net";
import { setImmediate as nextPass } from "node:timers/promises";
import { masked } from "./descriptors.ts";
import { confinedEnvironment } from "./environment.ts";
import { openPipe } from "./pipes.ts";

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface Shell {
  /** It leads a session of its own, with no terminal, so a password prompt fails rather than waits. */
  pid: number;
  /** stdout and stderr, in the order written. It stays open while anything that the shell started holds it. */
  output: Socket;
  /** Present if stderr is kept apart. */
  errors?: Socket;
  /** Resolves once the shell has exited and all that it wrote has been read. */
  exited: Promise<Exit>;
}

export interface ShellOptions {
  directory: string;
  environment: NodeJS.ProcessEnv;
  /** A private folder, where a pipe is made and removed again. */
  scratch: string;
  apart?: boolean;
  /** The command that confines the shell, and what it reads from descriptor 3. Absent: nothing does. */
  sandbox?: { command: string[]; filter: Uint8Array };
}

export async function startShell(command: string, options: ShellOptions): Promise<Shell> {
  mkdirSync(options.scratch, { recursive: true, mode: 0o700 });
  const first = await openPipe(options.scratch);
  const second = options.apart ? await openPipe(options.scratch) : undefined;
  const reader = (fd: number) => new Socket({ fd, readable: true, writable: false });
  const [output, errors] = [reader(first.reading), second && reader(second.reading)];
  try {
    const { directory, environment, sandbox } = options;
    const shell = existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh";
    const [program = shell, ...args] = [...(sandbox?.command ?? []), shell, "-c", command];
    const child = spawn(program, args, {
      cwd: directory,
      env: { ...(sandbox ? confinedEnvironment(environment) : environment), PWD: directory },
      detached: true,
      stdio: masked(["ignore", first.writing, (second ?? first).writing, sandbox ? "pipe" : "ignore"]),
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
    return { pid: child.pid, output, errors, exited };
  } catch (error) {
    output.destroy();
    errors?.destroy();
    throw error;
  } finally {
    closeSync(first.writing);
    if (second) closeSync(second.writing);
  }
}
