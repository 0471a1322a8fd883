import { paint, type Style } from "../../present/node/paint.ts";
import { plainText } from "../../present/text.ts";

export function print(line = ""): void {
  process.stdout.write(`${line}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value));
}

/** Progress and advice, which stay out of a pipe. */
export function remark(text: string, style: Style = "dim"): void {
  process.stderr.write(`${paint(style, plainText(text), process.stderr)}\n`);
}

/** Text from elsewhere, on one line. */
export function oneLine(text: string, width = Number.POSITIVE_INFINITY): string {
  const line = plainText(text).replace(/\s+/g, " ").trim();
  return line.length > width ? `${line.slice(0, Math.max(0, width - 1)).toWellFormed()}…` : line;
}

export type Cell = string | { text: string; style: Style };

/** Aligned under headings on a terminal, and bare tab-separated rows in a pipe. The last column gives way. */
export function printTable(headings: string[], rows: Cell[][]): void {
  const textOf = (cell: Cell = "") => oneLine(typeof cell === "string" ? cell : cell.text);
  if (!process.stdout.isTTY) {
    for (const row of rows) print(row.map(textOf).join("\t"));
    return;
  }
  const all: Cell[][] = [headings.map((text) => ({ text: text.toUpperCase(), style: "dim" })), ...rows];
  const widths = headings
    .slice(0, -1)
    .map((_, column) => Math.max(...all.map((row) => textOf(row[column]).length)) + 2);
  const room = Math.max(20, process.stdout.columns - widths.reduce((sum, width) => sum + width, 0));
  for (const row of all) {
    const cells = row.map((cell, column) => {
      const width = widths[column];
      const text = width === undefined ? oneLine(textOf(cell), room) : textOf(cell).padEnd(width);
      return typeof cell === "string" ? text : paint(cell.style, text);
    });
    print(cells.join("").trimEnd());
  }
}
