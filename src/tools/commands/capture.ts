import { StringDecoder } from "node:string_decoder";
import { clipOutput, fitsModel } from "../../agent/clip.ts";
import { messageOf } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { KEY_LENGTH } from "../../secrets/key-blocks.ts";
import type { Masker } from "../../secrets/masker.ts";
import { maskAroundGap } from "../output/long-output.ts";
import { NOT_UTF8, showNuls, withRemark } from "../output/text.ts";

/** How much of each end is kept. It is more than a model is given, in bytes or in characters. */
const KEPT = LIMITS.toolOutputBytes;

/** The file that holds the start of a command's output. */
export interface SavedOutput {
  file: string;
  /** Throws, saying why, if the bytes can't be kept. */
  save(offset: number, bytes: Buffer): void;
}

/** A command's output in bounded memory and disk: both ends of what is unread, and its start in a file. */
export class Capture {
  private readonly decoder = new StringDecoder();
  private readonly redraws = new Redraws();
  /** The start of what is unread, as it was printed. */
  private printed = "";
  /** Both ends of what is unread, with each redrawn line in its last state. */
  private head = "";
  private tail = "";
  /** Some output between `head` and `tail` has been dropped. */
  private gap: boolean;
  /** The end of what was last taken, which may hold the name of a secret that comes next. */
  private taken = "";
  private lossy = false;
  private total: number;
  private savedBytes: number;
  /** Output that waits in memory until it is clear that a file is needed. */
  private unsaved?: Buffer[] = [];
  private saveFailure?: string;

  /** `start` is how many bytes an earlier daemon has had, and this one won't. */
  constructor(
    private readonly saved: SavedOutput,
    private readonly masker: Masker,
    start = 0,
  ) {
    this.total = this.savedBytes = start;
    this.gap = start > 0;
  }

  add(bytes: Buffer): void {
    const savable = bytes.subarray(0, Math.max(0, LIMITS.savedOutputBytes - this.total));
    this.total += bytes.length;
    if (this.unsaved) this.unsaved.push(savable);
    else this.save(savable);
    if (this.total > KEPT) this.startFile();

    const text = this.decoder.write(bytes);
    this.keep(text, text.includes("\uFFFD") && !bytes.includes("\uFFFD"));
  }

  /**
   * What has come since the last call, cut to what a model may be given. Output that fits is given exactly,
   * since a carriage return may be data. Otherwise redraws go first, so that they crowd out nothing else.
   */
  take(): string {
    const broken = this.decoder.end();
    this.keep(broken, broken !== "");
    this.keepEnds(this.redraws.flush());
    const printed = !this.gap && fitsModel(this.printed) ? showNuls(this.mask(this.printed)) : undefined;
    const text = printed !== undefined && fitsModel(printed) ? printed : this.shorten();
    const result = this.lossy && text.includes("\uFFFD") ? withRemark(text, NOT_UTF8) : text;
    this.taken = (this.taken + this.head + this.tail).slice(-KEY_LENGTH);
    this.printed = this.head = this.tail = "";
    this.lossy = this.gap = false;
    return result;
  }

  /** Puts the output in its file even if it is short, and says where it is. */
  saveAll(): string {
    this.startFile();
    return this.total === 0 ? "It printed nothing." : `It printed ${this.total} bytes. ${this.savedWhere()}`;
  }

  private keep(text: string, lossy: boolean): void {
    this.lossy ||= lossy;
    this.printed += text.slice(0, KEPT - this.printed.length);
    this.keepEnds(this.redraws.write(text));
  }

  private keepEnds(text: string): void {
    const room = this.gap ? 0 : KEPT - this.head.length;
    this.head += text.slice(0, room);
    this.tail += text.slice(room);
    if (this.tail.length <= 2 * KEPT) return;
    this.tail = this.tail.slice(-KEPT);
    this.gap = true;
  }

  /** Only the text for the model is masked, so that a flood stays cheap. The saved file is masked when it is read. */
  private mask(text: string): string {
    return this.masker.maskParts([this.taken, text])[1] ?? "";
  }

  private shorten(): string {
    const { head, tail } = this;
    const text = showNuls(this.gap ? maskAroundGap(head, tail, this.masker) : this.mask(head + tail));
    this.startFile();
    const whole = `It has ${this.total} bytes in all. ${this.savedWhere()}`;
    if (!fitsModel(text)) return clipOutput(text, whole);
    if (this.gap || !fitsModel(head + tail)) return withRemark(text, whole);
    return withRemark(text, `Colours are left out, and redrawn lines are shown as they ended. ${whole}`);
  }

  private savedWhere(): string {
    if (this.saveFailure) return `It could not be saved: ${this.saveFailure}`;
    if (this.total <= LIMITS.savedOutputBytes) return `All of it is in ${this.saved.file}`;
    return `The first ${LIMITS.savedOutputBytes / 1_000_000} MB are in ${this.saved.file} (for more, filter the command's output)`;
  }

  private startFile(): void {
    if (this.unsaved) this.save(Buffer.concat(this.unsaved));
    this.unsaved = undefined;
  }

  private save(bytes: Buffer): void {
    if (bytes.length === 0 || this.saveFailure) return;
    try {
      this.saved.save(this.savedBytes, bytes);
      this.savedBytes += bytes.length;
    } catch (error) {
      this.saveFailure = messageOf(error);
    }
  }
}

/** How far back a program can move its cursor, in lines, and how much text is held back for that. */
const HEIGHT = 100;
const HELD_LENGTH = 64_000;

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: these are a terminal's controls
const COLOUR = /\x1b\[[\d;:]*m/g;
const CONTROL = /\r|\x08+|\x1b\[\??(\d*)[\d;]*([A-Za-z])/g;
const UNFINISHED_CONTROL = /\x1b(\[[\d;:?]{0,40})?$/;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: these are a terminal's controls

/**
 * Reduces output that redraws itself, such as progress bars, to the last state of each line.
 * Unlike a terminal emulator it has no width, so it wraps nothing, and it keeps up with a flood of plain text.
 */
export class Redraws {
  private lines = [""];
  private row = 0;
  /** The cursor went back to the start of its line, so the next text replaces the line. */
  private returned = false;
  private unfinished = "";

  /** Gives the text that can no longer be redrawn. */
  write(piece: string): string {
    const all = this.unfinished + piece;
    this.unfinished = UNFINISHED_CONTROL.exec(all.slice(-50))?.[0] ?? "";
    const text = all.slice(0, all.length - this.unfinished.length).replace(COLOUR, "");
    let printed = 0;
    for (const { 0: control, 1: count, 2: command, index } of text.matchAll(CONTROL)) {
      this.print(text.slice(printed, index));
      printed = index + control.length;
      if (command) this.obey(command, Number(count));
      else if (control === "\r") this.returned = true;
      else this.lines[this.row] = this.line.slice(0, -control.length);
    }
    this.print(text.slice(printed));
    return this.release();
  }

  /** Gives all that is still held, and starts afresh. */
  flush(): string {
    const text = this.lines.join("\n");
    this.lines = [""];
    this.row = 0;
    return text;
  }

  private get line(): string {
    return this.lines[this.row] ?? "";
  }

  private print(text: string): void {
    for (const [index, part] of lastLinesApart(text).entries()) {
      if (index > 0) this.moveTo(this.row + 1);
      if (part === "") continue;
      this.lines[this.row] = this.returned ? part : this.line + part;
      this.returned = false;
    }
  }

  /** The commands of ECMA-48 that progress displays use. The rest change no text. */
  private obey(command: string, count: number): void {
    if (command === "A" || command === "F") this.moveTo(Math.max(0, this.row - (count || 1)));
    else if (command === "B" || command === "E") this.moveTo(this.row + Math.min(count || 1, HEIGHT));
    else if (command === "G" && count <= 1) this.returned = true;
    else if (command === "K" && (this.returned || count === 2)) this.lines[this.row] = "";
    else if (command === "J" && count === 0)
      this.lines.splice(this.row, Infinity, this.returned ? "" : this.line);
  }

  private moveTo(row: number): void {
    while (this.lines.length <= row) this.lines.push("");
    this.row = row;
    this.returned = true;
  }

  private release(): string {
    const settled = this.lines.splice(0, Math.max(0, this.row - HEIGHT));
    this.row -= settled.length;
    const held = this.lines.reduce((length, line) => length + line.length, 0);
    return [...settled, held > HELD_LENGTH ? this.flush() : ""].join("\n");
  }
}

/** Splits off the lines that a cursor could reach. Those before them stay one piece, which makes a flood cheap. */
function lastLinesApart(text: string): string[] {
  let start = text.length;
  for (let lines = 0; lines <= HEIGHT && start > 0; lines++) start = text.lastIndexOf("\n", start - 1);
  return start > 0 ? [text.slice(0, start), ...text.slice(start + 1).split("\n")] : text.split("\n");
}
