import { existsSync, mkdirSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { uploadFiles } from "../../src/client/session.ts";
import { openDatabase } from "../../src/platform/sqlite.ts";
import { openChat, startFleet } from "../support/fleet.ts";

const DAY_MS = 86_400_000;

/** A chat that has left one of everything: a transcript, an attachment, saved output, and a change to undo. */
async function leaveTraces(connection, machine) {
  const chat = await openChat(connection, machine);
  const upload = { id: "0".repeat(8), name: "app.log", bytes: 0 };
  await uploadFiles(connection, chat.session, [{ ...upload, content: new Blob([]) }]);
  await chat.send(`!seq 50000; touch ${chat.session}`);
  await chat.has(1, "done");
  const [files, undo] = ["files", "undo"].map((name) =>
    join(machine.farhandHome, "state", name, chat.session),
  );
  const [output] = readdirSync(files).filter((name) => name.endsWith(".log"));
  const paths = { output: join(files, output), attachment: join(files, "uploads/00000000-app.log"), undo };
  return { ...chat, paths, left: () => Object.keys(paths).filter((name) => existsSync(paths[name])) };
}

function age(machine, { session, paths }, days) {
  const then = new Date(Date.now() - days * DAY_MS);
  for (const path of Object.values(paths)) utimesSync(path, then, then);
  const database = openDatabase(join(machine.farhandHome, "state/sessions.db"));
  database.prepare("UPDATE sessions SET updated = ? WHERE id = ?").run(then.getTime(), session);
  database.close();
}

async function fleetWithTraces() {
  const { hub, machine } = await startFleet();
  const connection = await hub.connect();
  const [old, recent] = [await leaveTraces(connection, machine), await leaveTraces(connection, machine)];
  await machine.succeed("connect", "exec", "alpha", "--json", "--", "echo once");
  await machine.daemon.kill("SIGTERM");
  return { machine, connection, old, recent };
}

test("by default old output, snapshots and commands go, and what was said or attached stays", async () => {
  const { machine, old, recent } = await fleetWithTraces();
  const [snapshots, files] = ["snapshots", "files"].map((name) => join(machine.farhandHome, "state", name));
  const copies = join(snapshots, readdirSync(snapshots)[0]);
  const command = readdirSync(files).find((name) => ![old.session, recent.session].includes(name));
  const [oldKept, recentKept] = ["old", "recent"].map((name) =>
    join(machine.farhandHome, "state/undone", name),
  );
  for (const folder of [oldKept, recentKept]) mkdirSync(folder, { recursive: true });
  age(machine, { ...old, paths: { ...old.paths, copies, oldKept } }, 4_000);
  age(machine, { ...recent, paths: { ...recent.paths, recentKept } }, 29);
  age(machine, { session: command, paths: {} }, 8);
  await machine.restart();

  await expect.poll(() => existsSync(join(files, command))).toBe(false);
  expect([copies, oldKept, recentKept].map(existsSync)).toEqual([false, false, true]);
  expect(old.left()).toEqual(["attachment"]);
  expect(recent.left()).toEqual(["output", "attachment", "undo"]);
  await old.send("/undo", { typed: true });
  expect(await old.has(1, "report")).toMatchObject([{ text: "There is nothing to undo." }]);
});

test("retention.transcripts deletes an idle chat from the machine and from the hub", async () => {
  const { machine, connection, old, recent } = await fleetWithTraces();
  age(machine, old, 91);
  age(machine, recent, 89);
  machine.configure({ retention: { transcripts: 90, saved_output: "forever", snapshots: 88 } });
  await machine.restart();

  await machine.daemon.prints("idle for 90 days: 1.");
  expect([old.left(), recent.left()]).toEqual([[], ["output", "attachment"]]);
  await expect.poll(() => connection.call("chats.list", {})).toMatchObject([{ id: recent.session }]);
  await expect(old.send("hello")).rejects.toMatchObject({ kind: "not_found" });
});
