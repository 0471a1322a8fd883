import { formatCredits, parseCredits } from "../../protocol/credits.ts";

const ROUGH = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const CENTS = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function count(amount: number): string {
  return ROUGH.format(amount);
}

/** Rounded for reading, but never to nothing. */
export function credits(micro: number): string {
  const amount = micro / 1e6;
  return (amount < 1 ? SMALL : ROUGH).format(amount);
}

/** For a column, whose decimal points line up. */
export function alignedCredits(micro: number): string {
  return micro > 0 && micro < 100_000 ? credits(micro) : CENTS.format(micro / 1e6);
}

export function budgetText(budget: number | null): string {
  return budget === null ? "" : formatCredits(budget);
}

export function parseBudget(text: string): number | null {
  return text.trim() ? parseCredits(text) : null;
}

export function dateOf(time: string): string {
  return new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function momentOf(time: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}
