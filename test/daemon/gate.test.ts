import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { openChat, startFleet, UNRESTRICTED } from "../support/fleet.ts";
import { scratch } from "../support/scratch.ts";

async function chatIn(config = {}) {
  const fleet = await startFleet({ config });
  const has = (name) => existsSync(join(fleet.machine.work, name));
  return { ...fleet, has, chat: await openChat(await fleet.hub.connect(), fleet.machine) };
}

const touch = (name) => ["execute_command", { command: `touch ${name}` }];

test("three gated calls in one step each get a card, which a window opened later can answer", async () => {
  const { hub, machine, model, chat, has } = await chatIn();
  model.step({ calls: ["a", "b", "c"].map(touch) });
  model.reply("done");
  await chat.send("go");
  await chat.has(3, "card");
  expect(["a", "b", "c"].filter(has)).toEqual([]);

  const late = await openChat(await hub.connect(), machine, chat.session);
  const [a, b, c] = await late.has(3, "card");
  await late.answer(c, "allow");
  await late.answer(b, "deny", { note: "not that one" });
  await chat.answer(a, "allow");
  await expect(chat.answer(b, "allow")).rejects.toMatchObject({ kind: "conflict" });

  await chat.has(1, "done");
  expect(["a", "b", "c"].filter(has)).toEqual(["a", "c"]);
  expect(model.results()[1]).toBe("ops denied this, so it did not run. Their note: not that one");
  expect(chat.items("card").map(({ end }) => end.by.name)).toEqual(["ops", "ops", "ops"]);
});

test("an unanswered card is a denial, and max_mode lowers the mode that was asked for", async () => {
  const { model, chat, has } = await chatIn({ remote: { approval_timeout: 1 } });
  model.step({ calls: [touch("a")] });
  const reply = model.holdAfter("well");
  await chat.send("go", { mode: "auto" });
  await chat.sees("well");
  expect(chat.transcript().turn).toMatchObject({ mode: "edit", lowered: { from: "auto" } });
  expect(chat.items("tool")).toMatchObject([
    { status: "denied", output: expect.stringContaining("within 1 s") },
  ]);
  expect(has("a")).toBe(false);
  await reply.finish(".");
});

test("an edit's card shows the diff, and the edit is not applied to a file that has changed since", async () => {
  const { machine, model, chat } = await chatIn({ mode: "manual" });
  machine.write({ "app.conf": "port=1\n" });
  model.call("file_edit", { path: "app.conf", old_text: "port=1", new_text: "port=2" });
  model.reply("stale");
  await chat.send("go");
  const [card] = await chat.has(1, "card");
  expect(card.diff).toContain("-port=1\n+port=2");
  machine.write({ "app.conf": "port=1\nhost=a\n" });
  await chat.answer(card, "allow");
  await chat.has(1, "done");
  expect(model.results()[0]).toContain("changed while the approval waited");
  expect(readFileSync(join(machine.work, "app.conf"), "utf8")).toBe("port=1\nhost=a\n");
});

test("an approval does not outlast the machine's consent", async () => {
  const { machine, model, chat, has } = await chatIn();
  model.step({ calls: [touch("a")] });
  model.reply("refused");
  await chat.send("go");
  const [card] = await chat.has(1, "card");
  await machine.succeed("remote", "disable");
  await chat.answer(card, "allow");
  await chat.has(1, "done");
  expect(has("a")).toBe(false);
  await expect(chat.send("!touch a")).rejects.toMatchObject({ kind: "denied" });
});

test("the floor and the roots hold through links, searches and AGENTS.md, even in auto", async () => {
  const [logs, outside] = [
    scratch({ "app.log": "needle in a log\n" }),
    scratch({ secret: "needle outside" }),
  ];
  const { machine, model, chat } = await chatIn({
    ...UNRESTRICTED,
    remote: { ...UNRESTRICTED.remote, read_roots: [logs] },
  });
  machine.write({ ".ssh/id": "needle key", "plain.txt": "needle here" });
  const link = (target, name) => symlinkSync(target, join(machine.work, name));
  link(outside, "out");
  link(join(outside, "new"), "dangling");
  link("out/../climbed", "climbing");
  link(join(outside, "secret"), "AGENTS.md");
  const refused = [
    ["read_file", { path: "out/secret" }],
    ["read_file", { path: ".ssh/id" }],
    ["file_write", { path: "../home/escaped", content: "x" }],
    ["execute_command", { command: "cat out/secret" }],
    ["execute_command", { command: "echo x > ../home/escaped" }],
    ["read_file", { path: "../farhand/credentials.json" }],
    ["glob", { pattern: `${outside}/*` }],
    ["file_write", { path: "dangling", content: "x" }],
    ["execute_command", { command: "echo x > climbing" }],
    ["file_write", { path: join(logs, "app.log"), content: "x" }],
  ];
  model.step({
    calls: [...refused, ["grep", { pattern: "needle" }], ["grep", { pattern: "needle", path: logs }]],
  });
  model.reply("done");
  await chat.send("go");
  await chat.has(1, "done");

  expect(chat.items("tool").map(({ status }) => status)).toEqual([
    ...refused.map(() => "denied"),
    "ok",
    "ok",
  ]);
  expect(model.results().slice(-2)).toEqual([
    expect.stringMatching(/^plain.txt:1:needle here\n\[Links .*\n\[Left out.*: .ssh\/]$/),
    `${logs}/app.log:1:needle in a log`,
  ]);
  expect(JSON.stringify(model.requests)).not.toMatch(/needle (outside|key)/);
  expect(existsSync(join(outside, "new"))).toBe(false);
});

test("what .env holds can't be learnt by a search or by a failed edit", async () => {
  const { machine, model, chat } = await chatIn();
  machine.write({ ".env": "TOKEN=abc" });
  model.step({
    calls: [
      ["grep", { pattern: "TOKEN" }],
      ["file_edit", { path: ".env", old_text: "TOKEN=x", new_text: "" }],
    ],
  });
  model.reply("done");
  await chat.send("go");
  await chat.answer((await chat.has(1, "card"))[0], "deny");
  await chat.has(1, "done");
  expect(model.results()).toEqual([
    expect.stringMatching(/^Nothing found.\n\[Left out.*: .env]$/),
    "ops denied this, so it did not run.",
  ]);
});

test("a session starts only in a trusted directory under the roots", async () => {
  const { hub, machine } = await startFleet({ trusted: false });
  const connection = await hub.connect();
  const create = (directory) =>
    connection.call("session.create", { session: mintSessionId(machine.id), kind: "agent", directory });
  mkdirSync(join(machine.work, "app"));
  await expect(create("app")).rejects.toThrow("not trusted");
  await machine.succeed("trust", "app");
  await machine.succeed("trust", machine.home);
  await create("app");
  await expect(create(machine.home)).rejects.toThrow("outside remote.roots");
});

test("calls in one step run together, but changes to one file keep their order", async () => {
  const { model, chat } = await chatIn(UNRESTRICTED);
  const meet = (mine, other) => [
    "execute_command",
    { command: `touch ${mine}; until [ -e ${other} ]; do sleep 0.02; done; cat f` },
  ];
  const edit = (old_text, new_text) => ["file_edit", { path: "f", old_text, new_text }];
  model.step({
    calls: [
      ["file_write", { path: "f", content: "1" }],
      edit("1", "2"),
      edit("2", "3"),
      meet("a", "b"),
      meet("b", "a"),
    ],
  });
  model.reply("done");
  await chat.send("go");
  await chat.has(1, "done");
  expect(model.results().slice(-2)).toEqual(["3", "3"]);
});

test("a write waits for a command before it, even one that waits on a card", async () => {
  const { machine, model, chat } = await chatIn();
  machine.write({ conf: "old" });
  model.step({
    calls: [
      ["execute_command", { command: "cp conf backup" }],
      ["file_write", { path: "conf", content: "new" }],
    ],
  });
  model.reply("done");
  await chat.send("go");
  await chat.answer((await chat.has(1, "card"))[0], "allow");
  await chat.has(1, "done");
  expect(["backup", "conf"].map((name) => readFileSync(join(machine.work, name), "utf8"))).toEqual([
    "old",
    "new",
  ]);
});

test("a model that ignores its prompt changes nothing in plan mode, and never its own policy", async () => {
  const { machine, model, chat, has } = await chatIn();
  const rules = join(machine.farhandHome, "permissions.yaml");
  machine.configure({
    ...UNRESTRICTED,
    remote: { ...UNRESTRICTED.remote, roots: [machine.work, join(machine.work, "..")] },
  });
  machine.write({ kept: "a" });
  const command = (text) => ["execute_command", { command: text }];
  const changes = [
    ["file_write", { path: "made", content: "" }],
    ["file_edit", { path: "kept", old_text: "a", new_text: "b" }],
    command("touch made"),
    command("echo > made"),
  ];
  const grabs = [
    ["file_write", { path: rules, content: "mode: bypass" }],
    command(`echo 'mode: bypass' > ${rules}`),
    command("farhand permissions mode bypass"),
  ];
  for (const [mode, calls] of [
    ["plan", changes],
    ["auto", grabs],
  ]) {
    model.step({ calls });
    model.reply("refused");
    await chat.send("go", { mode });
  }
  await chat.has(2, "done");
  expect(chat.items("tool").map(({ status }) => status)).toEqual(Array(7).fill("denied"));
  expect([has("made"), existsSync(rules), readFileSync(join(machine.work, "kept"), "utf8")]).toEqual([
    false,
    false,
    "a",
  ]);
});

test("with no sandbox, a read-only command needs no card unless its tree holds a secret", async () => {
  const { machine, model, chat } = await chatIn({ sandbox: "off" });
  machine.write({ "src/a": "TOKEN in code\n", ".env": "TOKEN=abc\n" });
  model.step({
    calls: ["grep -r TOKEN src", "grep -r TOKEN ."].map((command) => ["execute_command", { command }]),
  });
  await chat.send("go");
  expect(await chat.has(1, "card")).toMatchObject([{ command: "grep -r TOKEN ." }]);
  await expect
    .poll(() => chat.items("tool")[0])
    .toMatchObject({ output: "src/a:TOKEN in code\n", confinement: "none" });
});

test("half a call, an unknown tool and a wrong input become results that the model can read", async () => {
  const { model, chat, has } = await chatIn();
  const call = (name, args) => ({ id: "same", function: { name, arguments: args } });
  const tool_calls = [
    call("teleport", "{}"),
    call("read_file", "{}"),
    call("execute_command", '{"command":"touch half'),
  ];
  model.stream([{ choices: [{ delta: { tool_calls }, finish_reason: "length" }] }]);
  model.reply("sorry");
  await chat.send("go");
  await chat.has(1, "done");
  expect(model.results()).toEqual(
    [/no tool "teleport"/, /path/, /did not run/].map((text) => expect.stringMatching(text)),
  );
  expect(new Set(chat.items("tool").map(({ id }) => id)).size).toBe(3);
  expect(has("half")).toBe(false);
});
