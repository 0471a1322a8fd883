import { expect, test } from "vitest";
import { clipTo } from "../../agent/clip.ts";
import { previewChange } from "../../tools/files/change.ts";
import { changesOf } from "./tool-calls.ts";

const path = "/srv/my app/é.txt";
function diffOf(before, after) {
  const sides = { before: Buffer.from(before), after: Buffer.from(after) };
  return previewChange({ path, ...sides, shown: sides, moves: [] }).diff;
}
const numbered = (mark, count) => Array.from({ length: count }, (_, n) => `${mark}${n}\n`).join("");

test("each hunk is a change of its own, under the file's real path", () => {
  const middle = numbered("", 20);
  expect(changesOf(diffOf(`-- a\n${middle}end`, `++ b\n${middle}end\n`))).toEqual([
    { type: "diff", path, oldText: "-- a\n0\n1\n2\n", newText: "++ b\n0\n1\n2\n" },
    { type: "diff", path, oldText: "17\n18\n19\nend", newText: "17\n18\n19\nend\n" },
  ]);
});

test.for([
  ["was cut in the middle", clipTo(diffOf("", numbered("a", 500)), { bytes: 1_000, lines: 40 })],
  ["was cut at its end", diffOf("", `${"a".repeat(300_000)}\n`)],
  ["replaces the whole file", diffOf(numbered("a", 3_000), numbered("b", 3_000))],
])("a diff that %s is shown as it came, and never as a smaller change", ([, diff]) => {
  const [shown, ...rest] = changesOf(diff);
  expect(shown.content.text).toContain(diff.trimEnd());
  expect(rest).toEqual([]);
});
