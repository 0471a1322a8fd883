import type { IMarker, Terminal } from "@xterm/headless";
import type { Mark } from "../protocol/terminal.ts";

/** Each costs a little for every line that scrolls. */
const MAX_MARKS = 500;

export type LiveMark = Omit<Mark, "row"> & { marker: IMarker };

interface Listeners {
  /** The prompt has been drawn, and typing starts here. */
  onInput?(): void;
  onStart?(details: string): void;
  onEnd?(exitCode: number, marker: IMarker): void;
}

/** Follows a shell's OSC 133 marks. The daemon and the browser both run it, so a snapshot can hand over at any point. */
export class CommandMarks {
  private marks: LiveMark[] = [];
  /** The latest prompt, until its command ends. It outlasts its row, which a long output pushes out. */
  private current?: LiveMark;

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
    if (kind === "A") this.prompt(0, false);
    else if (kind === "B") this.listeners.onInput?.();
    else if (kind === "D" && this.running) this.end(Number.parseInt(details, 10) % 256 || 0);
    else if (kind === "C" && !this.running) {
      // Clearing the screen takes the prompt's mark with it.
      if (this.current && !this.current.marker.isDisposed) this.current.ran = true;
      else this.prompt(-1, true);
      this.listeners.onStart?.(details);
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
    if (this.current) this.marks.push(this.current);
  }

  private end(exitCode: number): void {
    if (!this.current) return;
    this.current.exit_code = exitCode;
    this.listeners.onEnd?.(exitCode, this.current.marker);
    this.current = undefined;
  }
}
