import { expect, test } from "vitest";
import { momentOf } from "./format.ts";

test("a moment is named by the reader's calendar, and not by the hours since", () => {
  const now = new Date(2025, 2, 10, 0, 10).getTime();
  const day = (...date) => momentOf(new Date(...date).getTime(), { now });
  expect(day(2025, 2, 9, 23, 50)).toMatch(/^yesterday, /);
  expect(day(2025, 2, 10, 23, 50)).toMatch(/^today, /);
  expect(day(2025, 2, 11, 0, 0)).toMatch(/^tomorrow, /);
  expect(day(2025, 2, 8, 23, 50)).not.toMatch(/day, |2025/);
  expect(day(2024, 2, 10, 0, 0)).toContain("2024");
});
