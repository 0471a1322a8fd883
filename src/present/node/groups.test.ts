import { expect, test } from "vitest";
import { formGroups } from "../../fleet/grouping.ts";
import { COMMON_LINES } from "../groups.ts";
import { formatGroups } from "./groups.ts";

const shown = (...outputs) => {
  const results = outputs.map((output, n) => ({
    id: `${n}`,
    hostname: `m${n}`,
    status: "ok",
    exit_code: 0,
    ...(typeof output === "string" ? { stdout: output } : output),
  }));
  return formatGroups(formGroups(results), {});
};
const config = (changes = {}) =>
  Array.from({ length: 40 }, (_, n) => changes[n] ?? (n % 4 === 3 ? "}" : `setting ${n};`)).join("\n");

test("tables that all differ show their heading once, however their columns are padded", () => {
  expect(shown("Disk  Use\nsda   40%\n", "Disk  Use\nsda   91%\n", "Disk     Use\nnvme0n1  7%\n")).toBe(
    `3 different results\n\n${COMMON_LINES}\n      Disk  Use\nm0  + sda   40%\nm1  + sda   91%\nm2  + nvme0n1  7%`,
  );
});

test("long files that all differ show the shared lines once, and where each departs from them", () => {
  const text = shown(
    config({ 1: "name a;" }),
    config({ 1: "name b;" }),
    config({ 1: "name c;", 30: "odd;" }),
    "oops",
  );
  expect(text.match(/setting 20;/g)).toHaveLength(1);
  expect(text).toContain("m0  ok\n  @@ line 2\n  + name a;\n\n");
  expect(text).toContain("m2  ok\n  @@ line 2\n  + name c;\n  @@ line 31\n  - setting 30;\n  + odd;\n\n");
  expect(text).toMatch(/m3 {2}ok\n {2}oops$/);
});

test("an outlier is shown against the majority, be it only in order or spacing", () => {
  expect(shown("a\nb\nc", "a\nb\nc", "a\nc\nb")).toMatch(/largest group:\n {2}- b\n {2}\+ b$/);
  expect(shown("a\nb c", "a\nb  c")).toContain("m1  ok\n  - b c\n  + b  c");
});

test("one machine's order of lines takes nothing from what the others have in common", () => {
  expect(shown("top\nb\na\n0", "top\na\nb\n1", "top\na\nb\n2")).toContain("    top\n    a\n    b\n");
});

test("no line is called common or lacking where it could not be compared", () => {
  const masked = (digest) => ({ stdout: "user=app\nkey=[secret#0123456789ab]", digest });
  expect(shown(masked("1"), masked("2")).match(/\+ key=/g)).toHaveLength(2);
  const cut = { stdout: "a\nb\n", truncated: true };
  expect(shown("a\nb\nc", "a\nb\nc", cut)).toMatch(
    /m2 {2}ok\n {2}\[No difference in the lines shown.\]\n {2}\[The output is cut here.\]$/,
  );
});

test("the output of checks that pass is shown only if it differs", () => {
  const checked = (stdout) => ({ stdout: "", check: { status: "ok", exit_code: 0, stdout } });
  expect(shown(checked("v2"), checked("v2"))).not.toContain("v2");
  expect(shown(checked("v2"), checked("v1"))).toMatch(/said: v2[\s\S]*said: v1/);
});

test("ten thousand different outputs are each shown", () => {
  const text = shown(...Array.from({ length: 10_000 }, (_, n) => `Disk Use\nsda ${n}`));
  expect([text.match(/Disk Use/g).length, text.match(/\+ sda/g).length]).toEqual([1, 10_000]);
});
