import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startMachines } from "../support/fleet.ts";
import { openTerminal } from "../support/terminal.ts";

const has = ({ work }, name) => existsSync(join(work, name));

function startAsking(laptop, machines, mode) {
  const terminal = openTerminal(laptop, ["ask", machines, "--mode", mode, "Go"], { cols: 140 });
  async function answer(prompt, line) {
    await terminal.shows(prompt);
    terminal.say(line);
  }
  return { terminal, answer };
}

function touching(model) {
  model.call("execute_command", { command: "touch made" });
  model.reply("Done.");
}

test("the same card from several agents is asked once, and can be answered for some of them", async () => {
  const { hub, laptop, machines } = await startMachines(["a", "b", "c"]);
  const [a, b, c] = machines;
  await hub.api("machines.update", { machine: b.id, name: "Blue box" });
  await hub.api("machines.update", { machine: c.id, name: "Cellar" });
  for (const { model } of [a, b]) touching(model);
  c.model.reply("Done.");
  await c.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "right" } }).exited;
  const { terminal, answer } = startAsking(laptop, "a,b,c", "manual");
  // The password prompt holds the terminal until both cards have come, however slow one machine is.
  await terminal.shows("Machine password for Cellar");
  const waiting = async () => JSON.parse((await laptop.start(["approvals", "--json"]).exited).stdout);
  await expect.poll(waiting).toHaveLength(2);
  expect(await laptop.succeed("approvals")).toContain("On Blue box, for ops");
  terminal.say("right");
  await answer(/Blue box.*, for ops[\s\S]*all 2, or name some:$/, "blue box");
  await answer(/deny with:$/, "y");
  await answer(/On a, for ops[\s\S]*deny with:$/, "n");
  await terminal.exited;
  expect([has(a, "made"), has(b, "made")]).toEqual([false, true]);
});

test("a command is edited at the prompt", async () => {
  const { laptop, machines } = await startMachines(["a"]);
  touching(machines[0].model);
  const { terminal, answer } = startAsking(laptop, "a", "manual");
  await answer(/\[e\]dit.*deny with:$/, "e");
  await answer(/deny with: e\n\$ touch made$/, "-edited");
  expect(await terminal.exited).toBe(0);
  expect(["made", "made-edited"].map((name) => has(machines[0], name))).toEqual([false, true]);
});

test("an empty reply is refused and asked again, and a number then picks its option", async () => {
  const { laptop, machines } = await startMachines(["a"]);
  const [{ model }] = machines;
  model.call("ask_user", { question: "Which?", options: ["Red", "Blue"] });
  model.reply("Done.");
  const { terminal, answer } = startAsking(laptop, "a", "plan");
  await answer(/something else:$/, "");
  await answer(/needs some text[\s\S]*something else:$/, "2");
  await terminal.exited;
  expect(model.results()).toEqual(["ops answered: Blue"]);
});

test("someone who is no approver waits for one, with no choice that the machine would refuse", async () => {
  const { hub, laptop, machines } = await startMachines(["a"]);
  machines[0].setRules({ ask: ["execute_command(touch *)"] });
  const env = { FARHAND_API_KEY: await hub.addUser("sam", "--allow", "run") };
  const terminal = openTerminal(laptop, ["connect", "exec", "a", "--", "touch made"], { cols: 140, env });
  await terminal.shows(/caller's terminal[\s\S]*Only an approver[\s\S]*It waits for an approver\.$/);

  const listed = await laptop.succeed("approvals");
  expect(listed).not.toContain("Only an approver");
  const [id] = listed.split("\n");
  await laptop.start(["approvals", "allow", id], { env }).exited;
  await laptop.succeed("approvals", "allow", id);
  expect(await terminal.exited).toBe(0);
  expect(await laptop.succeed("audit")).toMatch(
    /approved by ops.*\n.*denied.*touch made +\(They are no approver/,
  );
});
