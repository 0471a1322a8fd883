import { expect, test } from "vitest";
import {
  describeCompletions,
  namesSeveral,
  offlineError,
  resolveList,
  resolveMachine,
  resolveMachines,
  resolveSavedList,
} from "./targets.ts";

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
  expect(describeCompletions(machines, "WEB, led,web-*,bb22,!cc33")).toEqual([
    '"led" is taken to mean db.',
    '"!cc33" is taken to leave out shop.',
  ]);
});

test("a tagged name is a target, borne or not, and its digits fit no glob", () => {
  const namesakes = [
    { id: "aaaaa1-0", hostname: "web", name: "web~aaaaa1" },
    { id: "bbbbb2-0", hostname: "WEB", name: "Shop" },
    { id: "ccccc3-0", hostname: "db-1", name: null },
  ];
  const ids = (list) => resolveMachines(namesakes, list).map(({ id }) => id[0]);
  expect(["web~aaaaa1", "web~BBBBB2", "*1", "web*,!web~aaaaa1"].map(ids)).toEqual([
    ["a"],
    ["b"],
    ["c"],
    ["b"],
  ]);
  expect(() => ids("web")).toThrow('"web" could be web~aaaaa1, WEB ("Shop", bbbbb2-0).');
});

const fleet = [
  { id: "aa11", hostname: "web-1", name: null, labels: { env: "prod" } },
  { id: "bb22", hostname: "web-2", name: "Shop", labels: { env: "prod", Role: "Canary" } },
  { id: "cc33", hostname: "web-30", name: null, labels: { env: "staging" } },
  { id: "dd44", hostname: "db-1", name: null, labels: { env: "prod" } },
];
const hostnames = (list) => resolveMachines(fleet, list).map(({ hostname }) => hostname);

test.for([
  ["web-*,!web-2", "web-1 web-30"],
  ["web-*, ! SHOP ", "web-1 web-30"],
  ["env=prod,!db-*", "web-1 web-2"],
  ["*,!role = can*", "web-1 web-30 db-1"],
  ["web-1,web-2,!web-2,web-2", "web-1"],
  ["web-?,!db-1", "web-1 web-2"],
  ["*-*0,*b*1,!d?-1", "web-30 web-1"],
])("%s is %s, wherever its exclusion stands", ([list, expected]) => {
  expect(hostnames(list).join(" ")).toBe(expected);
  expect(hostnames(list.split(",").reverse().join()).sort()).toEqual(expected.split(" ").sort());
});

test.for([
  ["web-*,!web-3", '"!web-3" matches no machine'],
  ["web-*,!wbe-*", '"!wbe-*" matches no machine'],
  ["web-*,!env=prd", '"!env=prd" matches no machine'],
  ["web-*,!", '"!" matches no machine'],
  ["web-*,!!web-1", '"!!web-1" matches no machine'],
  ["web-* !web-1", "No machine in this workspace matches"],
  ["*,!web", '"!web" could be web-1'],
  ["web-1,!env=prod", "No machine is left"],
  ["!web-1", 'write "*,!web-1"'],
  [",!web-1,!db-1", "only leaves machines out"],
  ["@hosts.txt", "Only the command line"],
])("%s is refused", ([list, why]) => {
  expect(() => hostnames(list)).toThrow(why);
});

test("an exclusion that is one machine's hostname and another's friendly name is ambiguous", () => {
  expect(() => resolveMachines(machines, "*,!web-2")).toThrow('"!web-2" could be');
});

test("an exclusion alone counts as several", () => {
  expect(["!a", " !a", "a!"].map(namesSeveral)).toEqual([true, true, false]);
});

test("among some machines, a part must reach one of them, but an exclusion may name any", () => {
  const among = (list) => resolveList(fleet, list, ["aa11", "bb22"]).machines.map(({ id }) => id);
  expect(among("*,!web-2,!db-1")).toEqual(["aa11"]);
  expect(() => among("web-1,db-*")).toThrow('can\'t reach "db-*"');
});

test("10,000 names, prefixes or patterns resolve within the limit on comparisons, which wide patterns meet", () => {
  const many = Array.from({ length: 10_000 }, (_, n) => ({
    id: `id-${n}`,
    hostname: `web-${n}.example.com`,
    name: null,
    labels: { slot: `${n}.` },
  }));
  const listOf = (part) => many.map((_, n) => part(n)).join();
  for (const part of [
    (n) => `web-${n}.example.com`,
    (n) => `web-${n}`,
    (n) => `web-${n}.*`,
    (n) => `slot=${n}.`,
  ])
    expect(resolveMachines(many, listOf(part)).map(({ id }) => id)).toEqual(many.map(({ id }) => id));
  expect(() =>
    resolveMachines(
      many,
      listOf((n) => `*-${n}.*`),
    ),
  ).toThrow("too many wide patterns");
});

test("a machine that is too old to link is not told to start its daemon", () => {
  const machine = { id: "0123456789", hostname: "old", last_seen: null };
  expect(offlineError({ ...machine, version: "0.1.0" }).message).toMatch(
    /0\.1\.0, is too old.*connect upgrade/,
  );
  expect(offlineError({ ...machine, version: "0.2.0" }).message).toContain('"farhand daemon" is running');
});

test.for([
  ["web-2", "bb22"],
  ["gone, led, db", "dd44"],
  ["*,!web-2,!twin,!gone", "aa11 dd44"],
  ["twin", ""],
])("the saved list %s means: %s", ([list, ids]) => {
  const twins = ["ee55", "ff66"].map((id) => ({ id, hostname: "twin", name: `twin~${id}` }));
  const found = resolveSavedList([...machines, ...twins], list);
  expect(found.map(({ id }) => id).join(" ")).toBe(ids);
});
