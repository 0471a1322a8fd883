import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { uploadFiles } from "../../src/client/session.ts";
import { openDatabase } from "../../src/platform/sqlite.ts";
import { openChat, startFleet } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { scratch } from "../support/scratch.ts";

const FULL = {
  kind: "disk_full",
  message: expect.stringMatching(/^The disk that holds \S+ is full\. Make room/),
};

/** A fleet whose machine keeps its state on a 16 MB tmpfs, in a mount namespace that only that machine is in. */
async function fleetOnSmallDisk({ skip }) {
  useProcesses("daemon");
  const fleet = await startFleet();
  const { machine } = fleet;
  const state = join(machine.farhandHome, "state");
  await machine.daemon.kill("SIGTERM");
  const script =
    'mount -t tmpfs -o size=16m,mode=700 small "$0" && cp -R . "$0" && echo mounted && read never';
  const holder = spawn("unshare", ["--map-root-user", "--mount", "sh", "-c", script, state], { cwd: state });
  onTestFinished(() => holder.kill("SIGKILL"));
  const mounted = once(holder.stdout, "data").then(() => true);
  const failed = once(holder, "close").then(() => false);
  if (!(await Promise.race([mounted, failed]).catch(() => false)))
    skip("this system lets no test mount a tmpfs in a namespace of its own");
  const enter = ["--target", holder.pid, "--user", "--mount", "--preserve-credentials"];
  machine.farhand.unshift("nsenter", ...enter);
  await machine.restart();

  const seen = `/proc/${holder.pid}/root${state}`;
  const disk = {
    filler: join(state, "filler"),
    fill: () => expect(() => appendFileSync(join(seen, "filler"), Buffer.alloc(16 << 20))).toThrow("ENOSPC"),
    clear: () => rmSync(join(seen, "filler")),
    has: (path) => existsSync(`/proc/${holder.pid}/root${path}`),
    hasReserve: () => existsSync(join(seen, "sessions.db-reserve")),
    async expectSound() {
      await machine.succeed("permissions", "audit", "--verify");
      await machine.daemon.kill("SIGTERM");
      const copy = join(scratch(), "sessions.db");
      cpSync(join(seen, "sessions.db"), copy);
      const database = openDatabase(copy);
      expect(database.prepare("PRAGMA integrity_check").get().integrity_check).toBe("ok");
      database.close();
    },
  };
  return { ...fleet, disk, chat: await openChat(await fleet.hub.connect(), machine) };
}

test("a full disk ends a turn with the reason and refuses the next, until a command makes room", async (context) => {
  const { hub, machine, model, chat, disk } = await fleetOnSmallDisk(context);
  const reply = model.holdAfter("before, ");
  await chat.send("go");
  await chat.send("queued");
  await chat.sees("before, ");
  disk.fill();
  await reply.say("after");

  expect(await chat.has(1, "done")).toMatchObject([{ status: "error" }]);
  expect(chat.items("error")).toMatchObject([FULL]);
  expect(chat.items("text")).toMatchObject([{ text: "before, after" }]);
  expect(await chat.has(2, "message")).toMatchObject([{ text: "go" }, { text: "queued", withdrawn: FULL }]);
  await expect(chat.send("again", { id: "again" })).rejects.toMatchObject(FULL);
  const file = { id: "0".repeat(8), name: "notes", bytes: 1, content: new Blob(["x"]) };
  await expect(uploadFiles(await hub.connect(), chat.session, [file])).rejects.toMatchObject(FULL);
  expect(await machine.run("ask", "alpha", "hello")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is full"),
  });

  machine.write({ "make-room": `rm ${disk.filler}` });
  await machine.succeed("connect", "exec", "alpha", "--", "sh", join(machine.work, "make-room"));
  model.reply("Back.");
  await chat.send("again", { id: "again" });
  expect((await chat.has(2, "done"))[1].status).toBe("ok");
  expect(disk.hasReserve()).toBe(true);
  await disk.expectSound();
});

test("with no room even to end a turn, nothing is acknowledged, and the turn ends once there is", async (context) => {
  const { machine, chat, disk } = await fleetOnSmallDisk(context);
  await chat.send("!echo ran >> count; echo waiting; until [ -e go ]; do sleep 0.02; done");
  await chat.sees("waiting");
  disk.fill();
  await expect(chat.send("a chat")).rejects.toMatchObject(FULL);
  disk.fill();
  await expect(chat.send("!echo ran >> count")).rejects.toMatchObject(FULL);
  machine.write({ go: "" });
  await machine.daemon.prints("Could not finish the turn");

  disk.clear();
  expect(await chat.has(1, "done")).toMatchObject([{ status: "interrupted" }]);
  expect(chat.items("error")).toMatchObject([FULL]);
  expect(chat.items("tool")).toMatchObject([{ status: "unknown" }]);
  expect(chat.items("message")).toHaveLength(1);
  expect(readFileSync(join(machine.work, "count"), "utf8")).toBe("ran\n");
  await disk.expectSound();
});

test("a daemon that died starts again on a full disk, with all that it had shown", async (context) => {
  const { machine, model, chat, disk } = await fleetOnSmallDisk(context);
  model.holdAfter("so far");
  await chat.send("go");
  await chat.sees("so far");
  await machine.crash();
  disk.fill();
  await machine.restart();

  expect(await chat.has(1, "done")).toMatchObject([{ status: "interrupted" }]);
  expect(chat.items("text")).toMatchObject([{ text: "so far" }]);
  await expect(chat.send("again")).rejects.toMatchObject(FULL);
  await disk.expectSound();
});

test("commands' output never fills a small disk, and what was kept gives way to a later command's", async (context) => {
  const { machine, chat, disk } = await fleetOnSmallDisk(context);
  const flood = "head -c 40000000 /dev/zero";
  expect((await machine.succeed("connect", "exec", "alpha", "--", flood)).length).toBe(40_000_000);
  await chat.send("!seq 1000000");
  await chat.send(`!${flood}`);
  await chat.has(2, "done");
  const [first, second] = chat.items("tool").map(({ output }) => output);
  expect(second).toContain("It could not be saved: the disk is short of room");
  const [, file] = /All of it is in (\S+\.log)/.exec(first);
  expect(disk.has(file)).toBe(false);
  expect(disk.hasReserve()).toBe(true);
});
