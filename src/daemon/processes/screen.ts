import { unescape as decode } from "node:querystring";
import { SerializeAddon } from "@xterm/addon-serialize/lib/addon-serialize.mjs";
import xterm from "@xterm/headless";
import { CommandMarks } from "../../client/terminal-sequences.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Mark, type ShellCommand, TERMINAL, type TerminalSize } from "../../protocol/terminal.ts";

const SNAPSHOT_LENGTH = 1024 * 1024;
const PATH_LENGTH = 4_096;
const COMMAND_LENGTH = 4_000;
const CUT = "[earlier output was left out]\n";

/** What a terminal would show. It is the one that answers a program's queries, whether no client watches or ten do. */
export class Screen {
  private readonly terminal: xterm.Terminal;
  private readonly serializer = new SerializeAddon();
  /** What the serializer leaves out, as the sequences that set it: the cursor's visibility, mouse encoding and margins. */
  private readonly settings = new Map<number | "margins", string>();
  readonly commands: Commands;

  constructor(
    size: TerminalSize,
    public directory: string,
    onReply: (text: string) => void,
  ) {
    const options = { scrollback: TERMINAL.scrollback, allowProposedApi: true, logLevel: "off" } as const;
    this.terminal = new xterm.Terminal({ ...size, ...options });
    this.terminal.loadAddon(this.serializer);
    this.terminal.onData(onReply);
    this.commands = new Commands(this.terminal);
    this.terminal.parser.registerOscHandler(7, (url) => {
      const path = /^file:\/\/[^/]*(\/.*)/.exec(url)?.[1];
      if (path) this.directory = decode(path.slice(0, PATH_LENGTH));
      return true;
    });
    this.followSettings();
  }

  get size(): TerminalSize {
    return { cols: this.terminal.cols, rows: this.terminal.rows };
  }

  /** Gives the milliseconds of work that it took. */
  write(text: string): Promise<number> {
    return new Promise((resolve) => {
      let started = 0;
      this.terminal.write("", () => {
        started = performance.now();
      });
      this.terminal.write(text, () => resolve(performance.now() - started));
    });
  }

  resize({ cols, rows }: TerminalSize): void {
    this.settings.delete("margins");
    this.terminal.resize(cols, rows);
  }

  /** Text that draws the screen and up to `scrollback` rows above it, and the marks on those rows. */
  snapshot(scrollback: number): { text: string; marks: Mark[] } {
    const { normal, active } = this.terminal.buffer;
    const drawn = this.serializer.serialize({ scrollback });
    if (drawn.length > SNAPSHOT_LENGTH && scrollback > 0) {
      const fitting = (Math.min(scrollback, normal.baseY) * SNAPSHOT_LENGTH) / drawn.length;
      return this.snapshot(Math.floor(fitting * 0.8));
    }
    // Setting margins moves the cursor.
    const placed = active !== normal || this.settings.has("margins");
    const cursor = placed ? `\x1b[${active.cursorY + 1};${active.cursorX + 1}H` : "";
    return {
      text: drawn + [...this.settings.values()].join("") + cursor,
      marks: this.commands.marks.save(Math.max(0, normal.baseY - scrollback)),
    };
  }

  /** Each handler gives false, so that the emulator's own runs too. */
  private followSettings(): void {
    const { parser, buffer } = this.terminal;
    const { settings } = this;
    for (const final of ["h", "l"]) {
      parser.registerCsiHandler({ prefix: "?", final }, (modes) => {
        for (const mode of [25, 1006]) if (modes.includes(mode)) settings.set(mode, `\x1b[?${mode}${final}`);
        return false;
      });
    }
    parser.registerCsiHandler({ final: "r" }, ([top = 0, bottom = 0]) => {
      if (Number(top) <= 1 && (!bottom || Number(bottom) >= this.terminal.rows)) settings.delete("margins");
      else settings.set("margins", `\x1b[${top};${bottom}r`);
      return false;
    });
    parser.registerEscHandler({ final: "c" }, () => {
      settings.clear();
      return false;
    });
    buffer.onBufferChange(() => settings.delete("margins"));
  }
}

/** The latest commands with their output, read off the screen as each one ends. */
class Commands {
  readonly marks: CommandMarks;
  /** By their number, which counts from 1. */
  private readonly kept = new Map<number, ShellCommand>();
  private command = "";
  /** Where the typing, and then the output, began. */
  private from: { marker?: xterm.IMarker; column: number } = { column: 0 };
  finished = 0;

  constructor(private readonly terminal: xterm.Terminal) {
    this.marks = new CommandMarks(terminal, {
      onInput: () => this.startHere(),
      onStart: (details) => {
        this.name(details);
        this.startHere();
      },
      onRefused: (details, row) => {
        this.name(details, row - 1);
        this.startHere(row - this.cursorRow, 0);
      },
      onEnd: (exit_code) => {
        this.kept.set(++this.finished, { command: this.command, output: this.textSince(), exit_code });
        this.kept.delete(this.finished - TERMINAL.commands);
      },
    });
  }

  get running(): string | undefined {
    return this.marks.running ? this.command : undefined;
  }

  /** The one that is running comes with its output so far. */
  find(number: number): ShellCommand | undefined {
    const isRunning = this.marks.running && number === this.finished + 1;
    return isRunning ? { command: this.command, output: this.textSince() } : this.kept.get(number);
  }

  private get cursorRow(): number {
    const { baseY, cursorY } = this.terminal.buffer.normal;
    return baseY + cursorY;
  }

  private name(details: string, lastRow?: number): void {
    const named = /cmdline_url=(.*)/s.exec(details)?.[1];
    const command = named === undefined ? this.textSince(lastRow) : decode(named);
    this.command = command.trim().slice(0, COMMAND_LENGTH).toWellFormed();
  }

  private startHere(offset = 0, column = this.terminal.buffer.normal.cursorX): void {
    this.from.marker?.dispose();
    this.from = { marker: this.terminal.registerMarker(offset), column };
  }

  /** The end of a long output is kept, since that is where a failure is told. */
  private textSince(last = this.cursorRow): string {
    const buffer = this.terminal.buffer.normal;
    const start = this.from.marker?.line ?? -1;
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
