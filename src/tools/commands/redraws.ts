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
