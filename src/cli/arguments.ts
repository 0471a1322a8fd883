import { InvalidArgumentError } from "commander";

export function portNumber(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Expected a number from 0 to 65535.");
}

export function seconds(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number of seconds above 0.");
}

export function httpUrl(text: string): URL {
  const url = URL.parse(text.trim());
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new InvalidArgumentError("Expected a URL that starts with http:// or https://.");
}

/** Ends in a slash, so that routes resolve under its path. */
export function hubUrl(text: string): URL {
  const { origin, pathname } = httpUrl(text);
  return new URL(origin + pathname.replace(/\/*$/, "/"));
}

export function oneOf<const Word extends string>(words: readonly Word[]) {
  return (text: string): Word => {
    const word = words.find((known) => known === text.trim().toLowerCase());
    if (word) return word;
    throw new InvalidArgumentError(`Expected one of ${words.join(", ")}.`);
  };
}

export function someOf<const Word extends string>(words: readonly Word[]) {
  return (text: string, earlier: Word[] = []): Word[] => [...earlier, ...text.split(",").map(oneOf(words))];
}
