// What the finders of secrets share: spans, helpers for patterns, and tests that tell a secret from a placeholder.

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

/** How a secret's name ends. */
export const SECRET_WORD =
  /pass(?:word|wd|phrase|code)?|pwd?|secret|token|key(?:[_-]?(?:base|data))?|credentials?|psk|salt|auth|sig(?:nature)?/i;

const PLACEHOLDER = anyOf(
  /^\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)$|^\$[a-z_]+(?:->|\[|\.)|^`/, // A variable
  /\$[{(]|\{\{|\{%|<%|#\{|^%\(|^%\w+%$|^(?:%[sdvq]\W?)+$|^\{[\w.]*\}$|^@\w+@$|^__\w+__$/, // A template
  /^<[^<>]*>$|^\[[A-Za-z ]*\]$|^\([a-z ]+\)$|^[*xX\u2022.\u2026#?_-]+$|\.\.\.$|^PASSWORD$|^ENC\[/, // Hidden already
  /^(?:~|\.{1,2})\/|^\/(?:[a-z]{2,12}|Users)\/[\w./-]*$|^[A-Z]:\\|^[a-z]+:\/\/|^arn:/, // Where it is kept
  /^[\w./-]{1,200}\.(?:key|pem|crt|p12|pub|json)$|^id_(?:rsa|ecdsa|ed25519)/, // A key's file
);

const NO_VALUE =
  /^(?:true|false|yes|no|on|off|null|nil|none|undefined|empty|unset|required|optional|enabled|disabled|redacted|filtered|hidden|masked|change[_-]?me|placeholder|example|todo|string|str|text|bytes|bool(?:ean)?|int|number|any|unknown|object|secretstr|\d{1,3}|your[_ -].*|.*[_ -]here)$/i;

/** What the system's own files and messages have after "passwd:", "Password:" or "secret:". */
const SYSTEM_WORD = /^(?:files|compat|amd64|arm64|unchanged|incorrect|missing|expired|timeout|[a-z]+:)$/;

const PROSE =
  /(?:^| )(?:the|an?|is|of|for|to|or|and|not|be|must|too|with|your|you|new|pass(?:word|phrase)s?|failed|invalid|denied|error)(?:[ .,:]|$)/i;

/** Whether something that is called a password could be one. */
export function couldBePassword(value: string): boolean {
  if (value.length < 3 || !/[\p{L}\p{N}]/u.test(value)) return false;
  return (
    !PLACEHOLDER.test(value) &&
    !NO_VALUE.test(value) &&
    !SYSTEM_WORD.test(value) &&
    !(/^\D* \D*$/.test(value.slice(0, 200)) && PROSE.test(value))
  );
}

/** Whether a value looks generated. Names such as `token` and `key` are used for too much else to decide alone. */
export function looksGenerated(value: string): boolean {
  if (value.length < 8 || /\s/.test(value) || !couldBePassword(value)) return false;
  const [hasDigit, hasLetter] = [/\d/.test(value), /[A-Za-z]/.test(value)];
  if (value.length < 16) return hasDigit && hasLetter && !/^[A-Za-z_.-]+\d{1,2}$/.test(value);
  if (hasDigit) return !/^[\d.]+\.\d+$/.test(value);
  // A long name is in camel case, with few capitals, or has signs between its words. Random letters are neither.
  const capitals = value.replace(/[^A-Z]/g, "").length / value.length;
  return /^[a-z]+$/.test(value) || (capitals > 0.3 && /[a-z]/.test(value));
}
