import { expect, test } from "vitest";
import { resolveMachine } from "./resolve.ts";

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
