import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startMachines } from "../support/fleet.ts";
import { openTerminal } from "../support/terminal.ts";

/** Runs `farhand ask` on a terminal, once `script` has told each machine's model what to do. */
async function askOnTerminal(hostnames, mode, script) {
  const { machines, laptop } = await startMachines(hostnames);
  for (const { model } of machines) script(model);
  const terminal = openTerminal(laptop, ["ask", hostnames.join(), "--mode", mode, "Go"], { cols: 140 });
  const answer = async (prompt, line) => {
    await terminal.shows(prompt);
    terminal.say(line);
  };
  const made = (name) => machines.map(({ work }) => existsSync(join(work, name)));
  return { model: machines[0].model, terminal, answer, made };
}

function touching(model) {
  model.call("execute_command", { command: "touch made" });
  model.reply("Done.");
}

test("the same card from several agents is asked once, and can be answered for some of them", async () => {
  const { terminal, answer, made } = await askOnTerminal(["a", "b"], "manual", touching);
  await answer(/all 2, or name some:$/, "b");
  await answer(/deny with:$/, "y");
  await answer(/On a, for ops[\s\S]*deny with:$/, "n");
  await terminal.exited;
  expect(made("made")).toEqual([false, true]);
});

test("a command is edited at the prompt", async () => {
  const { terminal, answer, made } = await askOnTerminal(["a"], "manual", touching);
  await answer(/\[e\]dit.*deny with:$/, "e");
  await answer(/deny with: e\n\$ touch made$/, "-edited");
  expect(await terminal.exited).toBe(0);
  expect([made("made"), made("made-edited")]).toEqual([[false], [true]]);
});

test("an empty reply is refused and asked again, and a number then picks its option", async () => {
  const { model, terminal, answer } = await askOnTerminal(["a"], "plan", (model) => {
    model.call("ask_user", { question: "Which?", options: ["Red", "Blue"] });
    model.reply("Done.");
  });
  await answer(/something else:$/, "");
  await answer(/needs some text[\s\S]*something else:$/, "2");
  await terminal.exited;
  expect(model.results()).toEqual(["ops answered: Blue"]);
});
