import * as z from "zod";
import { FarhandError } from "../base/errors.ts";
import type { Usage } from "./model.ts";

const MILLION = 1_000_000;

/** Money is whole micro-credits everywhere, and becomes a fraction only to be shown. */
export const MicroCredits = z
  .int()
  .nonnegative()
  .max(1e15)
  .describe("Micro-credits: a millionth of a credit each");

/** A model's prices, each for a million tokens. */
export const Prices = z.object({
  input: MicroCredits,
  cached_input: MicroCredits,
  output: MicroCredits,
  cache_write: MicroCredits.optional().describe("Absent: a quarter more than input, as Anthropic charges"),
});
export type Prices = z.infer<typeof Prices>;

export const FREE: Prices = { input: 0, cached_input: 0, output: 0 };

/** A call's cost, rounded up once. A provider's counts are not trusted to be whole or in order. */
export function costOf(usage: Usage, prices: Prices): number {
  const { input, cached_input, cache_write, output } = wholeTokens(usage);
  const total =
    BigInt(input - cached_input - cache_write) * BigInt(prices.input) +
    BigInt(cached_input) * BigInt(prices.cached_input) +
    BigInt(cache_write) * BigInt(prices.cache_write ?? Math.ceil(prices.input * 1.25)) +
    BigInt(output) * BigInt(prices.output);
  return Math.min(Number((total + BigInt(MILLION - 1)) / BigInt(MILLION)), 1e15);
}

export function wholeTokens({ input, cached_input = 0, cache_write = 0, output }: Usage) {
  const whole = (count: number) => Math.min(1e9, Math.max(0, Math.ceil(count) || 0));
  const read = Math.min(whole(cached_input), whole(input));
  return {
    input: whole(input),
    cached_input: read,
    cache_write: Math.min(whole(cache_write), whole(input) - read),
    output: whole(output),
  };
}

/** Writes micro-credits as credits, such as "2.5", with no trailing zeros. */
export function formatCredits(micro: number): string {
  const fraction = String(micro % MILLION).padStart(6, "0");
  return `${Math.floor(micro / MILLION)}.${fraction}`.replace(/\.?0*$/, "");
}

export function parseCredits(text: string): number {
  const [, whole, fraction = ""] = /^(?=\.?\d)(\d{0,9})(?:\.(\d{0,6}))?$/.exec(text.trim()) ?? [];
  if (whole === undefined)
    throw new FarhandError(
      "invalid",
      `"${text}" is not an amount of credits. Write it as 20 or 2.5, with at most six decimals and no commas.`,
    );
  return Number(whole) * MILLION + Number(fraction.padEnd(6, "0"));
}
