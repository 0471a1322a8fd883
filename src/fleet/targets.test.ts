import { expect, test } from "vitest";
import { describeCompletions, resolveMachine } from "./targets.ts";

const machines = [
  { id: "aa11", hostname: "web", name: null },
  { id: "bb22", hostname: "web-2", name: "Shop" },
  { id: "cc33ee", hostname: "shop", name: "web-2" },
  { id: "dd44", hostname: "db", name: "Ledger" },
];

test.for([
  ["BB22", "bb22"],
  ["WEB", "aa11"],
  ["web-2", "bb22"],
  ["Shop", "cc33ee"],
  ["ledger", "dd44"],
  ["led", "dd44"],
  ["cc33", "cc33ee"],
])("%s is %s", ([name, id]) => {
  expect(resolveMachine(machines, name).id).toBe(id);
});

test("a name that fits several lists them, and an empty one or two digits of an id fit none", () => {
  expect(() => resolveMachine(machines, "sh")).toThrow('web-2 ("Shop", bb22), shop ("web-2", cc33ee)');
  expect(() => resolveMachine(machines.slice(0, 1), "")).toThrow("No machine");
  expect(() => resolveMachine(machines, "cc")).toThrow("No machine");
});

test.for([
  ["web-1", "web-10"],
  ["10.0.0.1", "10.0.0.15"],
  ["pg-9", "pg-9.6"],
])("%s is not short for %s, by hostname or by friendly name", ([name, other]) => {
  for (const names of [{ hostname: other }, { hostname: "x", name: other }])
    expect(() => resolveMachine([{ id: "aa11", ...names }], name)).toThrow("No machine");
});

test("a prefix may end with a whole number", () => {
  const fleet = ["web-1.example.com", "web-10.example.com"].map((hostname) => ({ id: "aa11", hostname }));
  expect(resolveMachine(fleet, "web-1")).toBe(fleet[0]);
});

test("only the names that were completed are described", () => {
  expect(describeCompletions(machines, "WEB, led,web-*,bb22")).toEqual(['"led" is taken to mean db.']);
});
