/** What stands in for a secret. */
export const MASK = /\[secret#[0-9a-f]{12}\]/g;

/** Where a secret is in a text. It never crosses a line's end, so masking keeps a file's line numbers. */
export interface Span {
  start: number;
  end: number;
  /** Where the earlier line starts that shows it to be a secret. Absent: its own line does. */
  context?: number;
}

/** The spans of whichever group of a pattern took part in each match. The pattern needs the flags `d` and `g`. */
export function captured(text: string, pattern: RegExp, accept = (_value: string) => true): Span[] {
  const spans: Span[] = [];
  for (const match of text.matchAll(pattern)) {
    const [start, end] = match.indices?.slice(1).find(Boolean) ?? [0, 0];
    if (end > start && accept(text.slice(start, end))) spans.push({ start, end });
  }
  return spans;
}

/** What `text` holds of its line before `at`, up to `most` characters. */
export function lineBefore(text: string, at: number, most: number): string {
  const before = text.slice(Math.max(0, at - most), at);
  return before.slice(Math.max(before.lastIndexOf("\n"), before.lastIndexOf("\r")) + 1);
}

/** Runs a sticky pattern at a position. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** One pattern out of several, so that each can have a line and a comment. It has no flags. */
export function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join("|"));
}
