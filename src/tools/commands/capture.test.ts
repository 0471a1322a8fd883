import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { Masker } from "../../secrets/masker.ts";
import { Capture, Redraws } from "./capture.ts";

function captured(output, pieceBytes = 4_093) {
  const file = join(scratch(), "output.log");
  const capture = new Capture(
    { file, save: (_offset, bytes) => appendFileSync(file, bytes) },
    new Masker("key"),
  );
  const bytes = Buffer.from(output);
  for (let at = 0; at < bytes.length; at += pieceBytes) capture.add(bytes.subarray(at, at + pieceBytes));
  return { text: capture.take(), saved: () => readFileSync(file, "utf8") };
}

const frames = (draw) => Array.from({ length: 20_000 }, (_, n) => draw(n + 1)).join("");

test.for([
  ["carriage returns", `${frames((n) => `\rgot ${n}`)}\r\n`, "got 20000\n"],
  ["an erased line", `${frames((n) => `\x1b[2K\x1b[1G\x1b[32mgot\x1b[0m ${n}`)}\n`, "got 20000\n"],
  ["backspaces", `got ${frames((n) => `${n}${"\b".repeat(`${n}`.length)}`)}all\n`, "got all\n"],
  ["several lines", `a\nb\n${frames((n) => `\x1b[2Aa ${n}\nb ${n}\n`)}`, "a 20000\nb 20000\n"],
  ["one line of several", `a\nb\n${frames((n) => `\x1b[2A\x1b[2K\ra ${n}\r\x1b[2B`)}`, "a 20000\nb\n"],
  ["an erased block", `a\nb\n${frames((n) => `\x1b[2F\x1b[Ja ${n}\nb\n`)}\x1b[2F\x1b[Jdone\n`, "done\n"],
])("progress that is drawn with %s crowds out nothing", ([, progress, final]) => {
  const output = `start\n${progress}ERROR: disk full\n${progress}end\n`;
  const { text, saved } = captured(output);
  expect(text.slice(0, text.indexOf("[Colours"))).toBe(`start\n${final}ERROR: disk full\n${final}end\n`);
  expect(saved()).toBe(output);
});

test("output that fits is given exactly, however it was split", () => {
  const output = "Zürich\rOslo\r\x1b[1mRome 🌍\x1b[0m\r\n";
  expect(captured(output, 1).text).toBe(output);
});

test("output that is not UTF-8 says so", () => {
  expect(captured(Buffer.from("Müller\n", "latin1")).text).toMatch(/^M\uFFFDller\n\[This is not all UTF-8/);
  expect(captured("a real \uFFFD\n").text).toBe("a real \uFFFD\n");
});

test("text that redraws nothing comes through whole", () => {
  const piece = fc.constantFrom("a", "\n", "b\n".repeat(150), "c".repeat(40_000));
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 12 }), (pieces) => {
      const redraws = new Redraws();
      expect(pieces.map((text) => redraws.write(text)).join("") + redraws.flush()).toBe(pieces.join(""));
    }),
    { seed: 3, numRuns: 200 },
  );
});
