import { totalmem } from "node:os";
import type { Exit, SandboxIncident } from "../processes/shell.ts";

// What the keeper and a supervisor's process say to each other: a line of JSON each way, on its stdin and stdout.

const MIB = 1024 * 1024;

/** A read-only command that passes one of these is stopped, so that looking can't hurt the server. */
export const CAPS = {
  memoryBytes: Math.min(1024 * MIB, Math.floor(totalmem() / 4 / MIB) * MIB),
  processes: 500,
  temporaryBytes: 512 * MIB,
  temporaryEntries: 2_000,
};

/** The supervisor passes a command's stdout and stderr on through these descriptors. */
export const OUTPUT_DESCRIPTORS = [3, 4] as const;

/** Private temporary folders start with this, and are closed to each other's commands. */
export const TEMPORARY_PREFIX = "farhand-sandbox-";

/** What a command may do with the files outside its temporary folder. Every path is real. */
export interface Guard {
  mayList(path: string): boolean;
  mayRead(path: string): boolean;
  mayWrite(path: string): boolean;
  /** Whether a link or another folder may take this name, and so decide what the paths under it lead to. */
  mayReplace(path: string): boolean;
}

/** One command to run. `Rules` is whatever its guard is made from. */
export interface CommandSpec<Rules = unknown> {
  args: string[];
  directory: string;
  environment: NodeJS.ProcessEnv;
  /** stderr is kept apart from stdout. */
  apart: boolean;
  /** A path that opens the pipe which it reads. Absent: it has no input. */
  input?: string;
  /** It may use the network, runs at the usual priority, has no caps, and may leave processes running. */
  working: boolean;
  rules: Rules;
}

export type SupervisorReport =
  | SandboxIncident
  /** The supervisor can take a command now. */
  | { type: "ready" }
  | { type: "started"; pid: number }
  /** The leaders of the sessions that the command's processes are in now. */
  | { type: "sessions"; leaders: number[] }
  /** The shell has ended, after this many bytes on each output. `over`: so has everything that it started. */
  | { type: "exited"; exit: Exit; sent: number[]; over: boolean }
  | { type: "over"; sent: number[] };
