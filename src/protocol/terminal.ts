import * as z from "zod";
import { CommandId, MachineId, SessionId } from "../base/ids.ts";
import { type MachineMethod, SHELL_USER } from "./access.ts";

export const TERMINAL = {
  maxCols: 500,
  maxRows: 200,
  scrollback: 5_000,
  /** Characters in one `terminal.write`. */
  inputLength: 16_384,
  /** How many finished commands `terminal.command` reaches back. */
  commands: 20,
  waitSeconds: 10,
} as const;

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

const FinishedCommand = z.object({ command: z.string(), output: z.string(), exit_code: z.int() });
export type FinishedCommand = z.infer<typeof FinishedCommand>;

const TerminalOutput = z.object({
  /** Whole characters and whole control sequences, for a screen of this size. */
  text: z.string(),
  size: TerminalSize,
  /** Present: `text` draws everything afresh. `partial`: output is pouring in, so the scrollback was left out. */
  snapshot: z.object({ marks: z.array(Mark), partial: z.boolean() }).optional(),
  /** The `offset` of the next read. */
  next: z.int(),
  directory: z.string(),
  /** How many commands have ended. */
  finished: z.int(),
  /** Present: the shell has exited, and this is the last of its output. */
  exit_code: z.int().optional(),
});
export type TerminalOutput = z.infer<typeof TerminalOutput>;

/** Absent `session`: the direct chat. A daemon that runs only for a shared chat takes no call without it. */
const OfChat = z.object({ machine: MachineId, session: SessionId.optional() });
const OfTerminal = OfChat.extend({ terminal: CommandId });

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
  /** Answers when there is news, or after `wait` seconds. With no `offset`, or one too old, it gives a snapshot. */
  "terminal.read": {
    access: SHELL_USER,
    urgent: true,
    params: OfTerminal.extend({
      offset: z.int().nonnegative().optional(),
      wait: z.number().min(0).max(TERMINAL.waitSeconds).optional(),
    }),
    result: TerminalOutput,
  },
  /**
   * Types, once for each rising `seq` of a client, and gives the shell that client's size.
   * With no keys it only resizes, and only for the client that typed last.
   */
  "terminal.write": {
    access: SHELL_USER,
    urgent: true,
    params: OfTerminal.extend({
      /** The `id` that the client gave to `terminal.open`. */
      window: CommandId,
      seq: z.int().positive(),
      keys: z.string().max(TERMINAL.inputLength),
      size: TerminalSize,
    }),
    result: z.object({}),
  },
  /** The first command to end is number 1. Null: it is no longer kept. */
  "terminal.command": {
    access: SHELL_USER,
    params: OfTerminal.extend({ number: z.int().positive() }),
    result: FinishedCommand.nullable(),
  },
  /** Ends the shell and all that it started. */
  "terminal.close": { access: SHELL_USER, params: OfTerminal, result: z.object({}) },
} as const satisfies Record<string, MachineMethod>;

export function sameSize(one: TerminalSize, other: TerminalSize): boolean {
  return one.cols === other.cols && one.rows === other.rows;
}
