import fc from "fast-check";
import { expect, test } from "vitest";
import { costOf, formatCredits, parseCredits } from "./credits.ts";

test("an amount reads back as it was written", () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 0, max: 1e15 - 1 }),
      (micro) => parseCredits(formatCredits(micro)) === micro,
    ),
    { seed: 1 },
  );
  expect([0, 100_000_000, 2_500_000].map(formatCredits)).toEqual(["0", "100", "2.5"]);
  expect([" .5 ", "3.", "007"].map(parseCredits)).toEqual([500_000, 3_000_000, 7_000_000]);
  for (const text of ["", ".", "1,5", "-1", "1e3", "0.0000001"])
    expect(() => parseCredits(text), text).toThrow("not an amount");
});

test("a cost is rounded up once, and a provider's odd counts can't make it negative", () => {
  const prices = { input: 300_000, cached_input: 30_000, output: 300_000 };
  expect(costOf({ input: 1, output: 1 }, prices)).toBe(1);
  expect(costOf({ input: 100, cached_input: 900, output: -5 }, prices)).toBe(3);
});
