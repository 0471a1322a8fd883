import { expect, test } from "vitest";
import { taskOf } from "./draft.ts";

const choicesOf = (choices) => taskOf({ kind: "ask", text: "Up?", choices }).choices;

test("choices that the hub would refuse are refused in plain words", () => {
  expect(choicesOf("yes, no, yes")).toEqual(["yes", "no"]);
  for (const typed of ["yes", "yes, Yes.", `yes, ${"n".repeat(101)}`])
    expect(() => choicesOf(typed)).toThrow("Give 2 to 20 different choices");
});
