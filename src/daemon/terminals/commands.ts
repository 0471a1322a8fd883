import { unescape as decode } from "node:querystring";
import type { IMarker, Terminal } from "@xterm/headless";
import { CommandMarks } from "../../client/terminal-marks.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type FinishedCommand, TERMINAL } from "../../protocol/terminal.ts";

const COMMAND_LENGTH = 4_000;
const CUT = "[earlier output was left out]\n";

interface Spot {
  marker?: IMarker;
  column: number;
}

/** The latest commands with their output, read off the screen as each one ends. */
export class Commands {
  readonly marks: CommandMarks;
  private readonly kept = new Map<number, FinishedCommand>();
  private command = "";
  /** Where the typing, and then the output, began. */
  private from: Spot = { column: 0 };
  finished = 0;

  constructor(private readonly terminal: Terminal) {
    this.marks = new CommandMarks(terminal, {
      onInput: () => this.startHere(),
      onStart: (details) => {
        const named = /cmdline_url=(.*)/s.exec(details)?.[1];
        const command = named === undefined ? this.textSince() : decode(named);
        this.command = command.trim().slice(0, COMMAND_LENGTH).toWellFormed();
        this.startHere();
      },
      onEnd: (exit_code) => {
        this.kept.set(++this.finished, { command: this.command, output: this.textSince(), exit_code });
        this.kept.delete(this.finished - TERMINAL.commands);
      },
    });
  }

  find(number: number): FinishedCommand | undefined {
    return this.kept.get(number);
  }

  private startHere(): void {
    this.from.marker?.dispose();
    this.from = { marker: this.terminal.registerMarker(), column: this.terminal.buffer.normal.cursorX };
  }

  /** The end of a long output is kept, since that is where a failure is told. */
  private textSince(): string {
    const buffer = this.terminal.buffer.normal;
    const start = this.from.marker?.line ?? -1;
    const last = buffer.baseY + buffer.cursorY;
    const first = Math.max(start, last - LIMITS.toolOutputLines, 0);
    let text = "";
    for (let row = first; row <= last; row++) {
      const wraps = row < last && buffer.getLine(row + 1)?.isWrapped;
      const line = buffer.getLine(row)?.translateToString(true, row === start ? this.from.column : 0) ?? "";
      text += wraps ? line : `${line.trimEnd()}\n`;
    }
    const cut = first > Math.max(start, 0) || text.length > LIMITS.toolOutputBytes;
    return (cut ? CUT : "") + text.slice(-LIMITS.toolOutputBytes).trimEnd().toWellFormed();
  }
}
