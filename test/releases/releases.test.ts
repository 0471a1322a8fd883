import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { VERSION } from "../../src/base/version.ts";
import { PROTOCOL } from "../../src/protocol/frames.ts";
import { openChat } from "../support/fleet.ts";
import { jsonLines } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { scratch } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { signIn } from "../support/sign-in.ts";
import { greetAsMachine, playHub, playMachine } from "./link.ts";
import { clearWork, PASSWORD, PROVIDER_KEY, readAll, recordRelease, runOverLink, WORK } from "./record.ts";
import { restoreHub, restoreMachine } from "./restore.ts";

const STORED = join(import.meta.dirname, "stored");
const read = (...path) => readFileSync(join(...path), "utf8");

/** No stored file sets `self`, so that line of the listing shows the default of the day. */
const storedRules = (listing) => listing.replace(/^self: .*\n/m, "");

async function opensWhole(folder) {
  const { key, session, linkSession, hubAudit, rules, ...told } = JSON.parse(read(folder, "told.json"));
  clearWork();
  cpSync(join(folder, "work"), WORK, { recursive: true });
  const [hub, model] = await Promise.all([restoreHub(folder, key), startScriptedModel()]);
  const window = await hub.connect();
  const copy = await window.call("chats.read", { session, after: 0 });
  expect(copy.events).toMatchObject(told.events);

  const machine = await restoreMachine(folder, hub);
  const now = await readAll(hub, machine, session);
  expect(now).toMatchObject(told);
  expect(storedRules(now.rules)).toBe(storedRules(rules));
  expect(now.hubAudit.slice(0, hubAudit.length)).toMatchObject(hubAudit);
  await signIn(hub, { name: "dev", password: PASSWORD });

  await hub.query(`UPDATE models SET base_url = '${model.url}'`);
  const chat = await openChat(window, undefined, session);
  await chat.send("/undo", { typed: true });
  await chat.has(2, "done");
  expect(readdirSync(WORK)).toEqual([]);
  await chat.send("/redo", { typed: true });
  await chat.has(3, "done");
  expect(read(WORK, "notes.txt")).toBe("première\n");

  model.reply("Still here.");
  await chat.send("Go on.");
  expect((await chat.has(4, "done")).at(-1).status).toBe("ok");
  const [{ headers, body }] = model.requests;
  expect(headers.authorization).toContain(PROVIDER_KEY);
  expect(JSON.stringify(body)).toMatch(/The password is not in here.*I wrote notes\.txt.*Go on/);
  await machine.succeed("permissions", "audit", "--verify");
}

async function isLinkedToByItsDaemon(folder) {
  const { key, linkSession } = JSON.parse(read(folder, "told.json"));
  const { credential } = JSON.parse(read(folder, "machine/credentials.json")).machine;
  const hub = await restoreHub(folder, key);
  const daemon = await playMachine(jsonLines(read(folder, "link.jsonl")), hub, credential);
  await runOverLink(hub, linkSession);
  await daemon.heardAll();
}

async function linksToItsHub(folder) {
  clearWork();
  const hub = await playHub(jsonLines(read(folder, "link.jsonl")));
  await restoreMachine(folder, hub);
  for (const call of hub.player.calls) await hub.player.call(call);
  await hub.player.heardAll();
}

async function tellsItsDaemonToUpgrade(folder) {
  const { credential } = JSON.parse(read(folder, "machine/credentials.json")).machine;
  const hub = await restoreHub(folder, JSON.parse(read(folder, "told.json")).key);
  expect(await greetAsMachine(jsonLines(read(folder, "link.jsonl")), hub, credential)).toEqual({
    type: "bye",
    error: { kind: "unsupported", message: expect.stringContaining("Upgrade Farhand on the machine") },
  });
}

async function saysThatItsHubIsTooOld(folder) {
  const hub = await playHub(jsonLines(read(folder, "link.jsonl")));
  await restoreMachine(folder, hub, "Upgrade Farhand on the hub");
}

describe.each(readdirSync(STORED))("release %s", (version) => {
  const folder = join(STORED, version);
  test("what it stored opens whole, and its chat goes on", () => opensWhole(folder));
  const [hello] = jsonLines(read(folder, "link.jsonl"));
  if (hello.protocol < PROTOCOL.oldestLink) {
    test("today's hub tells its daemon to upgrade", () => tellsItsDaemonToUpgrade(folder));
    test("today's daemon says that its hub must be upgraded", () => saysThatItsHubIsTooOld(folder));
  } else {
    test("its daemon works with today's hub", () => isLinkedToByItsDaemon(folder));
    test("its hub works with today's daemon", () => linksToItsHub(folder));
  }
});

test("today's version can be recorded as a release", async () => {
  // It is read first, since starting a server clears the environment.
  const { STORE_RELEASE } = process.env;
  // Only as its process exits does a server fold a database's log into its file.
  if (STORE_RELEASE) useProcesses();
  const folder = scratch();
  await recordRelease(folder);
  for (const check of [opensWhole, isLinkedToByItsDaemon, linksToItsHub]) await check(folder);
  if (!STORE_RELEASE) return;
  expect(existsSync(join(STORED, VERSION)), "a stored release is never replaced").toBe(false);
  cpSync(folder, join(STORED, VERSION), { recursive: true });
});
