import { expect, test } from "vitest";
import { dueAfter, parseTimetable } from "./cron.ts";

function times(cron, from, count) {
  const after = dueAfter({ cron, time_zone: "Europe/Berlin" });
  let time = Date.parse(from);
  return Array.from({ length: count }, () => {
    time = after(time);
    return new Date(time).toISOString().slice(5, 16);
  });
}

test("a daily time comes once on the night that skips it, and once on the night that has it twice", () => {
  expect(times("30 2 * * *", "2027-03-27T00:00Z", 3)).toEqual(["03-27T01:30", "03-28T01:00", "03-29T00:30"]);
  expect(times("30 2 * * *", "2027-10-30T00:00Z", 3)).toEqual(["10-30T00:30", "10-31T00:30", "11-01T01:30"]);
});

test("a time that is due is always later than the moment asked about, all through both nights", () => {
  for (const cron of ["30 2 * * *", "*/20 * * * *", "0 * * * *"]) {
    const after = dueAfter({ cron, time_zone: "Europe/Berlin" });
    for (const night of ["2027-03-27T23:00Z", "2027-10-30T23:00Z"])
      for (let minutes = 0; minutes < 240; minutes += 10) {
        const moment = Date.parse(night) + minutes * 60_000;
        expect(after(moment), `${cron} after ${new Date(moment).toISOString()}`).toBeGreaterThan(moment);
      }
  }
});

test("a frequent schedule keeps its pace through the hour that comes twice", () => {
  expect(times("*/30 * * * *", "2027-10-30T23:45Z", 5)).toEqual(
    ["00:00", "00:30", "01:00", "01:30", "02:00"].map((time) => `10-31T${time}`),
  );
});

test.for([
  ["* * * * * *", "UTC", "five fields"],
  ["61 * * * *", "UTC", "61"],
  ["2027-01-01T00:00:00", "UTC", "five fields"],
  ["0 0 31 2 *", "UTC", "never comes"],
  ["@daily", "Mars/Olympus", "not a time zone"],
])("%s in %s is refused with its cause", ([cron, time_zone, cause]) => {
  expect(() => parseTimetable({ cron, time_zone })).toThrow(cause);
});

test("spacing and the case of a zone don't matter", () => {
  expect(parseTimetable({ cron: " 0  7\t* * MON-fri ", time_zone: "europe/berlin" })).toEqual({
    cron: "0 7 * * MON-fri",
    time_zone: "Europe/Berlin",
  });
});
