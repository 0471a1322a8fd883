import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../../test/support/scratch.ts";
import { toolBench } from "../../test/support/tool-bench.ts";
import { LIMITS } from "../protocol/limits.ts";

const TREE = {
  "a.ts": "one\r\nNeedle two\r\n",
  "src/b.ts": "needle",
  "src/deep/c.md": "-needle\n",
  ".git/d.ts": "needle\n",
};

test("a long file is read whole, page by page", async () => {
  const text = Array.from({ length: 5_000 }, (_, n) => `${n} ${"é".repeat(n % 40)}\n`).join("");
  const bench = toolBench({ long: text });
  let read = "";
  for (let offset = 1; offset; ) {
    const page = await bench.output("read_file", { path: "long", offset });
    expect(Buffer.byteLength(page)).toBeLessThanOrEqual(LIMITS.toolOutputBytes);
    offset = Number(page.match(/offset (\d+)]$/)?.[1]);
    read += page.replace(/\[Lines.*$/, "");
  }
  expect(read).toBe(text);
});

test("an endless line is cut, and odd bytes become text", async () => {
  const bench = toolBench({
    wide: `${"x".repeat(300_000)}\nnext`,
    odd: Buffer.from("\xef\xbb\xbfa\0\xff", "latin1"),
  });
  expect(await bench.output("read_file", { path: "wide" })).toMatch(
    /^x{16000}\[the rest of this line is cut]\nnext$/,
  );
  expect(await bench.output("read_file", { path: "odd" })).toBe("a␀\uFFFD");
});

test("what is not a file is refused rather than waited on", async () => {
  const bench = toolBench(TREE);
  execFileSync("mkfifo", [join(bench.directory, "pipe")]);
  for (const tool of ["read_file", "file_write", "grep"]) {
    await expect(bench.run(tool, { path: "pipe", content: "", pattern: "a" })).rejects.toThrow(
      "not a regular file",
    );
  }
  await expect(bench.run("read_file", { path: "src" })).rejects.toThrow("is a directory");
  await expect(bench.run("read_file", { path: "absent" })).rejects.toThrow("There is no file");
});

test("list_dir marks directories and links", async () => {
  const bench = toolBench(TREE);
  symlinkSync("a.ts", join(bench.directory, "link"));
  expect(await bench.output("list_dir", {})).toBe(".git/\na.ts\nlink@\nsrc/");
});

test.for([
  ["*.ts", "a.ts\nsrc/b.ts"],
  ["src/*", "src/b.ts"],
  ["./src/**/*.{md,ts}", "src/b.ts\nsrc/deep/c.md"],
  ["**/c.md", "src/deep/c.md"],
  ["*.go", "Nothing found."],
])("glob %s", async ([pattern, found]) => {
  expect(await toolBench(TREE).output("glob", { pattern })).toBe(found);
});

test.for([
  [{ pattern: "needle" }, "src/b.ts:1:needle\nsrc/deep/c.md:1:-needle"],
  [{ pattern: "needle t.o$", ignore_case: true }, "a.ts:2:Needle two"],
  [{ pattern: "-needle" }, "src/deep/c.md:1:-needle"],
  [{ pattern: "needle", include: "*.ts" }, "src/b.ts:1:needle"],
  [{ pattern: "one", path: "a.ts" }, "a.ts:1:one"],
])("grep %j", async ([input, found]) => {
  expect(await toolBench(TREE).output("grep", input)).toBe(found);
});

test("a search follows no link out, reports a bad pattern, and says when there is more", async () => {
  const bench = toolBench({ many: "match\n".repeat(100_000) });
  symlinkSync(scratch({ secret: "needle" }), join(bench.directory, "out"));
  expect(await bench.output("grep", { pattern: "needle" })).toBe("Nothing found.");
  await expect(bench.run("grep", { pattern: "(" })).rejects.toThrow("unclosed group");
  expect(await bench.output("grep", { pattern: "match" })).toMatch(/many:500:match\n\[There are more/);
});
