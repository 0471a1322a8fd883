import { expect, test } from "vitest";
import { duration, timeAgo } from "./time.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

test.each([
  [-MINUTE, "just now"],
  [59 * MINUTE, "59 minutes ago"],
  [47 * HOUR, "47 hours ago"],
  [59 * DAY, "59 days ago"],
  [400 * DAY, "13 months ago"],
  [800 * DAY, "2 years ago"],
])("%i ms back is %s", (ms, words) => {
  expect(timeAgo(1e12 - ms, 1e12)).toBe(words);
});

test.each([
  [200, "1 second"],
  [5.5 * MINUTE, "5 minutes"],
  [HOUR, "1 hour"],
  [1.5 * HOUR, "1 hour, 30 minutes"],
  [3 * DAY + 4.5 * HOUR, "3 days, 4 hours"],
])("%i ms last %s", (ms, words) => {
  expect(duration(ms)).toBe(words);
});
