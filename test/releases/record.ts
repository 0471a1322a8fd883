import { cpSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { uploadFiles } from "../../src/client/session.ts";
import { readRun, resultsOf } from "../../src/fleet/watch.ts";
import { lendModel, openChat, startHub, startMachine } from "../support/fleet.ts";
import { jsonLines } from "../support/host.ts";
import { writeFiles } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { signIn } from "../support/sign-in.ts";
import { tapLink } from "./link.ts";
import { pointAt } from "./restore.ts";

export const PASSWORD = "a made-up password";
export const PROVIDER_KEY = "a-made-up-provider-key";

/** A log names its session's directory, so every release works in this one. */
export const WORK = "/tmp/farhand-release";

/** What a process makes anew whenever it starts. */
const TRANSIENT = /(code-cache|\.lock|\.sock|-reserve)$/;

export function clearWork() {
  const remove = () => rmSync(WORK, { recursive: true, force: true });
  remove();
  mkdirSync(WORK);
  onTestFinished(remove);
}

/** Uses a hub and a machine, and leaves in `folder` what they stored, what they told people, and what they said to each other. */
export async function recordRelease(folder) {
  clearWork();
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const priced = ["--agent", "--api-key-env", "PROVIDER_KEY", "--prices", "3/1/15"];
  await lendModel(hub, model, { env: { PROVIDER_KEY }, args: priced });
  const machine = await startMachine(hub, "alpha", { config: { remote: { roots: [WORK] } } });
  await addTeammate(hub);
  await machine.succeed("permissions", "deny", "execute_command(reboot)");
  await machine.succeed("connect", "label", "alpha", "env=prod");
  await machine.succeed("connect", "exec", "alpha", "--", "echo", "pong");
  await addRoutines(hub);
  const window = await hub.connect();
  const session = await holdChat(window, machine, model);
  await expect.poll(() => hub.api("chats.list")).toMatchObject([{ title: "Notes", running: false }]);

  const told = { key: hub.key, session, ...(await readAll(hub, machine, session)) };
  window.close();
  await machine.daemon.kill("SIGTERM");
  await hub.running.kill("SIGTERM");
  const keep = (from, to) =>
    cpSync(from, join(folder, to), { recursive: true, filter: (path) => !TRANSIENT.test(path) });
  keep(hub.farhandHome, "hub");
  keep(machine.farhandHome, "machine");
  keep(WORK, "work");

  await hub.restart();
  const tap = await tapLink(hub);
  pointAt(machine, tap);
  await machine.restart();
  await tap.hasAnswered("mirror.cards");
  told.linkSession = mintSessionId(machine.id);
  await runOverLink(hub, told.linkSession);
  await tap.hasAnswered("session.send");
  writeFiles(folder, {
    "told.json": `${JSON.stringify(told, null, 2)}\n`,
    "link.jsonl": tap.frames.map((frame) => `${JSON.stringify(frame)}\n`).join(""),
  });
}

async function addTeammate(hub) {
  await hub.succeed("hub", "user", "add", "dev", "--allow", "run");
  await hub.succeed("hub", "user", "budget", "dev", "20");
  const [, token] = /#.*?([\w-]{20,})/.exec(await hub.succeed("hub", "user", "invite", "dev"));
  await signIn(hub, { token, password: PASSWORD }, "api/v1/invitation");
}

/** The schedule is paused, and keeps its trial's run for ever, so that neither depends on the day. */
async function addRoutines(hub) {
  const routine = { name: "watch", machines: "env=prod", notify: "https://chat.example.com/hooks/made-up" };
  await hub.api("triggers.add", { ...routine, prompt: "Look into it." });
  await hub.api("schedules.add", { ...routine, cron: "@yearly", command: "echo fine" });
  await hub.api("schedules.update", { name: "watch", paused: true });
  await expect.poll(() => hub.api("schedules.list")).toMatchObject([{ last: { status: "done" } }]);
}

/** One turn with an attachment, reasoning, a card and a change that can be undone. */
async function holdChat(window, machine, model) {
  const chat = await openChat(window, machine);
  const content = new Blob(["The password is not in here."]);
  const file = { id: randomId(), name: "brief.txt", bytes: content.size, content };
  const attachments = await uploadFiles(window, chat.session, [file]);
  model.step({
    thinking: "A file will do.",
    calls: [["file_write", { path: "notes.txt", content: "première\n" }]],
  });
  model.reply("I wrote notes.txt.");
  await chat.send("Take notes.", { attachments, typed: true, mode: "manual" });
  await chat.answer((await chat.has(1, "card"))[0], "allow");
  await chat.has(1, "done");
  await chat.call("session.rename", { id: randomId(), title: "Notes" });
  return chat.session;
}

/** All that people can read of what is stored, apart from what depends on the day. */
export async function readAll(hub, machine, session) {
  const pick = (list, ...fields) =>
    list.map((one) => Object.fromEntries(fields.map((field) => [field, one[field]])));
  const window = await hub.connect();
  const { events } = await window.call("session.subscribe", { session, after: 0 });
  const schedules = await hub.api("schedules.list");
  return {
    events,
    schedules,
    triggers: await hub.api("triggers.list"),
    runs: await Promise.all(schedules.map(({ last }) => readRun(window, last.run).then(resultsOf))),
    machines: pick(await hub.api("machines.list"), "id", "hostname", "labels", "online"),
    users: pick(await hub.api("users.list"), "id", "name", "admin", "permissions", "budget"),
    chats: pick(await hub.api("chats.list", { search: "wrote" }), "session", "title"),
    ledger: await hub.api("ledger.list"),
    hubAudit: (await hub.api("audit.list")).reverse(),
    machineAudit: jsonLines(`${await machine.succeed("permissions", "audit", "--json")}\n`),
    rules: await machine.succeed("permissions", "list"),
  };
}

/** What a window does while the link is recorded, and again when it is played back. */
export async function runOverLink(hub, session) {
  const window = await hub.connect();
  await window.call("session.create", { session, kind: "direct" });
  const chat = await openChat(window, undefined, session);
  await expect.poll(() => chat.view().state).toBe("live");
  await chat.send("!echo $((6 * 7))", { id: "only-message" });
  await chat.has(1, "done");
  expect(chat.items("tool")).toMatchObject([{ status: "ok", output: "42\n" }]);
  await expect
    .poll(async () => (await window.call("chats.read", { session, after: 0 })).events.at(-1).type)
    .toBe("done");
}
