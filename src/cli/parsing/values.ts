import { InvalidArgumentError, type Option } from "commander";
import { asHubUrl, EXPECTED_HTTP_URL, parseHttpUrl } from "../../client/hub-url.ts";
import { AnswerWanted } from "../../protocol/fleet.ts";

export const DEFAULT_PORT = 7433;

export function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Expected a number from 0 to 65535.");
}

/** A parser of a number whose digits fit `pattern`. */
export function wholeNumber(pattern: RegExp, refusal: string) {
  return (text: string): number => {
    if (pattern.test(text)) return Number(text);
    throw new InvalidArgumentError(refusal);
  };
}

export const count = wholeNumber(/^[1-9]\d{0,5}$/, "Expected a whole number above 0.");

export function tokens(text: string): number | "auto" {
  if (text === "auto") return text;
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Expected a whole number of tokens, such as 32768, or auto.");
}

export function seconds(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number of seconds above 0.");
}

export function httpUrl(text: string): URL {
  const url = parseHttpUrl(text);
  if (url) return url;
  throw new InvalidArgumentError(EXPECTED_HTTP_URL);
}

export function hubUrl(text: string): URL {
  return asHubUrl(httpUrl(text));
}

/** A parser of one of these words, in any case. */
export function oneOf<const Word extends string>(words: readonly Word[]) {
  const parse = (text: string): Word => {
    const word = words.find((known) => known === text.trim().toLowerCase());
    if (word) return word;
    throw new InvalidArgumentError(`Expected one of ${words.join(", ")}.`);
  };
  return Object.assign(parse, { words });
}

/** The words that an option takes, if its parser is `oneOf`. */
export function choicesOf({ parseArg }: Option): string[] {
  return parseArg && "words" in parseArg && Array.isArray(parseArg.words) ? parseArg.words : [];
}

export function someOf<const Word extends string>(words: readonly Word[]) {
  return (text: string, earlier: Word[] = []): Word[] => [...earlier, ...text.split(",").map(oneOf(words))];
}

const UNIT_MS: Record<string, number> = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

/** A time such as `12h`, in milliseconds. */
export function duration(text: string): number {
  const ms = spanOf(text);
  if (ms) return ms;
  throw new InvalidArgumentError("Expected a time such as 30m, 12h or 90d.");
}

function spanOf(text: string): number | undefined {
  const [, amount, unit = ""] = /^(\d{1,6})([a-z])$/.exec(text.trim()) ?? [];
  return UNIT_MS[unit] && Number(amount) * UNIT_MS[unit];
}

/** A parser of an age such as `2h`, or a date. With no zone it is local, and with no time it takes `timeOfDay`. */
export function moment(timeOfDay: string) {
  return (given: string): Date => {
    const text = given.trim();
    const age = spanOf(text);
    if (age !== undefined) return new Date(Date.now() - age);
    const date = new Date(text.length === 10 ? `${text}T${timeOfDay}` : text);
    if (/^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(date.getTime())) return date;
    throw new InvalidArgumentError(
      "Expected an age such as 30m, 2h or 7d, or a date such as 2026-03-14 or 2026-03-14T09:30.",
    );
  };
}

/** The answers that a question allows, with commas between. */
export function choices(text: string): string[] {
  const given = text.split(",").flatMap((choice) => choice.trim() || []);
  if (AnswerWanted.safeParse({ choices: given }).success) return given;
  throw new InvalidArgumentError(
    "Expected 2 to 20 different answers of up to 100 characters, such as yes,no.",
  );
}
