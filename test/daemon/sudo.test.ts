import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { answerCard } from "../../src/client/cards.ts";
import { startEditor } from "../support/editor.ts";
import { openChat } from "../support/fleet.ts";
import { everythingIn } from "../support/scratch.ts";
import { execIn } from "../support/streams.ts";
import { newSudoer, STUBBORN, startSudoFleet } from "../support/sudo.ts";

async function start(context, config = {}) {
  const sudoer = newSudoer(context);
  const { hub, model, machines } = await startSudoFleet({ alpha: sudoer }, config);
  const [machine] = machines;
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);
  const card = async (count) => (await chat.has(count, "card")).at(-1);
  async function output(turns = 1) {
    await chat.has(turns, "done");
    return chat.items("tool").at(-1).output;
  }
  const give = (to, password = sudoer.password) => chat.answer(to, "allow", { password });
  return { ...sudoer, hub, model, machine, connection, chat, card, output, give };
}

test("an approved command's sudo gets its password, which is in no file, log, event or request", async (context) => {
  const { name, password, hub, model, machine, chat, card, output, give } = await start(context);
  model.call("execute_command", { command: "sudo id -un" });
  model.reply("Done.");
  await chat.send("Who is root?");
  await chat.answer(await card(1), "allow", { command: "sudo id -u; env" });
  const first = await card(2);
  expect(first).toMatchObject({ kind: "sudo", command: "sudo id -u; env", caller: { name: "ops" } });
  expect([first.prompt.includes(name), first.wrong]).toEqual([true, undefined]);
  await expect(chat.answer(first, "allow")).rejects.toThrow('"password" of one line');
  const mistyped = `mistyped-${randomId()}`;
  await give(first, mistyped);
  const second = await card(3);
  expect(second.wrong).toBe(1);
  await chat.answer(second, "allow", { password, note: password });
  expect(await output()).toMatch(/^0$/m);

  expect(model.requests[0].body.messages[0].content).toContain("an approver is then asked for the password");
  const written = [
    ...[machine, hub].map(({ home }) => everythingIn(join(home, ".."))),
    JSON.stringify([machine.daemon.seen, hub.seen, model.requests, chat.transcript()]),
  ];
  for (const text of written) {
    expect(text).toContain("Who is root?");
    for (const secret of [password.slice(-16), mistyped]) expect(text).not.toContain(secret);
  }
});

test("a command that runs sudo many times asks once, and a wrong password is tried once", async (context) => {
  const { chat, card, output, give } = await start(context);
  await chat.send("!sudo id -u & sudo id -u & sudo id -u; wait; sudo id -u");
  await give(await card(1), "mistyped");
  await give(await card(2));
  expect((await output()).trim().split("\n")).toEqual(["Sorry, try again.", "0", "0", "0", "0"]);
  expect(chat.items("card")).toHaveLength(2);

  await chat.send("!sudo id -u");
  expect(await card(3)).toMatchObject({ kind: "sudo" });
});

test("the password goes to no program but a real sudo", async (context) => {
  const { password, chat, card, output, give } = await start(context);
  await chat.send(`!sudo id -u; $SUDO_ASKPASS x; cp /bin/sh sudo; ./sudo -c '$SUDO_ASKPASS x; true'`);
  await give(await card(1));
  const printed = await output();
  expect(printed.match(/given only to sudo/g)).toHaveLength(2);
  expect(printed).not.toContain(password);
});

test("a card that is dismissed or expires fails the command's every sudo, with the reason", async (context) => {
  const { machine, chat, card, output } = await start(context);
  await chat.send("!sudo id -u || sudo id -u");
  await chat.answer(await card(1), "dismiss");
  expect((await output()).match(/ops declined to give it/g)).toHaveLength(2);

  machine.configure({ remote: { approval_timeout: 1 } });
  await chat.send("!sudo id -u");
  expect(await output(2)).toContain("no approver gave it within 1 s");
  expect(chat.items("card").map(({ end }) => end.outcome)).toEqual(["dismissed", "expired"]);
});

test("a job's card ends with its turn, and a later turn is not asked in its place", async (context) => {
  const { machine, chat, card } = await start(context);
  const until = (file) => `until [ -e ${file} ]; do sleep 0.05; done`;
  const logged = () => readFileSync(join(machine.work, "log"), "utf8").match(/this command is over/g);
  await chat.send(`!(sudo id; ${until("later")}; sudo id) >log 2>&1 & ${until("leave")}`);
  await card(1);
  machine.write({ leave: "" });
  await expect.poll(logged).toHaveLength(1);
  await chat.send(`!touch later; ${until("never")}`);
  await expect.poll(logged).toHaveLength(2);
  expect(chat.items("card").map(({ end }) => end.outcome)).toEqual(["cancelled"]);
  machine.write({ never: "" });
  await chat.has(2, "done");
});

test("someone else's command asks an approver, in the inbox, who can answer over HTTP", async (context) => {
  const { password, hub, machine, connection } = await start(context);
  const chat = await openChat(await hub.connect(await hub.addUser("dev", "--allow", "run")), machine);
  const answer = (card, more) =>
    hub.api("cards.answer", { session: chat.session, card: card.id, answer: "allow", ...more });
  await chat.send("!sudo id -u");
  await answer((await chat.has(1, "card"))[0]);
  const [, card] = await chat.has(2, "card");
  await expect(chat.answer(card, "allow", { password })).rejects.toThrow("for an approver");
  await expect
    .poll(() => connection.call("inbox.list", {}))
    .toEqual([{ session: chat.session, card: card.id }]);
  expect(await hub.api("cards.list", { machine: "alpha" })).toMatchObject([
    { answerable: true, card: { kind: "sudo", command: "sudo id -u", caller: { name: "dev" } } },
  ]);
  await answer(card, { password });
  await chat.has(1, "done");
  expect(chat.items("tool")[0].output.trim()).toBe("0");
});

test("an editor is told where to give the password, and is not asked for it", async (context) => {
  const { password, machine, connection } = await start(context);
  const editor = await startEditor(machine);
  const prompted = (await editor.newChat()).prompt("!sudo id -u");
  await expect.poll(editor.text).toMatch(/sudo needs a password.*farhand approvals allow \w+/);
  const [{ session, card }] = await connection.call("cards.list", { machine: machine.id });
  await connection.call("card.answer", { id: randomId(), session, card: card.id, answer: "allow", password });
  expect(await prompted).toBe("end_turn");
  expect(editor.calls()).toMatchObject([{ status: "completed" }]);
});

test("a command that waits for its password when the daemon dies asks the next daemon", async (context) => {
  const { machine, chat, card, output, give } = await start(context);
  await chat.send("!sudo id -u");
  await card(1);
  await machine.crash();
  await machine.restart();
  await give(await card(2));
  expect(await output()).toBe("0\n");
});

test("what Stop can't end, because it runs as root, is said to run on, and stays listed", async (context) => {
  const { machine, connection, chat, card, output, give } = await start(context);
  const jobs = () => connection.call("jobs.list", { machine: machine.id });
  const turn = await chat.send(`!sudo ${STUBBORN}; echo never`);
  await give(await card(1));
  const [{ id, pid }] = await jobs();
  const sleeper = () => spawnSync("pgrep", ["-s", `${pid}`, "-x", "sleep"], { encoding: "utf8" }).stdout;
  await expect.poll(sleeper).not.toBe("");

  await chat.call("session.cancel", { turn });
  expect(await output()).toContain("is still running");
  expect(await connection.call("jobs.stop", { machine: machine.id, id })).toEqual({ stopped: false });
  process.kill(Number(sleeper()), "SIGKILL");
  await expect.poll(jobs).toEqual([]);
});

test("a stopped exec that runs as root ends when it next prints", async (context) => {
  const { machine, connection, password } = await start(context);
  const [session, stop] = [mintSessionId(machine.id), new AbortController()];
  await execIn(connection, session, "sudo yes", {
    signal: stop.signal,
    onCard: (card) => answerCard(connection, { session, card }, { answer: "allow", password }),
    onOutput: () => stop.abort(),
  });
  await expect.poll(() => connection.call("jobs.list", { machine: machine.id })).toEqual([]);
});
