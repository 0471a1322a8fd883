import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  lendModel,
  openChat,
  startAsk,
  startFleet,
  startHub,
  startMachine,
  UNRESTRICTED,
} from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const command = (text) => ["execute_command", { command: text }];

/** A machine that `ops` owns, or that is shared, and a chat on it by the teammate `dev`. */
async function teammateOn({ shared = false, config = {} } = {}) {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const key = shared ? await hub.succeed("hub", "key", "create", "ops", "--enrol", "--shared") : hub.key;
  const machine = await startMachine(hub, "alpha", { model, key, config });
  const [ops, dev] = [await hub.connect(), await hub.connect(await hub.addUser("dev", "--allow", "run"))];
  const chat = await openChat(dev, machine);
  const answerAs = (connection, card, answer, more = {}) =>
    connection.call("card.answer", {
      session: chat.session,
      id: crypto.randomUUID(),
      card: card.id,
      answer,
      ...more,
    });
  return {
    hub,
    model,
    machine,
    ops,
    dev,
    chat,
    answerAs,
    has: (name) => existsSync(join(machine.work, name)),
  };
}

test.for([false, true])("a teammate can't approve their own way in (shared: %s)", async (shared) => {
  const { hub, machine, ops, chat, answerAs, has } = await teammateOn({ shared, config: UNRESTRICTED });
  await chat.send("!touch made", { mode: "auto" });
  const [card] = await chat.has(1, "card");
  expect(card).toMatchObject({ for_approver: true, caller: { name: "dev" } });
  for (const [answer, more] of [["allow"], ["always"], ["allow", { command: "touch other" }]]) {
    await expect(chat.answer(card, answer, more)).rejects.toMatchObject({ kind: "denied" });
  }
  const bystander = await hub.connect(
    await hub.addUser("bystander", "--allow", "run", ...(shared ? [] : ["--admin"])),
  );
  expect(await bystander.call("cards.list", { machine: machine.id })).toEqual([]);
  await expect(answerAs(bystander, card, "allow")).rejects.toMatchObject({ kind: "conflict" });
  expect(has("made")).toBe(false);

  expect(await ops.call("cards.list", { machine: machine.id })).toMatchObject([
    { card: { id: card.id }, answerable: true },
  ]);
  await expect(ops.call("session.subscribe", { session: chat.session, after: 0 })).rejects.toMatchObject({
    kind: "not_found",
  });
  await answerAs(ops, card, "allow");
  await chat.has(1, "done");
  expect([has("made"), chat.items("card")[0].end.by.name]).toEqual([true, "ops"]);
});

test("a shared machine allows reads until it has rules, and an edit of them applies at the next call", async () => {
  const { machine, chat } = await teammateOn({ shared: true });
  const outcome = async () => {
    const count = chat.items("done").length;
    await chat.send("!uname");
    await chat.has(count + 1, "done");
    return chat.items("tool").at(-1).status;
  };
  expect(await outcome()).toBe("ok");
  await machine.succeed("permissions", "mode", "strict");
  expect(await outcome()).toBe("ok");
  await machine.succeed("permissions", "remove", "reads");
  expect(await outcome()).toBe("denied");
  machine.setRules({ allow: ["reads", "exec_command(ls)"] });
  await expect(chat.send("!uname")).rejects.toThrow(
    /permissions.yaml:3: allow.1: .*Did you mean "execute_command"/,
  );
});

test("always covers that command in that session, and never outranks a deny", async () => {
  useProcesses("daemon");
  const { machine, model, ops, dev, chat, answerAs } = await teammateOn();
  const turn = async (window, text) => {
    model.call(...command(text));
    model.reply("done");
    await window.send("go");
  };
  await turn(chat, "touch a");
  await answerAs(ops, (await chat.has(1, "card"))[0], "always");
  await chat.has(1, "done");
  await machine.crash();
  await machine.restart();
  await turn(chat, "touch a");
  await chat.has(2, "done");

  await turn(chat, "touch a b");
  await chat.answer((await chat.has(2, "card"))[1], "deny");
  await chat.has(3, "done");
  const another = await openChat(dev, machine);
  await turn(another, "touch a");
  await another.answer((await another.has(1, "card"))[0], "deny");
  await another.has(1, "done");
  machine.setRules({ deny: ["execute_command(touch *)"] });
  await turn(chat, "touch a");
  await chat.has(4, "done");
  expect(chat.items("tool").map(({ status }) => status)).toEqual(["ok", "ok", "denied", "denied"]);
});

test("an edited command is judged afresh, and the original never runs", async () => {
  const { machine, model, ops, chat, answerAs, has } = await teammateOn();
  machine.setRules({ mode: "bypass", ask: ["execute_command(mkdir *)"], deny: ["execute_command(ln *)"] });
  model.step({ calls: ["touch a", "touch b", "touch c"].map(command) });
  model.reply("done");
  await chat.send("go");
  const cards = await chat.has(3, "card");
  for (const [index, edited] of ["touch free", "ln -s a denied", "mkdir asked"].entries()) {
    await chat.answer(cards[index], "allow", { command: edited });
  }
  const second = (await chat.has(4, "card"))[3];
  expect(second).toMatchObject({ command: "mkdir asked", for_approver: true });
  await answerAs(ops, second, "allow");
  await chat.has(1, "done");
  expect(["a", "b", "c", "free", "denied", "asked"].filter(has)).toEqual(["free", "asked"]);
  expect(model.results()[1]).toMatch(
    /^\[dev changed the command to: ln -s a denied]\n.*the rule execute_command\(ln \*\)/,
  );
});

test("a card never shows a teammate what they may not read", async () => {
  const { machine, model, chat } = await teammateOn();
  machine.write({ ".env": "TOKEN=old-value\n" });
  model.call("file_write", { path: ".env", content: "TOKEN=new\n" });
  await chat.send("go");
  expect((await chat.has(1, "card"))[0].input).toMatchObject({ content: "TOKEN=new\n" });
  expect(JSON.stringify(chat.transcript())).not.toContain("old-value");
});

test("an answer that is sent twice runs the command once", async () => {
  useProcesses("daemon");
  const { machine, ops, chat } = await teammateOn();
  await chat.send("!mkdir once");
  const answer = {
    session: chat.session,
    id: "same",
    card: (await chat.has(1, "card"))[0].id,
    answer: "allow",
  };
  await Promise.all([ops.call("card.answer", answer), ops.call("card.answer", answer)]);
  await chat.has(1, "done");
  await machine.crash();
  await machine.restart();
  await ops.call("card.answer", answer);
  expect(chat.items("tool")).toMatchObject([{ status: "ok" }]);
});

test("farhand approvals answers all three cards from a shell", async () => {
  const { hub, machine, model } = await startFleet({
    config: { remote: { max_mode: "manual" } },
  });
  model.call("ask_user", { question: "Which?", options: ["red", "blue"] });
  model.call("propose_plan", { plan: "Paint it" });
  model.call("file_write", { path: "colour", content: "blue" });
  model.reply("painted");
  const turn = startAsk(machine, "alpha", "go", "--mode", "plan");
  const next = async (kind, ...options) => {
    const waiting = async () => JSON.parse(await machine.succeed("approvals", "--json", ...options));
    await expect.poll(waiting).toMatchObject([{ kind, hostname: "alpha" }]);
    return (await waiting())[0].id;
  };

  await machine.succeed("approvals", "reply", (await next("question")).slice(0, 5), "2");
  const plan = await next("plan", "--machine", "alpha");
  expect((await machine.run("approvals", "accept", plan, "--mode", "edit")).stderr).toContain(
    "can carry a plan out in manual",
  );
  await machine.succeed("approvals", "accept", plan, "--machine", "alpha", "--key", hub.key);
  const approval = await next("approval");
  expect(await machine.succeed("approvals", "list")).toContain("+blue");
  await machine.succeed("approvals", "allow", approval);

  expect(await turn.done()).toMatchObject({ status: "ok", text: "painted" });
  expect(model.results()).toEqual(
    [/answered: blue$/, /ops accepted the plan.*manual mode/, /^Created/].map((text) =>
      expect.stringMatching(text),
    ),
  );
  expect(model.requests.at(-1).body.messages.map(({ content }) => content)).toContain(
    "<farhand>The session is now in manual mode.</farhand>",
  );
});

test("a switch of mode and model applies from the next step, and a lowered mode says why", async () => {
  const { hub, machine, model } = await startFleet({ config: { mode: "plan" } });
  const lent = await startScriptedModel();
  await lendModel(hub, lent);
  const chat = await openChat(await hub.connect(), machine);
  model.call("ask_user", { question: "Ready?" });
  lent.call("file_write", { path: "made", content: "" });
  lent.reply("from the other model");
  await chat.send("go");
  const [card] = await chat.has(1, "card");
  await expect(chat.call("session.configure", { id: "a", model: "nowhere/x" })).rejects.toThrow(
    'no provider "nowhere"',
  );
  await chat.call("session.configure", { id: "b", mode: "auto", model: "hub/lent" });
  await chat.answer(card, "reply", { note: "yes" });

  await chat.has(1, "done");
  expect(chat.transcript()).toMatchObject({
    mode: "edit",
    model: "hub/lent",
    lowered: { from: "auto", reason: expect.stringContaining("max_mode") },
  });
  expect([chat.items("tool")[1].status, chat.items("text")[0].text]).toEqual(["ok", "from the other model"]);
  expect(await machine.succeed("sessions", "set", chat.session, "--model", "default")).toContain(
    "the machine's own model",
  );
});
