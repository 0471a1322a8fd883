import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Masker, restoreAll, restoreCommand } from "./masker.ts";

const masker = new Masker("key");
const run = (command) => execFileSync("sh", ["-c", restoreCommand(command, masker)], { encoding: "utf8" });

test("a variable at a command's start gets any value exactly", () => {
  const values = fc.string({ unit: fc.constantFrom(..."ab'\"\\$`(); &|<>#*!~"), minLength: 1 });
  const property = fc.property(values, fc.constantFrom("", "'", '"'), (value, quote) => {
    expect(run(`A=1 SECRET=${quote}${masker.maskOf(value)}${quote}; printf %s "$SECRET"`)).toBe(value);
  });
  fc.assert(property, { seed: 14, numRuns: 40 });
});

test("a plain value can stand anywhere in a command", () => {
  expect(run(`echo "user:${masker.maskOf("made-up.1")}"`)).toBe("user:made-up.1\n");
});

test.for(["echo §", "sh -c 'echo §'", "echo 'a; B=§ '", "A='x B=§ '"])(
  "%s can't hide a second command in a value",
  (command) => {
    const mask = masker.maskOf("x'; echo hidden; '");
    expect(() => run(command.replace("§", mask))).toThrow("characters that a shell would act on");
  },
);

test("a mask that is unknown, cut short or escaped is refused", () => {
  const mask = masker.maskOf("made-up.1");
  for (const text of [
    new Masker("other").maskOf("made-up.1"),
    `${mask.slice(0, 15)}]`,
    "[secret#…]",
    mask.toUpperCase(),
    mask.replace("#", "\\#"),
    mask.replace("#", " #"),
    `\\${mask.slice(0, -1)}\\]`,
  ])
    expect(() => restoreAll({ text }, masker)).toThrow("stands for no secret");
});
