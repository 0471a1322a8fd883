import { version } from "../../package.json";

export const VERSION: string = version;

/** Compares versions number by number, so that 0.10.0 is newer than 0.9.0. */
export function isNewer(one: string, other: string): boolean {
  const [ones = [], others = []] = [one, other].map((text) =>
    text.split(".").map((part) => Number.parseInt(part, 10)),
  );
  return (ones.map((part, at) => part - (others[at] ?? 0)).find(Boolean) ?? 0) > 0;
}
