import "@xterm/xterm/css/xterm.css";
import { FitAddon } from "@xterm/addon-fit";
import { type IMarker, Terminal } from "@xterm/xterm";
import { CommandMarks } from "../../client/terminal-sequences.ts";
import {
  type Mark,
  sameSize,
  TERMINAL,
  type TerminalOutput,
  type TerminalSize,
} from "../../protocol/terminal.ts";
import { followTheme, openWithinCsp } from "./xterm-styles.ts";

const ALTERNATE_SCREEN = "\x1b[?1049h";
const RESET = "\x1bc";
const STATUS =
  "pointer-events-none absolute top-0 right-full flex h-full w-8 items-center justify-center font-mono font-semibold text-[11px]";

interface Listeners {
  onKeys(keys: string): void;
  onResize(): void;
  /** The person wants the keyboard back, which Tab can't do here. */
  onLeave(): void;
}

/** The screen in the page. It always has the shell's size, and its parent scrolls if that is too large. */
export class Emulator {
  private readonly terminal = new Terminal({
    allowProposedApi: true,
    fontFamily: getComputedStyle(document.documentElement).getPropertyValue("--font-mono") || "monospace",
    fontSize: matchMedia("(width < 40rem)").matches ? 12 : 13,
    lineHeight: 1.2,
    minimumContrastRatio: 4.5,
    scrollback: TERMINAL.scrollback,
    logLevel: "off",
  });
  private readonly fit = new FitAddon();
  private readonly marks = new CommandMarks(this.terminal, { onEnd: (...end) => this.decorate(...end) });
  private readonly closing = new AbortController();

  constructor(
    private readonly parent: HTMLElement,
    private readonly listeners: Listeners,
  ) {
    const { terminal } = this;
    const { signal } = this.closing;
    followTheme(terminal, parent, signal);
    terminal.loadAddon(this.fit);
    signal.addEventListener("abort", openWithinCsp(terminal, parent));
    terminal.onData(listeners.onKeys);
    terminal.attachCustomKeyEventHandler((event) => !this.takeShortcut(event));
    const observer = new ResizeObserver(listeners.onResize);
    observer.observe(parent, { box: "border-box" });
    signal.addEventListener("abort", () => observer.disconnect());
    this.scrollByTouch();
  }

  get size(): TerminalSize {
    return { cols: this.terminal.cols, rows: this.terminal.rows };
  }

  /** The size that would fill the parent. */
  room(): TerminalSize {
    const proposed = this.fit.proposeDimensions();
    return proposed?.cols && proposed.rows && this.parent.clientHeight > 0 ? proposed : this.size;
  }

  async show({ text, size, snapshot }: TerminalOutput): Promise<void> {
    if (this.closing.signal.aborted) return;
    const { terminal } = this;
    const resized = !sameSize(size, this.size);
    const { cursorY } = terminal.buffer.active;
    terminal.resize(size.cols, size.rows);
    await (snapshot ? this.restore(text, snapshot.marks) : this.write(text));
    if (resized) this.parent.scrollLeft = 0;
    if (snapshot || resized || cursorY !== terminal.buffer.active.cursorY) this.revealCursor();
  }

  /** For the keys that a phone lacks. An arrow is given by its letter, since what it sends depends on a mode. */
  press(key: string): void {
    const lead = this.terminal.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[";
    this.terminal.input(/^[A-D]$/.test(key) ? lead + key : key);
  }

  focus(): void {
    this.terminal.focus();
  }

  dispose(): void {
    this.closing.abort();
    this.terminal.dispose();
  }

  private write(text: string): Promise<void> {
    return new Promise((resolve) => this.terminal.write(text, resolve));
  }

  /** Marks belong to the normal screen, and can be placed only while that is showing. */
  private async restore(text: string, marks: Mark[]): Promise<void> {
    const [normal = "", alternate] = text.split(ALTERNATE_SCREEN);
    await this.write(RESET + normal);
    this.marks.restore(marks);
    if (alternate !== undefined) await this.write(ALTERNATE_SCREEN + alternate);
  }

  private get rowHeight(): number {
    return (this.terminal.element?.clientHeight ?? 0) / this.terminal.rows;
  }

  private revealCursor(): void {
    const { parent, terminal } = this;
    parent.scrollTop = (terminal.buffer.active.cursorY + 1) * this.rowHeight - parent.clientHeight;
  }

  private decorate(exitCode: number, marker: IMarker): void {
    const status = document.createElement("span");
    status.className = `${STATUS} ${exitCode === 0 ? "text-good" : "text-bad"}`;
    status.textContent = exitCode === 0 ? "✓" : String(exitCode);
    status.role = "img";
    status.ariaLabel = `Exit status ${exitCode}`;
    this.terminal.registerDecoration({ marker })?.onRender((cell) => cell.firstChild ?? cell.append(status));
  }

  private takeShortcut(event: KeyboardEvent): boolean {
    const shortcuts: Record<string, () => unknown> = {
      ArrowUp: () => this.jump(-1),
      ArrowDown: () => this.jump(1),
      KeyC: () => document.execCommand("copy"),
      Period: this.listeners.onLeave,
    };
    const action = event.ctrlKey && event.shiftKey && shortcuts[event.code];
    if (!action) return false;
    event.preventDefault();
    if (event.type === "keydown") action();
    return true;
  }

  /** Selects the previous or next command. Typing clears the selection, so the next jump starts from the end. */
  private jump(direction: 1 | -1): void {
    const { terminal } = this;
    if (terminal.buffer.active.type !== "normal") return;
    const from = terminal.getSelectionPosition()?.start.y ?? Number.POSITIVE_INFINITY;
    const rows = this.marks.rows();
    const row = direction < 0 ? rows.findLast((row) => row < from) : rows.find((row) => row > from);
    if (row !== undefined) {
      terminal.selectLines(row, row);
      terminal.scrollToLine(row);
    } else if (direction > 0) {
      terminal.clearSelection();
      terminal.scrollToBottom();
    }
  }

  /** xterm 6 scrolls only by wheel and scrollbar. */
  private scrollByTouch(): void {
    const { terminal, parent } = this;
    const options = { signal: this.closing.signal, passive: true };
    let from = 0;
    const follow = ({ type, touches: [touch] }: TouchEvent) => {
      const { rowHeight } = this;
      if (!touch || rowHeight === 0) return;
      if (type === "touchstart") from = touch.clientY;
      const rows = Math.trunc((from - touch.clientY) / rowHeight);
      from -= rows * rowHeight;
      terminal.scrollLines(rows);
    };
    parent.addEventListener("touchstart", follow, options);
    parent.addEventListener("touchmove", follow, options);
  }
}
