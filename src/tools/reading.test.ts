import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { toolBench } from "../../test/support/tool-bench.ts";
import { LIMITS } from "../protocol/limits.ts";

const TREE = { "a.ts": "", "src/b.ts": "", ".git/d.ts": "" };

test("a long file is read whole, page by page", async () => {
  const text = Array.from({ length: 5_000 }, (_, n) => `${n} ${"é".repeat(n % 40)}\n`).join("");
  const context = toolBench({ long: text });
  let read = "";
  for (let offset = 1; offset; ) {
    const page = await context.output("read_file", { path: "long", offset });
    expect(Buffer.byteLength(page)).toBeLessThanOrEqual(LIMITS.toolOutputBytes);
    offset = Number(page.match(/offset (\d+)]$/)?.[1]);
    read += page.replace(/\[Lines.*$/, "");
  }
  expect(read).toBe(text);
});

test("all of a very long line can be read, and it hides no line after it", async () => {
  const wide = `${"aé🌍".repeat(20_000)}the end`;
  const context = toolBench({ wide: `first\n${wide}\nnext` });
  expect(await context.output("read_file", { path: "wide" })).toMatch(/^first\n.*\[cut: line 2 .*]\nnext$/);
  let read = "";
  for (let column = 1; column; ) {
    const page = await context.output("read_file", { path: "wide", offset: 2, limit: 1, column });
    column = Number(page.match(/goes on at offset 2, column (\d+)]/)?.[1]);
    read += page.replace(/\n?\[.*/s, "");
  }
  expect(read).toBe(wide);
  expect(await context.output("read_file", { path: "wide", column: 9 })).toBe(
    "[Line 1 ends before column 9]",
  );
  expect(await context.output("read_file", { path: "wide", offset: 9 })).toBe("[The file has only 3 lines]");
});

test("a page is read without reaching the end of an endless line", async () => {
  const context = toolBench({ endless: "x".repeat(20_000) });
  truncateSync(join(context.directory, "endless"), 500e9);
  expect(await context.output("read_file", { path: "endless", limit: 1 })).toMatch(
    /more lines start at offset 2]$/,
  );
});

test.for([
  ["gzip data. Read it with zcat", gzipSync("text")],
  ["an ELF program", "\x7fELF\x02\x01\x01\0"],
  ["a PDF", "%PDF-1.4\n"],
  ["binary data", createHash("shake256", { outputLength: 4_000 }).digest()],
  ["NUL bytes at its start", `${"\0".repeat(9_000)}text\n`],
  ["UTF-16 with no byte order mark", Buffer.from("name;price;comment\n", "utf16le")],
])("a file that is %s gets one line", async ([what, content]) => {
  const { message } = await toolBench({ file: content })
    .run("read_file", { path: "file" })
    .catch((error) => error);
  expect(message).toContain(what);
  expect(message).not.toContain("\n");
});

const CSV = "Müller;5€\n";
const UTF16 = Buffer.from(`\uFEFF${CSV}`, "utf16le");
const WINDOWS_1252 = Buffer.from("M\xfcller;5\x80\n", "latin1");

test.for([
  ["UTF-8 with a mark", `\uFEFF${CSV}`],
  ["UTF-16LE", UTF16],
  ["UTF-16BE", Buffer.from(UTF16).swap16()],
])("%s is read and searched as text", async ([, csv]) => {
  const context = toolBench({ csv });
  expect(await context.output("read_file", { path: "csv" })).toBe(CSV);
  expect(await context.output("grep", { pattern: "^Müller" })).toBe("csv:1:Müller;5€");
});

test("a legacy encoding is named as the cause of lost letters and of no match", async () => {
  const context = toolBench({ csv: WINDOWS_1252, words: "nginx\0-g\0\uFFFD\0" });
  const lossy = /M\uFFFDller;5\uFFFD\n\[This is not all UTF-8.*Windows-1252/;
  expect(await context.output("read_file", { path: "csv" })).toMatch(lossy);
  expect(await context.output("grep", { pattern: "Müller" })).toMatch(
    /^Nothing found.\n.*put \(\?-u:\.\) in place/,
  );
  expect(await context.output("grep", { pattern: "M(?-u:.)ller" })).toMatch(lossy);
  expect(await context.output("read_file", { path: "words" })).toBe("nginx␀-g␀\uFFFD␀");
});

test.for([
  ["read_file", "conf/ngnix.conf", "Did you mean ~/conf/nginx.conf?"],
  ["read_file", "Conf/app.yml", "Did you mean ~/conf/app.yaml?"],
  ["file_edit", "conf/nginx", "Did you mean ~/conf/nginx.conf?"],
  ["grep", "conf/cafe\u0301 1.txt", "Did you mean ~/conf/café\u202f1.txt?"],
  ["list_dir", "cnof", "Did you mean ~/conf?"],
  ["glob", "conf/gone/deeper", "The nearest directory that exists is ~/conf."],
])("%s of %s offers a way on", async ([tool, path, advice]) => {
  const context = toolBench({ "conf/nginx.conf": "", "conf/app.yaml": "", "conf/café\u202f1.txt": "" });
  await expect(context.run(tool, { path, pattern: "a", old_text: "a", new_text: "" })).rejects.toThrow(
    advice.replace("~", context.directory),
  );
});

test.for(["closed/secrt", "closd/secret", "opne/secrt"])(
  "%s reveals no name in a folder that may not be listed",
  async (path) => {
    const context = toolBench({ "closed/secret": "" });
    symlinkSync("closed", join(context.directory, "open"));
    const mayRead = (real) => !real.includes("/closed");
    const { message } = await context.run("read_file", { path }, { mayRead }).catch((error) => error);
    expect(message).toMatch(/^There is no file/);
    expect(message).not.toContain("Did you mean");
  },
);

test("a large directory is listed whole, page by page", async () => {
  const names = Array.from({ length: 400 }, (_, n) => `${1_000 + n}`.padEnd(200, "x"));
  const context = toolBench(Object.fromEntries(names.map((name) => [name, ""])));
  const first = (await context.output("list_dir", {})).split("\n");
  const offset = Number(/It has 400 entries. The list goes on at offset (\d+)/.exec(first.pop())[1]);
  expect([...first, ...(await context.output("list_dir", { offset })).split("\n")]).toEqual([
    ...names,
    "[It has 400 entries]",
  ]);
});

test("what is not a file is refused rather than waited on", async () => {
  const context = toolBench(TREE);
  execFileSync("mkfifo", [join(context.directory, "pipe")]);
  for (const tool of ["read_file", "file_write", "grep"]) {
    await expect(context.run(tool, { path: "pipe", content: "", pattern: "a" })).rejects.toThrow(
      "not a regular file",
    );
  }
  await expect(context.run("read_file", { path: "src" })).rejects.toThrow("is a directory");
  await expect(context.run("read_file", { path: "absent" })).rejects.toThrow("There is no file");
});

test("list_dir marks directories and links", async () => {
  const context = toolBench(TREE);
  symlinkSync("a.ts", join(context.directory, "link"));
  expect(await context.output("list_dir", {})).toBe(".git/\na.ts\nlink@\nsrc/");
});
