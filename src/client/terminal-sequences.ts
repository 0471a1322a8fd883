// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control sequences are what this file reads.

import type { IMarker, Terminal } from "@xterm/headless";
import type { Mark } from "../protocol/terminal.ts";

/** A whole CSI, OSC, string or plain escape; failing those, a stray ESC or a control that could start or ask something. */
const SEQUENCE =
  /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[PX^_][^\x1b]*\x1b\\|(?![[\]PX^_])[ -/]*[0-~])?|[\x05\x80-\x9f]/g;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b]*\x1b?|[PX^_][^\x1b]*\x1b?|[ -/]*)$/;
const MAX_SEQUENCE_LENGTH = 256 * 1024;

/** An emulator repeats these as often as they say, which for a large count takes minutes. */
const HUGE_REPEAT = /^\x1b\[0*[1-9]\d{3}[\d;:]*([ILMSTZb])$/;

const DRAWING =
  /^\x1b(?:\[(?:[\d;:]*[@A-MPSTXZ`abd-hlmrsu]|\?\d*[JK]|\d* q|!p)|\](?:8|133);[ -~\xa0-\uffff]*(?:\x07|\x1b\\)|[78DEHMc=>]|[()][0AB])$/;
const PRIVATE_MODES = /^\x1b\[\?([\d;]+)([hl])$/;
/** Keys, cursor, wrapping, screens, mouse and paste. Not those that make a terminal report by itself, as focus does. */
const QUIET_MODES = new Set(
  "1 5 6 7 9 12 25 45 47 66 1000 1002 1003 1006 1047 1048 1049 2004 2026".split(" "),
);

/** Cuts output only between sequences, so that a client can start from any piece. */
export class WholeSequences {
  private held = "";

  next(chunk: string): string {
    const text = this.held + chunk;
    const unfinished = UNFINISHED.exec(text)?.[0] ?? "";
    this.held = unfinished.length < MAX_SEQUENCE_LENGTH ? unfinished : "";
    return text
      .slice(0, text.length - unfinished.length)
      .replace(SEQUENCE, (found) => (found.length === 1 ? "" : found.replace(HUGE_REPEAT, "\x1b[999$1")));
  }
}

/**
 * Keeps only what draws. The daemon has answered each query already, so no client may answer it again,
 * and nothing that a machine prints may reach the clipboard or the rest of the person's terminal.
 */
export function drawingOnly(text: string): string {
  return text.replace(SEQUENCE, (found) => {
    if (DRAWING.test(found)) return found;
    const [, modes = "", action] = PRIVATE_MODES.exec(found) ?? [];
    const quiet = modes.split(";").filter((mode) => QUIET_MODES.has(mode));
    return quiet.length > 0 ? `\x1b[?${quiet.join(";")}${action}` : "";
  });
}

/** Each mark costs a little for every line that scrolls. */
const MAX_MARKS = 500;

/** How a shell begins its complaint about a line that it will not run. */
const COMPLAINT = /^-?(?:bash|zsh): /;

export type LiveMark = Omit<Mark, "row"> & { marker: IMarker };

interface Listeners {
  /** The prompt has been drawn, and typing starts here. */
  onInput?(): void;
  onStart?(details: string): void;
  /** The shell would not run the line, and says why from `row` on. `onEnd` follows. */
  onRefused?(details: string, row: number): void;
  onEnd?(exitCode: number, marker: IMarker): void;
}

/** Follows a shell's OSC 133 marks. The daemon and the browser both run it, so a snapshot can hand over at any point. */
export class CommandMarks {
  private marks: LiveMark[] = [];
  /** The latest prompt, until its command ends. It outlasts its row, which a long output pushes out. */
  private current?: LiveMark;
  /** What the shell has said of the line at that prompt. Absent: it has reported on that line already. */
  private line?: string;

  constructor(
    private readonly terminal: Pick<Terminal, "parser" | "buffer" | "registerMarker">,
    private readonly listeners: Listeners,
  ) {
    terminal.parser.registerOscHandler(133, (data) => {
      if (terminal.buffer.active.type === "normal") this.follow(data.charAt(0), data.slice(2));
      return true;
    });
  }

  get running(): boolean {
    return this.current?.ran ?? false;
  }

  /** The rows that commands were typed on, oldest first. */
  rows(): number[] {
    return this.marks.filter(({ ran, marker }) => ran && !marker.isDisposed).map(({ marker }) => marker.line);
  }

  /** The marks from row `top` on, counted from there. */
  save(top: number): Mark[] {
    return this.marks
      .filter(({ marker }) => marker.line >= top)
      .map(({ marker, ...mark }) => ({ ...mark, row: marker.line - top }));
  }

  /** The normal screen must be the one that is showing. */
  restore(saved: Mark[]): void {
    for (const { marker } of this.marks.splice(0)) marker.dispose();
    this.current = undefined;
    const { baseY, cursorY } = this.terminal.buffer.active;
    for (const { row, ran, exit_code } of saved) {
      this.add(row - baseY - cursorY, ran);
      if (exit_code !== undefined) this.end(exit_code);
    }
  }

  /** A shell may send marks of its own beside ours, so a repeated one changes nothing. */
  private follow(kind: string, details: string): void {
    const exitCode = Number.parseInt(details, 10) % 256 || 0;
    if (kind === "A") {
      // After a history expansion that fails, bash only prompts again.
      this.endIfRefused(1);
      this.prompt(0, false);
    } else if (kind === "B") this.listeners.onInput?.();
    else if (kind === "E") this.line = details;
    else if (kind === "D" && this.running) this.end(exitCode);
    else if (kind === "D") this.endIfRefused(exitCode);
    else if (kind === "C" && !this.running) {
      // Clearing the screen takes the prompt's mark with it.
      if (this.current && !this.current.marker.isDisposed) this.current.ran = true;
      else this.prompt(-1, true);
      this.listeners.onStart?.(details);
    }
  }

  /** A line with a syntax error never starts. Only the shell's complaint tells it from one that was empty or abandoned. */
  private endIfRefused(exitCode: number): void {
    const { current, line } = this;
    this.line = undefined;
    if (!current || current.ran || current.marker.isDisposed || line === undefined) return;
    const buffer = this.terminal.buffer.normal;
    for (let row = current.marker.line + 1; row < buffer.baseY + buffer.cursorY; row++) {
      const drawn = buffer.getLine(row);
      if (!drawn || drawn.isWrapped || !COMPLAINT.test(drawn.translateToString())) continue;
      current.ran = true;
      this.listeners.onRefused?.(line, row);
      this.end(exitCode);
      return;
    }
  }

  private prompt(offset: number, ran: boolean): void {
    if (!this.running) this.current?.marker.dispose();
    this.marks = this.marks.filter(({ marker }) => !marker.isDisposed);
    if (this.marks.length >= MAX_MARKS) this.marks.shift()?.marker.dispose();
    this.add(offset, ran);
  }

  private add(offset: number, ran: boolean): void {
    const marker = this.terminal.registerMarker(offset);
    this.current = marker && { marker, ran };
    this.line = "";
    if (this.current) this.marks.push(this.current);
  }

  private end(exitCode: number): void {
    if (!this.current) return;
    this.current.exit_code = exitCode;
    this.listeners.onEnd?.(exitCode, this.current.marker);
    this.current = undefined;
  }
}
