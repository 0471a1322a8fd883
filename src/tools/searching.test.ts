import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../../test/support/scratch.ts";
import { toolBench } from "../../test/support/tool-bench.ts";

const TREE = {
  "a.ts": "one\r\nNeedle two\r\n",
  "src/b.ts": "needle",
  "src/deep/c.md": "-needle\n",
  ".git/d.ts": "needle\n",
};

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
  const context = toolBench({ many: "match\n".repeat(100_000) });
  symlinkSync(scratch({ secret: "needle" }), join(context.directory, "out"));
  expect(await context.output("grep", { pattern: "needle" })).toMatch(
    /^Nothing found.\n\[Links were not followed.*: out]$/,
  );
  await expect(context.run("grep", { pattern: "(" })).rejects.toThrow("unclosed group");
  expect(await context.output("grep", { pattern: "match" })).toMatch(/many:500:match\n\[There are more/);
});

test("a search whose ripgrep is killed is an error", async () => {
  const context = toolBench({ many: "match\n".repeat(500_000) });
  const spawned = [];
  const note = (child) => spawned.push(child.process);
  subscribe("child_process", note);
  onTestFinished(() => void unsubscribe("child_process", note));
  let killed = false;
  // At the first hit ripgrep is still at work, since the rest of its output doesn't fit in the pipe.
  function mayRead() {
    if (!killed) spawned[0].kill("SIGKILL");
    killed = true;
    return false;
  }
  await expect(context.run("grep", { pattern: "match" }, { mayRead })).rejects.toThrow("ended by SIGKILL");
});

test("a match far into a long line is shown, with the column at which read_file finds it", async () => {
  const context = toolBench({ min: `${"é".repeat(100_000)}port=8443${"x".repeat(100_000)}\nport=1\n` });
  const [long, short] = (await context.output("grep", { pattern: "port=" })).split("\n");
  const [, column] = /^min:1:…é{50}port=8443x+… \[.* column (\d+)]$/.exec(long);
  expect(short).toBe("min:2:port=1");
  expect(await context.output("read_file", { path: "min", column: Number(column) })).toMatch(/^port=8443/);
});

test("rotated logs and logs with NULs are not passed over", async () => {
  const context = toolBench({
    "a.log": "\0\0\nneedle\n",
    "b.log.gz": gzipSync("needle\n"),
    "c.log": "needle\n",
  });
  expect((await context.output("grep", { pattern: "needle" })).split("\n")).toEqual([
    expect.stringMatching(/^a.log: matches, but has binary data/),
    "b.log.gz:1:needle",
    "c.log:1:needle",
  ]);
  expect(await context.output("grep", { pattern: "needle", path: "a.log" })).toBe("a.log:2:needle");
});

test("a file that could not be read is named", async () => {
  const context = toolBench({ "torn.gz": gzipSync("hay").subarray(0, 12) });
  expect(await context.output("grep", { pattern: "needle" })).toMatch(
    /^Nothing found.\n\[Could not be read: torn.gz/,
  );
});

test("ignored files are searched when nothing else matches", async () => {
  const context = toolBench({
    ".git/HEAD": "",
    ".gitignore": "out/",
    "out/app.log": "needle hay",
    src: "hay",
  });
  expect(await context.output("grep", { pattern: "hay" })).toBe("src:1:hay");
  expect(await context.output("grep", { pattern: "needle" })).toMatch(/^out\/app.log:1:.*\n.*git ignores]$/);
  expect(await context.output("glob", { pattern: "*.log" })).toMatch(/^out\/app.log\n.*git ignores]$/);
});

test("a folder of links doesn't look empty", async () => {
  const context = toolBench({ "available/site": "listen 80;" });
  mkdirSync(join(context.directory, "enabled"));
  symlinkSync("../available/site", join(context.directory, "enabled/site"));
  expect(await context.output("glob", { pattern: "enabled/*" })).toMatch(/not followed.*: enabled\/site]$/);
});

test("what may not be read is said to be left out, in words that don't depend on what it holds", async () => {
  const context = toolBench({ "open.txt": "hay", "private.env": "needle", "private/name.txt": "needle" });
  const search = (tool, pattern) =>
    context.output(
      tool,
      { pattern },
      { mayRead: (path) => !path.includes("/private", context.directory.length) },
    );
  expect(await search("grep", "needle")).toMatch(/^Nothing found.\n\[Left out.*: private.env, private\/]$/);
  expect(await search("grep", "absent")).toBe(await search("grep", "needle"));
  expect(await search("glob", "n*.txt")).toMatch(/^Nothing found.\n\[Left out.*: private\/]$/);
  expect(await search("glob", "z*.txt")).toBe(await search("glob", "n*.txt"));
});
