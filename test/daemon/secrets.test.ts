import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { uploadFiles } from "../../src/client/session.ts";
import { machineMasker } from "../../src/config/mask-key.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { openChat, startFleet, startMachines } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { everythingIn } from "../support/scratch.ts";
import { madeUpKey } from "../support/secret-corpus.ts";

const MASK = /\[secret#\w+\]/;
const PASSWORD = "made-up-Pw-1";
const CONFIG = `production:\n  host: db\n  password: ${PASSWORD}\n`;

async function withChat(files = { "database.yml": CONFIG }) {
  const fleet = await startFleet();
  const { hub, machine, model } = fleet;
  machine.write(files);
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);

  async function turn(text, terms = {}) {
    const turns = chat.items("done").length;
    await chat.send(text, terms);
    await chat.has(turns + 1, "done");
    return chat.items("tool").at(-1);
  }
  function use(tool, input) {
    model.call(tool, input);
    model.reply("Done.");
    return turn("Go");
  }
  return {
    ...fleet,
    connection,
    chat,
    turn,
    use,
    read: (name) => readFileSync(join(machine.work, name), "utf8"),
    maskIn: async (path) => MASK.exec((await use("read_file", { path })).output)[0],

    /** Makes a call that must raise a card, and answers it. */
    async useWithCard(tool, input, answer) {
      const cards = chat.items("card").length;
      const using = use(tool, input);
      const card = (await chat.has(cards + 1, "card")).at(-1);
      await chat.answer(card, answer);
      return { card, ...(await using) };
    },

    /** All that the hub and the machine's log and audit log have stored, once the hub's copy is level. */
    async stored() {
      const copied = async () =>
        (await connection.call("chats.read", { session: chat.session, after: 0 })).through;
      await expect.poll(copied).toBe(chat.transcript().seq);
      const state = join(machine.farhandHome, "state");
      const log = ["sessions.db", "sessions.db-wal"].map((name) => everythingIn(join(state, name)));
      return [everythingIn(hub.farhandHome), everythingIn(join(state, "audit")), ...log].join("\n");
    },
  };
}

test("results, diffs, mentions, attachments and instructions reach the model, the log and the hub masked", async () => {
  const key = madeUpKey();
  const { hub, model, chat, turn, use, stored } = await withChat({
    "database.yml": CONFIG,
    "notes.txt": `${key.lines.join("\n")}\n`,
    "app.log": `login failed user=ada password=${PASSWORD}\n${"a line\n".repeat(3_000)}`,
    "AGENTS.md": `The database is postgres://app:${PASSWORD}@db/shop\n`,
  });
  const long = await use("execute_command", { command: "cat app.log" });
  const results = [
    long,
    await use("read_file", { path: /is in (\S+)\]/.exec(long.output)[1], limit: 1 }),
    await use("execute_command", { command: "cat notes.txt" }),
    await use("grep", { pattern: "password" }),
  ];
  const { diff } = await use("file_edit", { path: "database.yml", old_text: "db", new_text: "db-2" });
  for (const shown of [...results.map(({ output }) => output), diff]) expect(shown).toMatch(MASK);

  const upload = { id: "0123456789abcdef", name: "settings.yml", bytes: CONFIG.length };
  await uploadFiles(await hub.connect(), chat.session, [{ ...upload, content: new Blob([CONFIG]) }]);
  model.reply("Seen.");
  await turn("See @database.yml", { typed: true, attachments: [upload] });
  const { messages } = model.requests.at(-1).body;
  expect(JSON.stringify(messages.at(-1)).match(new RegExp(MASK, "g"))).toHaveLength(2);
  expect(messages[0].content).toContain("postgres://app:[secret#");

  const everywhere = JSON.stringify([model.requests, chat.transcript()]) + (await stored());
  for (const value of [PASSWORD, ...key.body]) expect(everywhere).not.toContain(value);
});

test("live output holds back a value that comes in two pieces", async () => {
  const { machine, chat, use, stored } = await withChat({
    first: "ready password=made-",
    second: "up-Pw-1\nend\n",
  });
  const wait = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
  const using = use("execute_command", { command: `cat first; ${wait("go")}; cat second; ${wait("leave")}` });
  await chat.sees("ready ");
  machine.write({ go: "" });
  await chat.sees("end");
  expect(chat.transcript().drafts[0].text).toMatch(/^ready password=\[secret#\w+\]\nend\n$/);
  machine.write({ leave: "" });
  await using;
  expect(await stored()).not.toMatch(/=made-|up-Pw-1/);
});

test("a file that is rewritten around a mask keeps its secret with no card, also after a restart", async () => {
  useProcesses("daemon");
  const { machine, chat, use, read, maskIn } = await withChat();
  const mask = await maskIn("database.yml");
  await machine.crash();
  await machine.restart();
  await expect.poll(() => chat.view().state).toBe("live");
  await use("file_write", { path: "database.yml", content: `production:\n  password: ${mask}\n  pool: 5\n` });
  expect(read("database.yml")).toBe(`production:\n  password: ${PASSWORD}\n  pool: 5\n`);
  expect(chat.items("card")).toEqual([]);
});

test("a secret goes into another file or a command only on a card, and is masked when it comes back", async () => {
  const { machine, model, use, useWithCard, read, maskIn, stored } = await withChat();
  const mask = await maskIn("database.yml");
  const copy = { path: "copy.txt", content: `${mask}\n` };
  const refused = await useWithCard("file_write", copy, "deny");
  expect(refused.card).toMatchObject({ for_approver: true, diff: expect.stringContaining(`+${mask}`) });
  expect(existsSync(join(machine.work, "copy.txt"))).toBe(false);
  await useWithCard("file_write", copy, "always");
  expect(read("copy.txt")).toBe(`${PASSWORD}\n`);
  expect((await use("read_file", { path: "copy.txt" })).output).toBe(`${mask}\n`);
  await useWithCard("file_write", { ...copy, content: `${mask} ${mask}` }, "deny");

  const command = `echo ${mask} | tee echoed.txt`;
  expect(await useWithCard("execute_command", { command }, "allow")).toMatchObject({
    card: { command },
    output: `${mask}\n`,
  });
  expect(read("echoed.txt")).toBe(`${PASSWORD}\n`);
  expect(JSON.stringify(model.requests) + (await stored())).not.toContain(PASSWORD);
});

test("a password in a command is on its open card, and in nothing that is kept", async () => {
  const { hub, machine, model, chat, turn, use, read, stored } = await withChat();
  const command = `PGPASSWORD=${PASSWORD} printenv PGPASSWORD > used.txt`;
  const using = use("execute_command", { command, unconfined: true });
  const [card] = await chat.has(1, "card");
  const [openedLate] = await (await openChat(await hub.connect(), machine, chat.session)).has(1, "card");
  expect([card.command, openedLate.command]).toEqual([command, command]);
  await chat.answer(card, "always");
  await using;
  expect(read("used.txt")).toBe(`${PASSWORD}\n`);
  expect(await use("execute_command", { command, unconfined: true })).toMatchObject({ status: "ok" });

  await turn(`!PGPASSWORD=${PASSWORD} printenv PGPASSWORD > typed.txt`);
  expect(read("typed.txt")).toBe(`${PASSWORD}\n`);
  await use("time", {});
  expect(await machine.succeed("permissions", "audit")).toContain("PGPASSWORD=[secret#");
  expect(JSON.stringify(model.requests) + (await stored())).not.toContain(PASSWORD);
});

test("a machine's output is raw for a person, masked there for a model, and not kept on the hub", async () => {
  const { hub, model, machines, laptop } = await startMachines(["alpha"], {
    config: { remote: { terminal: true } },
  });
  const [alpha] = machines;
  await hub.succeed("hub", "user", "add", "ops", "--allow", "terminal");
  alpha.write({ "database.yml": CONFIG });
  const command = "cat database.yml";
  expect(await laptop.succeed("connect", "exec", "alpha", "--", command)).toBe(CONFIG.trim());
  expect((await hub.api("exec", { machines: "alpha", command })).results[0].stdout).toBe(CONFIG);

  async function use(tool, input) {
    model.call(tool, { hostname: "alpha", ...input });
    model.reply("Done.");
    await laptop.succeed("chat", "--machine", "alpha", "--mode", "auto", "-p", "Go");
    return model.results()[0];
  }
  // Each machine has a key of its own, so only alpha can have made this mask.
  const masked = `password: ${machineMasker(farhandPaths(alpha.environment)).maskOf(PASSWORD)}`;
  expect(await use("connect", { operation: "exec", command })).toContain(masked);
  alpha.configure({ remote: { terminal: true, max_mode: "auto" }, sandbox: "off" });
  const [id] = /(?<=Shell )\w+/.exec(await use("ssh_session", { operation: "open" }));
  await use("ssh_session", { operation: "send", id, input: command });
  expect(await use("ssh_session", { operation: "read", id })).toContain(masked);
  expect(everythingIn(hub.farhandHome) + everythingIn(laptop.farhandHome)).not.toContain(PASSWORD);
});
