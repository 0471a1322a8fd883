import type { Writable } from "node:stream";
import type { Exit } from "../platform/processes/shell.ts";
import type { TerminalSize } from "../protocol/terminal.ts";

/** A command, a program on a terminal or a connection, once it has started. */
export interface Running {
  pid?: number;
  /** Absent: it takes no input. */
  input?: Writable;
  /** While its output is not read, it is made to wait. */
  setReading(reading: boolean): void;
  resize?(size: TerminalSize): void;
  /** Resolves once all that it printed so far has been passed on. Rejects if a connection broke. */
  exited: Promise<Exit>;
  /** After `exited`: whether something that a command left behind still holds its output. */
  mayPrint?(): boolean;
  /** After `exited`: whether anything of it still runs. */
  lingers(): boolean;
  end(): Promise<void>;
  /** Gives up what was held for it. */
  close(): void;
}
