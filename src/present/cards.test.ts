import { expect, test } from "vitest";
import { answerOf, cardChoices, describeStakes, linePrompt } from "./cards.ts";

const command = { kind: "approval", command: "ls\x1b", for_approver: true };

test("someone who is no approver can only deny a card that needs one", () => {
  expect(cardChoices(command, false).map(({ answer }) => answer.answer)).toEqual(["deny", "deny"]);
});

test("an edit starts from the command with nothing hidden, and allows what was written", () => {
  const edit = cardChoices(command).find(({ id }) => id === "edit");
  expect(edit.input.prefilled).toBe("ls\\u{1b}");
  expect(answerOf(edit, "pwd")).toEqual({ answer: "allow", command: "pwd" });
});

test("an approval says when its command has standard input", () => {
  expect(describeStakes({ ...command, has_input: true })).toContain("standard input");
  expect(describeStakes(command)).not.toContain("standard input");
});

test.for([
  [command, "Allow? [y]es, [a]lways, [e]dit, [n]o, or a note to deny with: "],
  [{ kind: "approval", path: "/a" }, "Allow? [y]es, [a]lways, [n]o, or a note to deny with: "],
  [{ kind: "question", options: [{ label: "Red" }] }, "A number, or something else: "],
  [{ kind: "question", options: [] }, "Your answer: "],
  [
    { kind: "plan", modes: ["edit", "manual"] },
    "Plan: carry out in [e]dit, carry out in [m]anual, [d]ismiss, or notes to send it back with: ",
  ],
])("a line prompt names each choice's key: %j", ([card, prompt]) => {
  expect(linePrompt(card, cardChoices(card))).toBe(prompt);
});
