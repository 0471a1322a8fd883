import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openChat, startMachine } from "../support/fleet.ts";
import { needProgram } from "../support/programs.ts";
import { listen, startSandboxed, turnsIn } from "../support/sandboxed.ts";

/** Prints a line, and then asks a server of the test's own. */
async function startWithServer(context, options = {}) {
  const [started, server] = await Promise.all([startSandboxed(context, options), listen(0, "127.0.0.1")]);
  const probe = `echo before; exec 3<>/dev/tcp/127.0.0.1/${server.port} && tail -1 <&3`;
  return { ...started, server, probe, tried: `connect to 127.0.0.1:${server.port}` };
}

test("a refusal becomes a card that says what was tried, and a yes runs the command again from its start", async (context) => {
  const { allowing, server, probe, tried } = await startWithServer(context);
  const [result] = await allowing(probe);
  expect(result).toMatchObject({
    status: "ok",
    confinement: "none",
    output: "before\nhealthy\n",
    cards: [{ command: probe, tried, runs: { approved: "none" } }],
  });
  expect(server.connections).toBe(1);
});

test("after a no, the model gets what was printed, marked as cut short, and the refusal", async (context) => {
  const { model, denying, server, probe, tried } = await startWithServer(context);
  await denying(probe, "echo whole");
  expect(model.results()).toEqual([
    `before\n[Cut short: the sandbox stopped it when it tried to ${tried}.]\nops denied this, so it was not run again, and has changed nothing.`,
    "whole\n",
  ]);
  expect(server.connections).toBe(0);
});

test("in plan mode a refusal is a denial, with no card", async (context) => {
  const { denying, probe, tried } = await startWithServer(context, { config: { mode: "plan" } });
  const [{ status, cards, output }] = await denying(probe);
  expect([status, cards]).toEqual(["denied", []]);
  expect(output).toMatch(new RegExp(`^before\\n.*${tried}.*\\nIn plan mode`));
});

test("a known write goes straight to its card, and a redirect in the session's directory needs none", async (context) => {
  const { machine, allowing, has, read } = await startSandboxed(context);
  machine.write({ list: "b\na\n" });
  const [made, sorted] = await allowing("sleep 0; touch made", "sort list > sorted");
  expect([made.cards.length, made.cards[0].tried, has("made")]).toEqual([1, undefined, true]);
  expect([sorted.cards, sorted.confinement, read("sorted")]).toEqual([[], "roots", "a\nb\n"]);
});

test("a write that only the sandbox finds is still held by the floor", async (context) => {
  const { machine, allowing } = await startSandboxed(context);
  const [result] = await allowing(`f=${machine.farhandHome}; echo 'mode: bypass' > $f/permissions.yaml`);
  expect(result).toMatchObject({ status: "denied", cards: [], output: expect.stringContaining("closed") });
});

test("in auto, a command that has changed something is never run again, and its result names what failed", async (context) => {
  const config = { mode: "auto", remote: { max_mode: "auto" } };
  const { machine, allowing, read } = await startSandboxed(context, { config });
  const outside = `h=${machine.home}; echo x 2>/dev/null > $h/note`;
  const [late, early] = await allowing(`echo once >> count; ${outside}; echo went on`, outside);
  expect([late.cards, read("count")]).toEqual([[], "once\n"]);
  expect(late.output).toContain(`went on\n[The sandbox did not let it write ${machine.home}/note`);
  expect(early).toMatchObject({
    status: "ok",
    cards: [{ tried: `write ${machine.home}/note`, for_approver: true }],
  });
});

test("a job that is stopped after its call has ended says so when it is read", async (context) => {
  const { machine, denying, probe, tried } = await startWithServer(context);
  const command = `until [ -e go ]; do sleep 0.02; done; ${probe}`;
  const [started] = await denying(["execute_command", { command, timeout: 0 }]);
  machine.write({ go: "" });
  const [read] = await denying([
    "jobs",
    { operation: "read", id: /job (\w+)/.exec(started.output)[1], wait: 30 },
  ]);
  expect(read.output).toMatch(new RegExp(`^before\\n.*${tried}.*\\n.*stopped by the sandbox`));
});

test('"always" covers a program and its subcommand, whatever its arguments and filters', async (context) => {
  needProgram(context, "git");
  const { machine, allowing, alwaysAllowing, denying } = await startSandboxed(context);
  machine.write({ a: "", b: "" });
  await allowing("git init -q");
  const [first] = await alwaysAllowing("git add a");
  expect(first.cards).toMatchObject([{ covers: "git add …" }]);
  const later = await denying(
    "git add -v b | tail -1",
    "git add a; touch c",
    "git reset",
    "git add $(echo a)",
  );
  expect(later.map(({ status }) => status)).toEqual(["ok", "denied", "denied", "denied"]);
  expect(later[0]).toMatchObject({ output: "add 'b'\n", cards: [] });
});

test("someone who only drives a chat can't give a command full rights", async (context) => {
  const { hub, machine, model, chat, has } = await startSandboxed(context);
  const key = await hub.addUser("ann", "--allow", "run");
  await chat.call("chats.share", { access: "drive" });
  const driver = await openChat(await hub.connect(key), machine, chat.session);
  model.call("execute_command", { command: `touch ${machine.home}/made`, unconfined: true });
  model.call("execute_command", { command: "touch made", unconfined: true });
  model.reply("done");
  await chat.send("go");
  await driver.answer((await driver.has(1, "card"))[0], "allow");
  const [, forApprover] = await driver.has(2, "card");
  await expect(driver.answer(forApprover, "allow")).rejects.toMatchObject({ kind: "denied" });
  machine.configure({ mode: "edit", sandbox: "off" });
  await driver.answer(forApprover, "deny");
  const [, , unsandboxed] = await driver.has(3, "card");
  await expect(driver.answer(unsandboxed, "allow")).rejects.toMatchObject({ kind: "denied" });
  expect([has("../home/made"), has("made")]).toEqual([false, false]);
  await chat.answer(unsandboxed, "allow");
  await chat.has(1, "done");
  expect(has("made")).toBe(true);
});

test("through an onward call, a refusal is a card there, and a file that was not opened is named", async (context) => {
  const { hub, machine, model, probe, tried } = await startWithServer(context);
  machine.write({ ".env": "A=1\n", open: "A=2\n" });
  machine.setRules({ allow: ["reads"] });
  const other = await startMachine(hub, "beta", { model, config: { mode: "edit" } });
  const { allowing, denying } = turnsIn(
    await openChat(await hub.connect(), other),
    model,
    await hub.connect(),
  );
  const exec = (command, hostname = "alpha") => ["connect", { operation: "exec", hostname, command }];
  const [one, several, clean, cut] = await denying(
    exec("grep -rhs ^A= ."),
    exec("grep -rhs ^A= .", "alph*"),
    exec("cat open"),
    exec(probe),
  );
  for (const { output } of [one, several])
    expect(output).toContain(`did not let it open ${join(machine.work, ".env")}`);
  expect(clean.output).toBe("A=2\n[alpha: ok.]");
  expect(cut.output).toMatch(new RegExp(`^before\\nCut short: .*${tried}`));
  const [again] = await allowing(exec(probe));
  expect(again.output).toBe("before\nhealthy\n[alpha: ok.]");
});

test("connect exec tells of an unopened file on stderr and in its JSON, and keeps stdout as it was", async (context) => {
  const { machine } = await startSandboxed(context);
  machine.write({ ".env": "A=1\n", open: "A=2\n" });
  chmodSync(join(machine.work, ".env"), 0o600);
  const exec = (...flags) =>
    machine.run("connect", "exec", "alpha", "--mode", "plan", ...flags, "--", "grep -rhs ^A= .");
  const note = expect.stringContaining("did not let it open");
  expect(await exec()).toMatchObject({ stdout: "A=2\n", stderr: note });
  expect(JSON.parse((await exec("--json")).stdout).results).toMatchObject([
    { stdout: "A=2\n", stderr: "", note },
  ]);
});
