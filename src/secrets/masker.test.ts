import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { INNOCENT, madeUpKey, SECRETS } from "../../test/support/secret-corpus.ts";
import { Masker } from "./masker.ts";
import { MaskedStream } from "./stream.ts";

const masker = new Masker("a machine's key");

function expected({ text, values }) {
  return values.reduce((masked, value) => masked.replace(value, masker.maskOf(value)), text);
}

function streamed(text, sizes) {
  const stream = new MaskedStream(masker);
  let shown = "";
  for (let [at, turn] = [0, 0]; at < text.length; turn++) {
    const size = sizes[turn % sizes.length];
    shown += stream.write(text.slice(at, at + size));
    at += size;
  }
  return shown + stream.flush();
}

describe("the corpus", () => {
  test.each(SECRETS)("masks the secret, and nothing else: $name", (sample) => {
    const masked = masker.mask(sample.text);
    expect(masked).toBe(expected(sample));
    expect(masked).not.toBe(sample.text);
    expect(masker.mask(masked)).toBe(masked);
  });

  test.each(INNOCENT)("leaves alone: %s", (text) => {
    expect(masker.mask(text)).toBe(text);
  });

  const samples = [...SECRETS, ...INNOCENT.map((text) => ({ text, values: [] }))];

  test("gives the same result a character at a time", () => {
    for (const sample of samples) expect(streamed(sample.text, [1])).toBe(expected(sample));
  });

  test("gives the same result in any order, however it is chunked", () => {
    const chosen = fc.array(fc.constantFrom(...samples), { minLength: 1, maxLength: 30, size: "max" });
    const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 20 }), fc.integer({ min: 1, max: 2_000 })), {
      minLength: 1,
    });
    const property = fc.property(chosen, sizes, (some, cuts) => {
      const text = some.map((sample) => sample.text).join("\n$ next.\n");
      expect(streamed(text, cuts)).toBe(some.map(expected).join("\n$ next.\n"));
    });
    fc.assert(property, { seed: 14, numRuns: 300 });
  });
});

describe("a stream", () => {
  test("shows the plain start of a line before the line has ended", () => {
    const stream = new MaskedStream(masker);
    expect(stream.write("Fetching the index ...")).toBe("Fetching the index ...");
    expect(stream.write(" with password=hun")).toBe(" with ");
  });

  test("masks a secret anywhere in a line that is too long to hold", () => {
    const line = Array.from({ length: 6_000 }, (_, at) => `{"id":${at},"password":"made-up-${at}"}`).join(
      ",",
    );
    const stream = new MaskedStream(masker);
    const pieces = line.match(/.{1,5000}/g).map((piece) => stream.write(piece));
    expect(pieces.join("").length).toBeGreaterThan(line.length / 2);
    expect(pieces.join("") + stream.flush()).toBe(masker.mask(line));
    expect(masker.mask(line)).not.toContain("made-up");
  });

  test("shows a prompt or a plain word at a pause, but not the start of a secret", () => {
    const atPause = (text) => {
      const stream = new MaskedStream(masker);
      return stream.write(text) + stream.pause();
    };
    for (const text of ["ready", "Password: ", "copied 42%", "Enter passphrase for key '/k':"])
      expect(atPause(text)).toBe(text);
    expect(atPause("using postgres://app:hun")).toBe("using ");
    expect(atPause("Authorization: Bearer abc")).toBe("");
  });

  test("shows a last line of base64 once the shell prompts again", () => {
    const stream = new MaskedStream(masker);
    const text = `${madeUpKey().body[0]}\r\nada@web-1:~$ `;
    expect(stream.write(text) + stream.pause()).toBe(text);
  });

  test("masks a value that comes after its prompt was flushed", () => {
    const stream = new MaskedStream(masker);
    const shown = [stream.write("Password: "), stream.flush(), stream.write("hunter2\n")];
    expect(shown.join("")).toBe(`Password: ${masker.maskOf("hunter2")}\n`);
  });
});

test("a mask depends on the machine's key, so that nobody else can test a guess against it", () => {
  expect(new Masker("a machine's key").maskOf("hunter2")).toBe(masker.maskOf("hunter2"));
  expect(new Masker("another key").maskOf("hunter2")).not.toBe(masker.maskOf("hunter2"));
});

test("a field's name gives its value away in structured input", () => {
  const input = { user: "ada", login: { password: "hunter2" }, args: ["--token=abc123def456"] };
  expect(masker.maskAll(input)).toEqual({
    user: "ada",
    login: { password: masker.maskOf("hunter2") },
    args: [`--token=${masker.maskOf("abc123def456")}`],
  });
});

test("UTF-16 that is printed as it is gives nothing away", () => {
  const printed = Buffer.from("password=hunter2\r\n", "utf16le").toString();
  expect(masker.mask(printed).replaceAll("\0", "")).toMatch(/^password=\[secret#\w+\]\r\n$/);
});

test("a released value is masked with no name beside it", () => {
  const own = new Masker("key");
  own.release("made-up-9");
  expect(own.mask("it is made-up-9.")).toBe(`it is ${own.maskOf("made-up-9")}.`);
});

test("a key's last line is masked when the lines before it already are", () => {
  const { lines } = madeUpKey();
  const hits = lines.map((line, at) => `tls.pem:${at + 1}:${line}`).join("\n");
  const partly = hits.replace(/[\w+/]{64}/g, (line) => masker.maskOf(line));
  expect(masker.mask(partly)).toBe(masker.mask(hits));
});

test("a key keeps its number of lines", () => {
  const { lines } = madeUpKey();
  expect(masker.mask(lines.join("\n")).split("\n")).toHaveLength(lines.length);
});

test.for([
  "PGPASSWORD=abc1;reboot",
  `: 'password="abc'; reboot; : '"'`,
  'PGPASSWORD="abc`reboot`" psql',
  "PASSWORD=abc1|reboot",
  "PASSWORD=abc1>/sbin/reboot",
])("a mask hides no command in %s", (command) => {
  expect(masker.maskCommand(command)).toContain("reboot");
  expect(masker.maskCommand(masker.maskCommand(command))).toContain("reboot");
});

test("a quoted password in a command is masked whole, whatever it holds", () => {
  const value = "a;b|c &d";
  expect(masker.maskCommand(`PGPASSWORD='${value}' psql`)).toBe(`PGPASSWORD='${masker.maskOf(value)}' psql`);
});
