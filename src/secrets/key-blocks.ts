import { captured, lineBefore, MASK, matchAt, type Span } from "./patterns.ts";

// Private keys, which take many lines. Each line of the body is a secret of its own, and the markers stay.

const LABEL = "(?:[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1)";
const BEGIN = new RegExp(`---- ?BEGIN ${LABEL} ?-{4,5}|Private-Lines: \\d{1,3}`, "g");
const END = new RegExp(`---- ?END ${LABEL} ?----`, "g");

/** A whole key on the line of its BEGIN, as JSON or an unquoted `echo` gives it. */
const INLINE_BODY = /(?:[ \t]|\\{1,2}[rn])*([A-Za-z0-9+/=](?:[A-Za-z0-9+/=\\ ]*[A-Za-z0-9+/=])?)/dy;
const REST_OF_LINE = /[^\r\n]{0,400}(?:\r\n?|\n)/y;
const LINE = /([^\r\n]{0,8000})(?:\r\n?|\n|$)/y;
/** Base64 at a line's end. It may be quoted as in source code, and follow a prefix such as grep's or a log's. */
const BODY = /(?<![A-Za-z0-9+/=\\])([A-Za-z0-9+/=]+)(?:\\[rn]|["'`,;\\ \t]|(?<=["' ])[+.]){0,8}$/d;
/** The grep tool masks a key's full lines one by one, and can't tell its short last line from a word. */
const MASKED_BODY = new RegExp(`${MASK.source}$`);
const HEADER = /(?:Proc-Type|DEK-Info|Version|Comment): |(?:^|[:\d+-])[ \t]{0,40}$/;

/** A key that was encoded once more, as Kubernetes does. This is how "-----BEGIN" then starts. */
const ENCODED_PEM = /(?<![A-Za-z0-9+/])(LS0tLS1CRUdJT[A-Za-z0-9+/]{40,}={0,2})/dg;

/** The lines of the longest usual key, RSA with 8,192 bits. */
export const KEY_LINES = 110;
/** Room for such a key, in characters or bytes. */
export const KEY_LENGTH = 8_000;
const MAX_HEADERS = 5;

export const KEY_HINT = /----|Private-Lines/;

export function findKeys(text: string): Span[] {
  return [
    ...[...text.matchAll(BEGIN)].flatMap((begin) => bodyAfter(text, begin.index, begin[0].length)),
    ...[...text.matchAll(END)].flatMap((end) => bodyBefore(text, end.index)),
    ...captured(text, ENCODED_PEM, (pem) => atob(pem.slice(0, 48)).includes("PRIVATE")),
  ];
}

function bodyAfter(text: string, marker: number, length: number): Span[] {
  const inline = matchAt(INLINE_BODY, text, marker + length);
  const [start = 0, end = 0] = inline?.indices?.[1] ?? [];
  if (/[A-Za-z0-9+/]{16}/.test(inline?.[1] ?? ""))
    return [{ start, end: end - (/(?:\\{1,2}[rn]){1,2}$/.exec(text.slice(end - 6, end))?.[0].length ?? 0) }];

  const spans: Span[] = [];
  const inDiff = /^\+(?!\+)/.test(lineBefore(text, marker, 200));
  const rest = matchAt(REST_OF_LINE, text, marker + length);
  let headers = 0;
  let begun = false;
  for (let at = rest ? marker + length + rest[0].length : text.length; at < text.length; ) {
    const [whole, line = ""] = matchAt(LINE, text, at) ?? [];
    if (!whole || line.includes("----")) break;
    const from = inDiff ? 1 : 0;
    const body = bodyOf(line.slice(from), at + from);
    const value = body ? text.slice(body.start, body.end) : "";
    // Only the last line is short. A plain word is more likely what follows a key that was cut off.
    const isLast = begun && /^.+[A-Z\d=]/.test(value) && !/\w /.test(line.slice(0, -value.length));
    if (!begun && HEADER.test(line) && value.length < 40) {
      if (++headers > MAX_HEADERS) break;
    } else {
      if (body && (value.length >= 16 || isLast)) spans.push({ ...body, context: marker });
      else if (!MASKED_BODY.test(line)) break;
      begun = true;
    }
    at += whole.length;
  }
  return spans;
}

/** The end of a key whose start is not in the text, as `tail` gives it. */
function bodyBefore(text: string, marker: number): Span[] {
  const lines = lastLines(text, marker - lineBefore(text, marker, 200).length);
  return lines.flatMap(({ line, at }) => bodyOf(line, at) ?? []);
}

/** Where the lines start that an END marker could still show to be a key's. `end` is the start of a line. */
export function undecidedFrom(text: string, end: number): number {
  return lastLines(text, end).at(-1)?.at ?? end;
}

/** The base64 of a line that holds nothing else, and is as wide as a key's. */
export function fullKeyLine(line: string): string | undefined {
  const value = line.trim();
  return /^[A-Za-z0-9+/]{64,76}$/.test(value) && looksEncoded(value) ? value : undefined;
}

/** A hash in hex has letters of one case. */
function looksEncoded(value: string): boolean {
  return /[a-z]/.test(value) && /[A-Z]/.test(value);
}

/** The full lines of base64 just before `end`, and up to two short ones after them, last first. */
function lastLines(text: string, end: number): { line: string; at: number }[] {
  const lines: { line: string; at: number }[] = [];
  let full = 0;
  for (let at = end; at > 0 && lines.length < KEY_LINES; ) {
    const ending = text.endsWith("\r\n", at) ? 2 : 1;
    const line = lineBefore(text, at - ending, 400);
    at -= line.length + ending;
    const value = BODY.exec(line)?.[1];
    if (value === undefined || line.includes("----")) break;
    if (value.length >= 60 && looksEncoded(value)) full++;
    else if (full > 0 || lines.length === 2) break;
    lines.push({ line, at });
  }
  return full > 0 ? lines : [];
}

function bodyOf(line: string, at: number): Span | undefined {
  const [start, end] = BODY.exec(line)?.indices?.[1] ?? [];
  return start === undefined || end === undefined ? undefined : { start: at + start, end: at + end };
}
