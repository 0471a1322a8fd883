import { expect, test } from "vitest";
import { everythingIn } from "../support/scratch.ts";
import { newSudoer, startSudoFleet } from "../support/sudo.ts";
import { KEYS, openTerminal } from "../support/terminal.ts";

const PROMPT = /password for \S+:$/i;

test("a fan-out's password is typed once, and again only for the machine that refuses it", async (context) => {
  const [usual, odd] = [newSudoer(context), newSudoer(context)];
  const { machines } = await startSudoFleet({ a: usual, b: usual, c: odd, d: usual });
  const args = ["connect", "exec", "a,b,c,d", "--canary", "1", "--batch", "2", "--", "sudo id -un"];
  const terminal = openTerminal(machines[0], args);
  await terminal.shows(/On a, for ops\. sudo needs a password.*\n\$ sudo id -un\n[^$]*password for \S+:$/);
  terminal.say(usual.password);
  await terminal.shows(/On c, for ops\. sudo refused that password[\s\S]*password for \S+:$/);
  terminal.say(odd.password);
  expect(await terminal.exited).toBe(0);
  expect(terminal.text().match(/\[sudo\]/g)).toHaveLength(2);
  for (const { password } of [usual, odd]) expect(terminal.raw()).not.toContain(password.slice(-16));
});

test("a mistyped password is tried on one machine of a fan-out", async (context) => {
  const sudoer = newSudoer(context);
  const { machines } = await startSudoFleet({ a: sudoer, b: sudoer, c: sudoer });
  const terminal = openTerminal(machines[0], ["connect", "exec", "a,b,c", "--json", "--", "sudo id -un"], {
    cols: 2_000,
  });
  await terminal.shows(PROMPT);
  terminal.say("mistyped");
  await terminal.shows(/refused that password[\s\S]*password for \S+:$/);
  terminal.say(sudoer.password);
  expect(await terminal.exited).toBe(0);
  const { results } = JSON.parse(/\{"results".*/.exec(terminal.raw())[0]);
  expect(results.map(({ stderr }) => stderr).sort()).toEqual(["", "", "Sorry, try again.\n"]);
});

test("with no terminal a command says where to answer, and farhand approvals asks there", async (context) => {
  const sudoer = newSudoer(context);
  const [machine] = (await startSudoFleet({ a: sudoer })).machines;
  const running = machine.start(["connect", "exec", "a", "--", "sudo id -un"]);
  const [, id] = await running.prints(/farhand approvals allow (\w+)/);
  expect((await machine.run("approvals", "allow", id)).stderr).toContain("typed at a terminal");
  const terminal = openTerminal(machine, ["approvals", "allow", id, "--json"]);
  await terminal.shows(PROMPT);
  terminal.say(sudoer.password);
  expect(await terminal.exited).toBe(0);
  expect(terminal.raw()).not.toContain(sudoer.password.slice(-16));
  expect(await running.exited).toMatchObject({ code: 0, stdout: "root\n" });
});

test("the terminal chat masks the password for a coordinator's machines, and keeps it nowhere", async (context) => {
  const sudoer = newSudoer(context);
  const { machines, model } = await startSudoFleet({ a: sudoer, b: sudoer });
  model.call("connect", { operation: "exec", hostname: "b", command: "sudo id -un" });
  model.reply("All done.");
  const terminal = openTerminal(machines[0], ["chat", "--machine", "b"]);
  await terminal.shows("Farhand");
  terminal.say("Who is root?");
  await terminal.choose("Allow");
  await terminal.shows(/On b, for ops\. sudo needs a password[\s\S]*password for/);
  terminal.type(sudoer.password);
  await terminal.shows("•".repeat(sudoer.password.length));
  terminal.type(KEYS.enter);
  await terminal.shows("All done.");
  expect(model.results()[0]).toContain("root");
  const written = terminal.raw() + JSON.stringify(model.requests) + everythingIn(machines[0].farhandHome);
  expect(written).not.toContain(sudoer.password.slice(-16));
});
