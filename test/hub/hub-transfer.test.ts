import { cpSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readRun, watchRun } from "../../src/fleet/watch.ts";
import { startServices } from "../support/cluster.ts";
import { becomes, lendModel, openChat, startHub, startMachine } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { startOneHub } from "../support/hubs.ts";
import { useProcesses } from "../support/in-process.ts";
import { scratch } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { queryPostgres } from "../support/services.ts";

const KEY = "provider-key-0123456789";

/** A hub with a machine, a chat, a ledger entry and a provider's key that only its secret opens. */
async function usedHub() {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model, {
    env: { KEY },
    args: ["--agent", "--api-key-env", "KEY", "--prices", "1/1/1"],
  });
  const machine = await startMachine(hub, "alpha");
  const window = await hub.connect();
  const chat = await openChat(window, machine);
  async function say(text) {
    const turns = chat.items("done").length;
    model.reply(`heard ${text}`);
    await chat.send(text);
    await chat.has(turns + 1, "done");
    await expect
      .poll(() => hub.api("chats.list", { search: `heard ${text}` }))
      .toMatchObject([{ running: false }]);
  }
  await say("one");
  const { run } = await hub.api("schedules.add", {
    name: "up",
    machines: "alpha",
    cron: "@yearly",
    command: "true",
  });
  await watchRun(window, run);

  /** Starts a hub on the first one's port, and shows that the machine, the window and the key all work with it. */
  async function takeOver(host) {
    await startOneHub(() => host.start(["hub", "--port", new URL(hub.url).port]));
    await becomes(window, machine, true);
    await say("again");
    expect((await readRun(window, run)).summary.counts).toEqual({ ok: 1 });
    expect(JSON.stringify(model.requests.at(-1).headers)).toContain(KEY);
  }
  return { hub, say, takeOver };
}

test("a backup that is taken during writes is whole, and a hub restored from it catches up", async () => {
  useProcesses("hub");
  const { hub, say, takeOver } = await usedHub();
  const folder = join(scratch(), "backups/monday");
  let done = false;
  const backingUp = hub.succeed("hub", "backup", folder).finally(() => {
    done = true;
  });
  while (!done) await hub.enrol();
  await backingUp;
  for (const name of ["hub.db", "secret.json"]) expect(statSync(join(folder, name)).mode & 0o077).toBe(0);
  expect(await hub.run("hub", "backup", folder)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not empty"),
  });
  expect(readdirSync(join(folder, ".."))).toEqual(["monday"]);
  await say("later");
  await hub.crash();

  const restored = newHost();
  expect((await restored.run("hub", "backup", scratch())).stderr).toContain("There is no hub at");
  cpSync(folder, join(restored.farhandHome, "hub"), { recursive: true });
  await takeOver(restored);
  expect(await hub.api("chats.list", { search: "heard later" })).toHaveLength(1);
  // A machine and the record of its enrolment are one transaction.
  const enrolments = (await hub.api("audit.list", { limit: 1_000 })).filter(
    ({ action }) => action === "machine.enrol",
  );
  expect((await hub.api("machines.list")).map(({ id }) => id)).toEqual(
    expect.arrayContaining(enrolments.map(({ detail }) => detail.id)),
  );
});

test("migrate moves every row to PostgreSQL, from a stopped hub and to an empty database only", async (context) => {
  const { postgres } = await startServices(context);
  const { hub, takeOver } = await usedHub();
  const { key } = await hub.api("keys.create", { kind: "api" });
  // An older SQLite hub took names that differ only in case.
  for (const name of ["Ünal", "twin"]) await hub.addUser(name);
  await hub.query("UPDATE users SET name = 'ünal' WHERE name = 'twin'");
  const migrate = () => hub.run("hub", "migrate", "--database", postgres.url);
  expect(await migrate()).toMatchObject({ code: 1, stderr: expect.stringContaining("Stop it first") });
  await hub.running.kill("SIGTERM");
  expect(await migrate()).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Copied \d+ rows/) });
  expect(await migrate()).toMatchObject({ code: 1, stderr: expect.stringContaining("is not empty") });

  const sorted = (rows) => rows.map((row) => Object.values(row).map(String).join()).sort();
  const tables = await hub.query(
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'chat_index%'",
  );
  expect(tables.length).toBeGreaterThan(15);
  for (const { name } of tables) {
    const all = `SELECT * FROM ${name}`;
    expect(sorted(await queryPostgres(postgres.url, all)), name).toEqual(sorted(await hub.query(all)));
  }

  const { secret } = JSON.parse(readFileSync(join(hub.farhandHome, "hub/secret.json"), "utf8"));
  await takeOver(newHost({ FARHAND_DATABASE: postgres.url, FARHAND_SECRET: secret }));
  expect(await hub.api("chats.list", { search: "heard one" })).toMatchObject([
    { match: { snippet: "heard one" } },
  ]);
  expect(await hub.api("ledger.list", {}, key)).toHaveLength(2);
});
