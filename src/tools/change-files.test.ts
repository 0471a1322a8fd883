import { chmodSync, chownSync, linkSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { applyPatch } from "diff";
import fc from "fast-check";
import { expect, test } from "vitest";
import { toolBench } from "../../test/support/tool-bench.ts";
import { unifiedDiff } from "./files/change.ts";
import { replaceText } from "./files/replace-text.ts";

/** Files are given and compared as bytes, one to a character. */
async function edit(bytes, old_text, new_text, rest = {}) {
  const context = toolBench({ file: Buffer.from(bytes, "latin1") });
  const now = () => readFileSync(join(context.directory, "file"), "latin1");
  return context.run("file_edit", { path: "file", old_text, new_text, ...rest }).then(now, (error) => {
    expect(now()).toBe(bytes);
    throw error;
  });
}

test.for([
  ["CRLF", "a\r\nb\r\nc\r\n", "b", "B", "a\r\nB\r\nc\r\n"],
  ["CRLF, with lines added", "a\r\nb\r\n", "a\nb", "a\nx\nb\ny", "a\r\nx\r\nb\r\ny\r\n"],
  ["CRLF, quoted exactly", "a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"],
  ["mixed endings", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nC\nd", "a\r\nB\nC\r\nd\n"],
  ["a BOM", "\xef\xbb\xbfa=1\nb=2\n", "a=1", "a=2", "\xef\xbb\xbfa=2\nb=2\n"],
  ["no final newline", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
  ["UTF-8", "caf\xc3\xa9=1\n", "é=1", "é=€", "caf\xc3\xa9=\xe2\x82\xac\n"],
  ["Latin-1 on another line", "# caf\xe9\nport=1\n", "port=1", "port=2", "# caf\xe9\nport=2\n"],
  [
    "Latin-1 on the same line",
    "port=1 # \xe9t\xe8\n",
    "1 # \uFFFDt",
    "22 # \uFFFDt",
    "port=22 # \xe9t\xe8\n",
  ],
  ["UTF-16LE", "\xff\xfea\0\r\0\n\0b\0", "a\nb", "€\nb", "\xff\xfe\xac\x20\r\0\n\0b\0"],
  ["UTF-16BE", "\xfe\xff\0a\0\xe9", "é", "b", "\xfe\xff\0a\0b"],
  ["repeated lines", "x\r\nx\nx\r\nend\n", "x\nend", "end", "x\r\nx\nend\n"],
  ["a dollar in the new text", "a\n", "a", "$& $1", "$& $1\n"],
  ["all of its text removed", "a\n", "a\n", "", ""],
])("in a file with %s, every other byte stays", async ([, before, old_text, new_text, after]) => {
  expect(await edit(before, old_text, new_text)).toBe(after);
});

test("text that is missing or repeated changes nothing, unless all are to be replaced", async () => {
  await expect(edit("a\n", "b", "c")).rejects.toThrow("not in the file");
  await expect(edit("aaa\n", "aa", "b")).rejects.toThrow("more than once");
  expect(await edit("a\r\nb\na", "a", "c", { replace_all: true })).toBe("c\r\nb\nc");
  expect(await edit("a\n".repeat(5_000), "a", "b", { replace_all: true })).toBe("b\n".repeat(5_000));
});

test("line endings aside, any edit is a plain replacement", () => {
  const text = (minLength, maxLength) =>
    fc.string({ unit: fc.constantFrom("a", "é", "\n"), minLength, maxLength });
  fc.assert(
    fc.property(text(0, 12), text(1, 3), text(0, 12), text(0, 4), (start, oldText, end, newText) => {
      const file = `\n${start}${oldText}${end}`;
      for (const ending of ["\n", "\r\n"]) {
        const { bytes } = replaceText(Buffer.from(file.replaceAll("\n", ending)), {
          oldText,
          newText,
          everywhere: true,
        });
        expect(bytes.toString()).toBe(file.replaceAll(oldText, newText).replaceAll("\n", ending));
      }
      const mixed = replaceText(Buffer.from(`x\r\n.${file}`), { oldText, newText, everywhere: true });
      expect(mixed.bytes.toString().replaceAll("\r", "")).toBe(`x\n.${file}`.replaceAll(oldText, newText));
    }),
    { seed: 7, numRuns: 2_000 },
  );
});

test("400,000 matches are replaced, and what would cost too much is refused", async () => {
  const everywhere = { replace_all: true };
  const lines = (line) => line.repeat(400_000);
  expect((await edit(lines("a\r\n"), "a\n", "b\nc\n", everywhere)) === lines("b\r\nc\r\n")).toBe(true);
  await expect(edit(lines("a"), "a", "b".repeat(10_000), everywhere)).rejects.toThrow("over 10 MB");
  await expect(edit(`\r\n${lines("a\n")}`, "a\n", "b\n", everywhere)).rejects.toThrow("mixed line endings");
});

test("a diff leads from the old text to the new", () => {
  const text = (maxLength) => fc.string({ unit: fc.constantFrom("a", "b\n", "\n"), maxLength, size: "max" });
  fc.assert(
    fc.property(text(20), text(6), text(6), text(30), (start, old, fresh, end) => {
      const [before, after] = [start + old + end + old, start + fresh + end + fresh];
      const diff = unifiedDiff("file", before, after);
      expect(applyPatch(before, diff)).toBe(after);
      for (const [, line, first] of diff.matchAll(/^@@ -(\d+).*\n[ -](.*)/gm))
        expect(before.split("\n")[line - 1]).toBe(first);
    }),
    { seed: 7, numRuns: 1_000 },
  );
});

test("the diff of a vast change starts where the change does, and shows both sides", () => {
  const [same, old, fresh] = ["same\n", "old\n", "new\n"].map((line) => line.repeat(100_000));
  const diff = unifiedDiff("file", same + old, same + fresh);
  expect(
    ["from line 99998 @@", "\n+new\n", "\n-old\n", "not shown]"].filter((part) => !diff.includes(part)),
  ).toEqual([]);
});

test("file_write keeps UTF-16, and doesn't write back letters that were lost in reading", async () => {
  const context = toolBench({ wide: Buffer.from("\uFEFFa", "utf16le"), legacy: Buffer.from("é", "latin1") });
  await context.run("file_write", { path: "wide", content: "é" });
  expect(readFileSync(join(context.directory, "wide"), "utf16le")).toBe("\uFEFFé");
  await expect(context.run("file_write", { path: "legacy", content: "\uFFFD!" })).rejects.toThrow(
    "not UTF-8",
  );
});

test("UTF-8 is never mixed into a file of another encoding", async () => {
  await expect(edit("# caf\xe9\nname=x\n", "x", "é")).rejects.toThrow("not UTF-8");
  await expect(edit("# caf\xe9\n", "café", "bar")).rejects.toThrow("not UTF-8");
});

test.for([
  ["file_edit", { old_text: "listen 8080", new_text: "listen 80" }],
  ["file_write", { content: "listen 80;\n" }],
])("%s keeps a file's links, owner and mode", async ([tool, input]) => {
  const context = toolBench({ "available/site": "listen 8080;\n" });
  const [real, soft, hard] = ["available/site", "enabled", "backup"].map((name) =>
    join(context.directory, name),
  );
  symlinkSync(real, soft);
  linkSync(real, hard);
  chmodSync(real, 0o640);
  if (process.getuid() === 0) chownSync(real, 33, 44);
  const { ino, mode, uid, gid } = statSync(real);

  await context.run(tool, { path: "enabled", ...input });
  expect(statSync(real)).toMatchObject({ ino, mode, uid, gid });
  expect(lstatSync(soft).isSymbolicLink()).toBe(true);
  expect(readFileSync(hard, "utf8")).toBe("listen 80;\n");
});
