import { FarhandError } from "../base/errors.ts";
import { type Masker, mapStrings } from "./masker.ts";
import { MASK } from "./span.ts";

// Putting values back where a model has written their masks.

/** A mask, or what is left of one that was copied badly. */
export const LIKE_A_MASK =
  /\[?secret#[0-9a-f]{6,40}\]?|\[secret#[^\]\s]{0,20}\]|\[(?:[Ss]ecret|SECRET)\W{1,3}[0-9a-fA-F]{12}\\{0,2}\]/g;

/** No shell gives these a meaning, so such a value can only be a word, or part of one. */
const INERT = /^[\p{L}\p{N}_/][\p{L}\p{N}_.,:/@%+=^#-]*$/u;
/** `NAME=MASK`, bare or quoted, among the assignments that a command starts with. */
const ASSIGNMENT = new RegExp(
  String.raw`(\s*(?:export )?\w+=)(?:(['"]?)(${MASK.source})\2|[\w.:/@-]*)(;|(?=\s))`,
  "gy",
);

export function masksIn(input: unknown): string[] {
  return [...new Set(JSON.stringify(input)?.match(LIKE_A_MASK))];
}

/** Throws if the value is not known, since the mask itself must never take its place. */
export function valueBehind(mask: string, masker: Masker): string {
  const value = masker.valueOf(mask);
  if (value !== undefined) return value;
  throw new FarhandError(
    "invalid",
    `${mask} stands for no secret that this machine knows, so nothing was done. A mask must be copied whole, ` +
      "and works only on the machine that showed it. If Farhand has restarted since, read or type the secret again.",
  );
}

export function restoreAll<T>(input: T, masker: Masker): T {
  return mapStrings(input, (text) => text.replace(LIKE_A_MASK, (mask) => valueBehind(mask, masker)));
}

/** A card shows the mask, so the value must not be able to change how the shell reads the command. */
export function restoreCommand(command: string, masker: Masker): string {
  let end = 0;
  const assignments = [...command.matchAll(ASSIGNMENT)].map(([whole, name, , mask, after]) => {
    end += whole.length;
    if (!mask) return whole;
    const value = valueBehind(mask, masker);
    if (/\p{Cc}/u.test(value))
      throw new FarhandError("invalid", `${mask} holds a control character, so no command can use it.`);
    return `${name}${INERT.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`}${after}`;
  });
  const rest = command.slice(end).replace(LIKE_A_MASK, (mask) => {
    const value = valueBehind(mask, masker);
    if (INERT.test(value)) return value;
    throw new FarhandError(
      "invalid",
      `${mask} holds characters that a shell would act on, so nothing was done. ` +
        `Start the command with SECRET=${mask}; and write "$SECRET" where it is needed.`,
    );
  });
  return assignments.join("") + rest;
}
