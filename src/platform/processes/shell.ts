import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { setImmediate as nextPass } from "node:timers/promises";
import type { Refusal } from "../../protocol/policy.ts";
import { openPipe, safeStdio } from "./stdio.ts";
import { ProcessTree, signal } from "./tree.ts";

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** Something that the sandbox did to a command, so that its result may differ from an unconfined run's. */
export type SandboxIncident =
  /** A call failed, and the command went on. */
  | { type: "unopened"; path: string }
  | { type: "refused"; refusal: Refusal }
  /** The command was killed. Only a cap does that to one that has `changed` something. */
  | { type: "stopped"; refusal: Refusal; changed: boolean }
  /** The command was killed because its supervisor had ended. */
  | { type: "lost"; why: string };

/** A running command, in the sandbox or outside it. */
export interface Shell {
  /** It leads a session of its own, with no terminal, so a password prompt fails rather than waits. */
  pid: number;
  /** stdout and stderr, in the order written. It stays open while anything that the shell started holds it. */
  output: Readable;
  /** Present if stderr is kept apart. */
  errors?: Readable;
  /** Resolves once the shell has exited and all that it wrote has been read. */
  exited: Promise<Exit>;
  tree: Pick<ProcessTree, "living" | "end">;
  /** True if it is certain, with no look at every process, that nothing of the command is left. */
  isOver(): boolean;
  /** What a sandbox has refused it so far. */
  incidents: readonly SandboxIncident[];
}

export interface ShellOptions {
  directory: string;
  environment: NodeJS.ProcessEnv;
  /** A private folder, where a pipe is made and removed again. */
  scratch: string;
  /** stderr is kept apart from stdout. */
  apart: boolean;
}

export function shellArguments(command: string): [string, ...string[]] {
  return [existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", command];
}

/** Starts a command with the account's full rights. */
export async function startShell(command: string, options: ShellOptions): Promise<Shell> {
  const first = await openPipe(options.scratch);
  const second = options.apart ? await openPipe(options.scratch) : undefined;
  const reader = (fd: number) => new Socket({ fd, readable: true, writable: false });
  const [output, errors] = [reader(first.reading), second && reader(second.reading)];
  try {
    const [program, ...args] = shellArguments(command);
    const child = spawn(program, args, {
      cwd: options.directory,
      env: options.environment,
      detached: true,
      stdio: safeStdio(["ignore", first.writing, (second ?? first).writing]),
    });
    const { pid } = child;
    if (pid === undefined) throw (await once(child, "error"))[0];
    // A service that has detached itself may hold the pipe for good. It is drained, but keeps no process alive.
    output.unref();
    errors?.unref();
    const exited = once(child, "exit").then(async ([code, signal]) => {
      // What is left in the pipe is read in the next whole pass of the event loop.
      await nextPass();
      await nextPass();
      return { code, signal };
    });
    const isOver = () => output.readableEnded && !signal(-pid, 0);
    return { pid, output, errors, exited, tree: new ProcessTree([pid]), isOver, incidents: [] };
  } catch (error) {
    output.destroy();
    errors?.destroy();
    throw error;
  } finally {
    closeSync(first.writing);
    if (second) closeSync(second.writing);
  }
}
