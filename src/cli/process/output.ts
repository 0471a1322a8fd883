import { type Failure, toFailure } from "../../base/errors.ts";
import { plainHttpWarning } from "../../base/loopback.ts";
import { paint, type Style } from "../../present/node/paint.ts";
import { plainText } from "../../present/text.ts";

export function print(line = ""): void {
  process.stdout.write(`${line}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value));
}

/** Prints what a command did: as `value` with `--json`, and otherwise in words. */
export function printOutcome({ json }: { json?: boolean }, value: unknown, words: string): void {
  print(json ? JSON.stringify(value) : words);
}

/** Prints progress or advice on stderr, so that it stays out of a pipe. */
export function remark(text: string, style: Style = "dim"): void {
  process.stderr.write(`${paint(style, plainText(text), process.stderr)}\n`);
}

export function warnIfPlain(url: URL): void {
  const warning = plainHttpWarning(url);
  if (warning) remark(warning, "yellow");
}

/** Makes untrusted text one line with no control sequences, cut to `width`. */
export function oneLine(text: string, width = Number.POSITIVE_INFINITY): string {
  const line = plainText(text).replace(/\s+/g, " ").trim();
  return line.length > width ? `${line.slice(0, Math.max(0, width - 1)).toWellFormed()}…` : line;
}

export type Cell = string | { text: string; style: Style };

/** A terminal gets headings and aligned columns, the last cut to fit. A pipe gets bare tab-separated rows. */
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

let failuresAsJson = false;

/** From now on, the failure that ends the command is a line of JSON on stdout as well. */
export function printFailuresAsJson(): void {
  failuresAsJson = true;
}

/** Prints the failure that ends the command. */
export function printFailure(error: unknown): void {
  const failure = toFailure(error);
  if (failuresAsJson) printJson({ type: "error", ...failure });
  showFailure(failure);
}

export function showFailure({ kind, message }: Failure): void {
  process.stderr.write(`${paint("red", `error (${kind}):`, process.stderr)} ${plainText(message)}\n`);
}

/** The exit code of Farhand's own failure where a remote command's code is passed on. ssh uses the same. */
export const OWN_FAILURE = 255;

export function reportOwnFailure(error: unknown): void {
  printFailure(error);
  process.exitCode = OWN_FAILURE;
}
