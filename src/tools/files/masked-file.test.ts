import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { madeUpKey, SECRETS } from "../../../test/support/secret-corpus.ts";
import { toolBench } from "../../../test/support/tool-bench.ts";
import { Masker } from "../../secrets/masker.ts";
import { MaskedFile } from "./masked-file.ts";

const CONFIG = "user: app\npassword: app\nport: 5432\n";
const KEY = "key";
const maskOf = (value) => new Masker(KEY).maskOf(value);

function withFile(content) {
  const context = toolBench({ f: content });
  return {
    read: (input = {}) => context.output("read_file", { path: "f", ...input }, { masker: new Masker(KEY) }),
    // Each call has a masker that has seen nothing, as after a restart.
    call: (tool, input) => context.output(tool, { path: "f", ...input }, { masker: new Masker(KEY) }),
    bytes: () => readFileSync(join(context.directory, "f")),
  };
}

test("whatever is read and written back keeps its secrets", async () => {
  for (const { text, values } of SECRETS.filter(({ text }) => !text.includes("\0"))) {
    const file = withFile(`${text}\n`);
    const shown = await file.read();
    for (const value of values) expect(shown).not.toContain(value);
    await file.call("file_write", { content: `# new\n${shown}` });
    expect(file.bytes().toString()).toBe(`# new\n${text}\n`);
  }
});

test.for([
  ["CRLF", (text) => Buffer.from(text.replaceAll("\n", "\r\n"))],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["a legacy encoding", (text) => Buffer.from(text, "latin1")],
])("an edit across a mask keeps the secret's bytes in a file with %s", async ([, encode]) => {
  const file = withFile(encode("password: pässw0rd\nport: 1\n"));
  const [line] = (await file.read()).split(/\r?\n/);
  await file.call("file_edit", { old_text: `${line}\nport: 1`, new_text: `port: 2\n${line}` });
  expect(file.bytes()).toEqual(encode("port: 2\npassword: pässw0rd\n"));
});

test("replacing a word everywhere changes neither a secret nor its mask", async () => {
  const file = withFile(`${CONFIG}note: secret\n`);
  for (const word of ["app", "secret"])
    await file.call("file_edit", { old_text: word, new_text: "shop", replace_all: true });
  expect(file.bytes().toString()).toBe("user: shop\npassword: app\nport: 5432\nnote: shop\n");
});

test("a secret is replaced by its mask or its whole value, and a guess at a part of it finds nothing", async () => {
  const file = withFile("password: made-up-1\n");
  await expect(file.call("file_edit", { old_text: "password: made", new_text: "x" })).rejects.toThrow(
    "not in the file",
  );
  await file.call("file_edit", { old_text: maskOf("made-up-1"), new_text: "made-up-2" });
  await file.call("file_edit", { old_text: "password: made-up-2", new_text: "password: made-up-3" });
  expect(file.bytes().toString()).toBe("password: made-up-3\n");
});

test("a mask whose value is not known is never written", async () => {
  const file = withFile(CONFIG);
  for (const mask of [maskOf("another-1"), `${maskOf("app").slice(0, -3)}]`])
    await expect(file.call("file_write", { content: `password: ${mask}\n` })).rejects.toThrow(
      "stands for no secret",
    );
  expect(file.bytes().toString()).toBe(CONFIG);
});

test("a file that holds a mask as text can be rewritten", async () => {
  const file = withFile(`It showed ${maskOf("another-1")}\n`);
  await file.call("file_write", { content: `${await file.read()}More\n` });
  expect(file.bytes().toString()).toBe(`It showed ${maskOf("another-1")}\nMore\n`);
});

test.for([
  ["moved with its name", "port: 1\n  db_password: §\n", false],
  ["copied", "password: §\nold_password: §\n", true],
  ["stripped of its name", "note: §\n", true],
])("a secret that is %s is judged by where it ends up", ([, content, moves]) => {
  const file = new MaskedFile(Buffer.from("password: made-up-1\n"), content, new Masker(KEY));
  const changed = Buffer.from(file.translate(content.replaceAll("§", maskOf("made-up-1"))));
  expect(file.finish(changed).moves).toEqual(moves ? [maskOf("made-up-1")] : []);
});

test("no page or search shows a piece of a key, or of a secret that its cut runs through", async () => {
  const { lines, body } = madeUpKey("RSA", 40);
  const key = withFile(lines.join("\n"));
  expect(await key.read({ offset: 20, limit: 1 })).toContain(maskOf(body[18]));
  expect(await key.call("grep", { pattern: body[18].replaceAll("+", ".") })).toBe(`f:20:${maskOf(body[18])}`);

  const value = "Zq7".repeat(10);
  const long = withFile(
    `${"x ".repeat(7_990)}password=${value} ${"y ".repeat(45)}needle ${"z ".repeat(300)}\n`,
  );
  const views = [long.read(), long.read({ column: 16_001 }), long.call("grep", { pattern: "needle" })];
  for (const view of await Promise.all(views)) {
    expect(view).toContain(maskOf(value));
    expect(view).not.toContain("Zq7");
  }
});
