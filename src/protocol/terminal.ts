import * as z from "zod";
import { CommandId, MachineId, SessionId } from "../base/ids.ts";
import { type MachineMethod, SHELL_USER } from "./access.ts";
import { StreamOffer } from "./stream-frames.ts";

export const TERMINAL = {
  maxCols: 500,
  maxRows: 200,
  scrollback: 5_000,
  /** Small, so that a client which can't keep up with a flood gets snapshots in place of a backlog. */
  windowBytes: 64 * 1024,
  /** How many finished commands `terminal.command` reaches back. */
  commands: 20,
  /** How much of a running command each record names. */
  runningLength: 100,
} as const;

/** `screen` is a lane of `TerminalOutput` records. */
export const TERMINAL_LANES = { screen: 0, keys: 1 } as const;

const TerminalSize = z.object({
  cols: z.int().min(2).max(TERMINAL.maxCols),
  rows: z.int().min(1).max(TERMINAL.maxRows),
});
export type TerminalSize = z.infer<typeof TerminalSize>;

/** A prompt, by its row from the top of the scrollback. */
const Mark = z.object({
  row: z.int().nonnegative(),
  /** A command was started from it. */
  ran: z.boolean(),
  /** Absent: no command has ended there. */
  exit_code: z.int().optional(),
});
export type Mark = z.infer<typeof Mark>;

/** Absent `exit_code`: it is still running. */
const ShellCommand = z.object({ command: z.string(), output: z.string(), exit_code: z.int().optional() });
export type ShellCommand = z.infer<typeof ShellCommand>;

export const TerminalOutput = z.object({
  /** Whole characters and whole control sequences, for a screen of this size. */
  text: z.string(),
  size: TerminalSize,
  /** Present: `text` draws everything afresh. `partial`: output is pouring in, so the scrollback was left out. */
  snapshot: z.object({ marks: z.array(Mark), partial: z.boolean() }).optional(),
  /** As `after` of `terminal.attach`, it asks for what follows this record. */
  position: z.string(),
  directory: z.string(),
  /** How many commands have ended. */
  finished: z.int(),
  /** The start of the command after those. Absent: none is running. */
  running: z.string().optional(),
  /** Present: the shell has exited, and this is the last of its output. */
  exit_code: z.int().optional(),
});
export type TerminalOutput = z.infer<typeof TerminalOutput>;

/** Absent `session`: the direct chat. A daemon that runs only for a shared chat takes no call without it. */
const OfChat = z.object({ machine: MachineId, session: SessionId.optional() });
const OfTerminal = OfChat.extend({ terminal: CommandId });
/** `client` is the `id` that was given to `terminal.open`. The shell has the size of the client that typed last. */
const OfClient = OfTerminal.extend({ client: CommandId, size: TerminalSize });

export const TERMINAL_METHODS = {
  /** Finds the caller's shell for this chat, or starts one of this size in the chat's directory. */
  "terminal.open": {
    access: { ...SHELL_USER, audit: "always" },
    params: OfChat.extend({
      /** Names the client from here on. */
      id: CommandId,
      /** Present: a shell of this name, and not the chat's own. */
      name: z.string().min(1).max(64).optional(),
      size: TerminalSize,
    }),
    result: z.object({ terminal: z.string(), started: z.boolean() }),
  },
  /** Carries the screen and the client's keys on `TERMINAL_LANES`. With no `after`, or one too old, it starts with a snapshot. */
  "terminal.attach": {
    access: SHELL_USER,
    urgent: true,
    params: OfClient.extend({ stream: StreamOffer, after: z.string().max(100).optional() }),
    result: z.object({}),
  },
  "terminal.resize": { access: SHELL_USER, urgent: true, params: OfClient, result: z.object({}) },
  /** The first command to end is number 1. Null: it is no longer kept. */
  "terminal.command": {
    access: SHELL_USER,
    params: OfTerminal.extend({ number: z.int().positive() }),
    result: ShellCommand.nullable(),
  },
  /** Ends the shell and all that it started. */
  "terminal.close": { access: SHELL_USER, params: OfTerminal, result: z.object({}) },
} as const satisfies Record<string, MachineMethod>;

export function sameSize(one: TerminalSize, other: TerminalSize): boolean {
  return one.cols === other.cols && one.rows === other.rows;
}
