import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync } from "node:fs";
import { Socket } from "node:net";
import { setImmediate as nextPass } from "node:timers/promises";
import type { Refusal } from "../../protocol/policy.ts";
import { openPipe } from "./descriptors.ts";
import { SYSTEM_PATH } from "./environment.ts";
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
  /** While its output is not read, a command that prints is made to wait. */
  setReading(reading: boolean): void;
  /** Resolves once the shell has exited and all that it wrote has been read. */
  exited: Promise<Exit>;
  /** Whether anything that it started may still print. */
  mayPrint(): boolean;
  tree: Pick<ProcessTree, "living" | "end">;
  /** True if it is certain, with no look at every process, that nothing of the command is left. */
  isOver(): boolean;
  /** Closes its output, so that its next write fails. Absent: it is confined, so a signal reaches all of it. */
  hangUp?(): void;
  /** Stops caring for it, once its tree is gone. */
  close(): void;
}

/** Hears of what a command does. */
export interface ShellListener {
  /** Output 0 is stdout, and has stderr too, in the order written, unless that is kept apart as output 1. */
  onOutput(output: number, bytes: Buffer): void;
  onIncident(incident: SandboxIncident): void;
}

export interface ShellOptions {
  directory: string;
  environment: NodeJS.ProcessEnv;
  /** stderr is kept apart from stdout. */
  apart: boolean;
  /** The descriptor that the command reads. Absent: it has no input. */
  input?: number;
}

export function shellArguments(command: string): [string, ...string[]] {
  return [existsSync("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", command];
}

/** Starts a command with the account's full rights. */
export async function startShell(
  command: string,
  options: ShellOptions,
  listener: ShellListener,
): Promise<Shell> {
  const first = openPipe();
  const pipes = options.apart ? [first, openPipe()] : [first];
  const outputs = pipes.map(({ reading }, output) =>
    new Socket({ fd: reading, readable: true, writable: false })
      .on("data", (bytes) => listener.onOutput(output, bytes))
      .on("error", (error) => listener.onOutput(output, Buffer.from(`\n[${error.message}]\n`))),
  );
  try {
    const [program, ...args] = shellArguments(command);
    const child = spawn(program, args, {
      cwd: options.directory,
      env: options.environment,
      detached: true,
      stdio: [options.input ?? "ignore", first.writing, (pipes[1] ?? first).writing],
    });
    const { pid } = child;
    if (pid === undefined) throw (await once(child, "error"))[0];
    let draining = false;
    const setReading = (reading: boolean) => {
      for (const output of outputs) reading || draining ? output.resume() : output.pause();
    };
    const exited = once(child, "exit").then(async ([code, signal]) => {
      // What is left in the pipes is read in the next whole pass of the event loop.
      draining = true;
      setReading(true);
      await nextPass();
      await nextPass();
      draining = false;
      return { code, signal };
    });
    const mayPrint = () => !outputs.every(({ readableEnded, destroyed }) => readableEnded || destroyed);
    const isOver = () => !mayPrint() && !signal(-pid, 0);
    const close = () => outputs.forEach(leaveToDrain);
    const hangUp = () => {
      for (const output of outputs) output.destroy();
    };
    return { pid, setReading, exited, mayPrint, tree: new ProcessTree([pid]), isOver, hangUp, close };
  } catch (error) {
    for (const output of outputs) output.destroy();
    throw error;
  } finally {
    for (const { writing } of pipes) closeSync(writing);
  }
}

/** A service that has detached itself may still hold the pipe, and would die at its next write if nobody read it. */
function leaveToDrain(output: Socket): void {
  if (output.destroyed) return;
  const env = { PATH: SYSTEM_PATH.join(":") };
  spawn("cat", { cwd: "/", env, detached: true, stdio: [output, "ignore", "ignore"] })
    .on("error", () => output.resume())
    .on("spawn", () => output.destroy())
    .unref();
}
