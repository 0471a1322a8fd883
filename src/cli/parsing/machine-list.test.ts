import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { namesSeveral } from "../../fleet/targets.ts";
import { machineList } from "./machine-list.ts";

const fileOf = (content) => `@${join(scratch({ "hosts.txt": content }), "hosts.txt")}`;
const partsOf = (list) => machineList(list).split(",").filter(Boolean);

test.for([
  "web-1\nbuild #2\n!env=test",
  "\uFEFF# front, back\r\nweb-1  # the oldest, #1\r\n\r\n  build #2\t\r\n!env=test #ask first\r\n",
  "web-1\rbuild #2\r!env=test\r",
  Buffer.from("\uFEFFweb-1\r\nbuild #2\r\n!env=test\r\n", "utf16le"),
])("a file's entries take its place, however it was saved (%#)", (content) => {
  expect(partsOf(`db,${fileOf(content)},!mail`)).toEqual(["db", "web-1", "build #2", "!env=test", "!mail"]);
});

test("a file of one name counts as several, and a list with no file is left as it is", () => {
  expect(namesSeveral(machineList(fileOf("web-1")))).toBe(true);
  expect(machineList("ops@home")).toBe("ops@home");
});

test("all of an excluded file is left out", () => {
  expect(partsOf(`*,!${fileOf("a,b\nc")}`)).toEqual(["*", "!a", "!b", "!c"]);
});

test.for([
  [() => "@", "needs the path"],
  [() => "@no/such.txt", "There is no file no/such.txt"],
  [() => `@${scratch()}`, "is a folder"],
  [() => `*,!${fileOf("# nothing yet\n\n")}`, "names no machine"],
  [() => fileOf("a\n@other.txt"), /Line 2 of .* names another file/],
  [() => `*,!${fileOf("!a")}`, /Line 1 of .* is an exclusion/],
  [() => fileOf(Buffer.from("caf\xE9", "latin1")), "UTF-8"],
])("a file that can't be used names the cause (%#)", ([list, why]) => {
  expect(() => machineList(list())).toThrow(why);
});
