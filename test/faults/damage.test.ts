// Each file that Farhand keeps, in each way that a file goes bad.
import { spawnSync } from "node:child_process";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { checkFiles } from "../../src/cli/diagnostics/files.ts";
import { readCredentials } from "../../src/config/credentials.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { extendHistory } from "../../src/config/prompt-history.ts";
import { trustedDirectories } from "../../src/config/trust.ts";
import { PasswordLock, setPassword } from "../../src/daemon/auth/password.ts";
import { UndoJournal } from "../../src/daemon/project/undo/journal.ts";
import { SessionReader } from "../../src/daemon/store/reader.ts";
import { tryLock } from "../../src/platform/sqlite.ts";
import { connectLocally } from "../support/bare-socket.ts";
import { becomes, openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { servers, useProcesses } from "../support/in-process.ts";
import { scratch, writeFiles } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

const BLOCK = 4_096;
const rewrite = (change) => (path) => writeFileSync(path, change(readFileSync(path)));

const HARMS = {
  empty: rewrite(() => ""),
  "cut short": rewrite((bytes) => bytes.subarray(0, Math.ceil(bytes.length / 2) - 1)),
  "zeroed at its start": rewrite((bytes) => bytes.fill(0, 0, Math.min(bytes.length, BLOCK))),
  "zeroed further in": rewrite((bytes) =>
    bytes.length > 2 * BLOCK ? bytes.fill(0, BLOCK, 2 * BLOCK) : bytes.fill(0, bytes.length >> 1),
  ),
  "a folder"(path) {
    rmSync(path);
    writeFiles(path, { inside: "someone's" });
  },
  missing: (path) => rmSync(path),
};

/** Root reads any file, so there the program runs under another account. */
const ORDINARY = process.getuid() === 0 ? { uid: 65_534, gid: 65_534 } : {};
const shutOut = (path) => chmodSync(path, 0);

const CACHES = [
  "state/daemon.lock",
  ...[
    "recent-files.json",
    "unlocks.json",
    "on-demand.log",
    "sessions.db-reserve",
    "askpass",
    "daemon.sock",
  ].map((name) => `state/${name}`),
  "state/audit/rules.json",
  "state/shell-integration/bashrc",
];

function harmAll(home, names, harm) {
  for (const name of names) {
    rmSync(join(home, name), { force: true, recursive: true });
    writeFiles(home, { [name]: JSON.stringify({ once: "whole".repeat(2_000) }) });
    harm(join(home, name));
  }
}

test("caches and locks heal without a word, whatever has become of them", async () => {
  const hub = await startHub();
  const window = await hub.connect();
  const healsFrom = async (machine, harm) => {
    await machine.daemon.kill("SIGTERM");
    harmAll(machine.farhandHome, CACHES, harm);
    await machine.restart();
    await window.call("machine.unlock", { machine: machine.id, password: "made-up" });
    const chat = await openChat(window, machine);
    await chat.send("look at @notes", { typed: true });
    await chat.has(1, "done");
    expect(await chat.call("files.search", { machine: machine.id, query: "not" })).toEqual(["notes"]);
    expect(readFileSync(join(machine.farhandHome, "state/recent-files.json"), "utf8")).toContain("notes");
    expect(machine.daemon.seen.stderr).not.toMatch(/ (warn|error) (?!.*Commands are not confined)/);
  };
  const start = async (name, account) => {
    const machine = await startMachine(hub, name, { account, config: { sandbox: "off" } });
    machine.write({ notes: "" });
    await setPassword(farhandPaths(machine.environment), "made-up");
    return machine;
  };
  const [alpha, beta] = [await start("alpha"), await start("beta", ORDINARY)];
  for (const harm of Object.values(HARMS)) await healsFrom(alpha, harm);
  await healsFrom(beta, shutOut);
});

test.for(Object.keys(HARMS))("a lock whose file is %s is taken, and then keeps others out", (how) => {
  const folder = scratch();
  harmAll(folder, ["hub.lock"], HARMS[how]);
  const lock = tryLock(join(folder, "hub.lock"));
  expect(tryLock(join(folder, "hub.lock"))).toBeUndefined();
  lock.release();
});

test("a running daemon whose lock and socket are removed stays the only one, and can be reached again", async () => {
  const { machine } = await startFleet();
  const { lock, socket } = farhandPaths(machine.environment);
  for (const path of [lock, socket]) rmSync(path);
  await expect.poll(() => existsSync(socket)).toBe(true);
  expect(await (await connectLocally(machine)).call("machine.status", { machine: machine.id })).toMatchObject(
    { linked: true },
  );
  expect((await machine.run("daemon")).stderr).toContain("A daemon is already running");
});

/** A stopped home that has one of each file, a hub's among them. */
async function usedHome() {
  // Only when its process ends does a server move all of its log into the database.
  useProcesses();
  const { hub, machine, model } = await startFleet();
  const paths = farhandPaths(machine.environment);
  const chat = await openChat(await hub.connect(), machine);
  model.step({ calls: [["file_write", { path: "made", content: "new" }]] });
  model.reply("Made.");
  await chat.send("make a file");
  await chat.has(1, "done");
  await machine.daemon.kill("SIGTERM");
  await hub.running.kill("SIGTERM");
  await setPassword(paths, "made-up");
  extendHistory(paths.promptHistory, chat.session, "make a file");
  cpSync(join(hub.farhandHome, "hub"), join(machine.farhandHome, "hub"), { recursive: true });
  await hub.restart();
  machine.configure({ model: undefined, providers: undefined, sandbox: "off" });
  return {
    session: chat.session,
    copy(account = {}) {
      const host = newHost({}, account);
      const filter = (path) => !/code-cache|keep/.test(basename(path));
      cpSync(machine.farhandHome, host.farhandHome, { recursive: true, filter });
      return { ...host, paths: farhandPaths(host.environment) };
    },
  };
}

const QUIET = { debug() {}, info() {}, warn() {}, error() {} };

async function daemonStarts({ paths, farhand }) {
  await (await servers().startDaemon({ paths, log: QUIET, reapCommand: [...farhand, "reap"] })).close();
}

async function hubStarts({ paths, farhand }) {
  const listening = { host: "127.0.0.1", port: 0, maxSockets: 10, maxRate: 10, drain: 0 };
  const webFolder = join(farhand[1], "../web");
  await (await servers().startHub({ ...listening, paths, log: QUIET, webFolder })).close();
}

/** The files that hold users' data, each with what uses it. */
const dataFiles = (session) => ({
  "credentials.json": ({ paths }) => readCredentials(paths),
  "trusted.json": ({ paths }) => trustedDirectories(paths),
  "password.json": (host) => new PasswordLock(host).unlock("ops", "made-up"),
  "state/machine.json": daemonStarts,
  "state/mask-key.json": daemonStarts,
  "state/sessions.db": async (host) => {
    await daemonStarts(host);
    const reader = SessionReader.open(host.paths.sessions);
    reader.list();
    reader.close();
  },
  "state/prompt-history.json": ({ paths }) => extendHistory(paths.promptHistory, session, "more"),
  [`state/undo/${session}/turns.json`]: ({ paths }) => new UndoJournal(paths, session).read(),
  "hub/hub.db": hubStarts,
  "hub/secret.json": hubStarts,
});

/** The loss of any other can't be told from a file that was never made, or was removed on purpose. */
const MISSED = ["machine.json", "sessions.db", "hub.db"];

const faultsOf = (paths) => checkFiles(paths).filter(({ status }) => status !== "ok");
const contentOf = (path) =>
  statSync(path).isDirectory() ? readdirSync(path).join() : readFileSync(path, "hex");

test("users' data is left as it is, its user and doctor name the damage, and their step works", async () => {
  const home = await usedHome();
  await walkDataFiles(home);
  await walkUnreadable(home);
  await walkTheRest(home);
});

async function walkDataFiles(home) {
  expect(faultsOf(home.copy().paths)).toEqual([]);
  for (const [name, use] of Object.entries(dataFiles(home.session))) {
    for (const [how, harm] of Object.entries(HARMS)) {
      const [host, what] = [home.copy(), `${name}, ${how}`];
      const path = join(host.farhandHome, name);
      harm(path);
      if (how === "missing") {
        const named = faultsOf(host.paths).map(({ message }) => message.startsWith(path));
        expect(named, what).toEqual(MISSED.includes(basename(name)) ? [true] : []);
        continue;
      }
      const before = contentOf(path);
      expect(faultsOf(host.paths), what).toMatchObject([
        { message: expect.stringContaining(path), fix: expect.stringContaining("move ") },
      ]);
      await expect(async () => use(host), what).rejects.toMatchObject({
        kind: "config",
        message: expect.stringMatching(`^${path} (is|has) .*\\. .*move `),
      });
      expect(contentOf(path) === before, what).toBe(true);
    }
    const host = home.copy();
    spawnSync("sh", ["-c", `mv ${name}* "$0"`, host.work], { cwd: host.farhandHome });
    expect(readdirSync(host.work)).toContain(basename(name));
    await use(host);
  }
}

/** Doctor names each file that the account can't read, with a command that mends it. */
async function walkUnreadable(home) {
  const host = home.copy(ORDINARY);
  writeFiles(host.farhandHome, {
    "permissions.yaml": "",
    "service.env": "",
    "AGENTS.md": "",
    "state/files/kept": "",
  });
  const others = [
    "config.yaml",
    "permissions.yaml",
    "service.env",
    "AGENTS.md",
    "state/audit/head",
    "state/files",
  ];
  const harmed = [...Object.keys(dataFiles(home.session)), ...others].map((name) =>
    join(host.farhandHome, name),
  );
  for (const path of harmed) shutOut(path);
  for (const server of [["daemon"], ["hub", "--port", "0"]])
    expect((await host.run(...server)).stderr).toMatch(/^error \(config\): \S+ has a mode .* Run "chmod/);

  const findings = JSON.parse((await host.run("doctor", "--json")).stdout);
  for (const { fix } of findings) spawnSync("sh", ["-c", /^Run "(chmod .*)"/.exec(fix)?.[1] ?? ":"]);
  expect(findings.map(({ message }) => message.split(" ")[0]).sort()).toEqual(harmed.sort());
  expect((await host.run("doctor")).stdout).toMatch(/^ok +files/m);
}

/** The audit log, settings, and a database of which only the log is left. */
async function walkTheRest(home) {
  for (const [how, harm] of Object.entries(HARMS)) {
    const host = home.copy();
    harm(join(host.paths.audit, "audit-0000000001.jsonl"));
    expect(faultsOf(host.paths), how).toMatchObject([{ message: expect.stringContaining(host.paths.audit) }]);
    if (how === "a folder") await expect(daemonStarts(host)).rejects.toThrow("is a folder");
    else await daemonStarts(host);
  }
  for (const name of ["config.yaml", "permissions.yaml", "service.env"]) {
    const { farhandHome, paths } = home.copy();
    writeFiles(farhandHome, { [name]: "# a comment\0\0\0\0\n" });
    expect(faultsOf(paths)).toMatchObject([{ message: expect.stringContaining(name) }]);
  }
  const host = home.copy();
  renameSync(host.paths.sessions, `${host.paths.sessions}-wal`);
  await expect(daemonStarts(host)).rejects.toThrow("is missing, though its log is there");
  expect(statSync(`${host.paths.sessions}-wal`).size).toBeGreaterThan(0);
}

test("a machine that has lost its identity stays offline and says why, until it is enrolled again", async () => {
  const { hub, machine } = await startFleet();
  const window = await hub.connect();
  const { identity } = farhandPaths(machine.environment);
  await machine.daemon.kill("SIGTERM");
  rmSync(identity);
  machine.daemon = machine.startDaemon();
  await machine.daemon.prints(`${identity} is not the identity that this machine enrolled with`);
  await becomes(window, machine, false);

  const enrolAs = async (name) => {
    await machine.succeed("login", hub.url, "--key", hub.key, "--name", name);
    await machine.daemon.prints(`as ${name}.`);
    expect(await machine.succeed("connect", "exec", name, "--", "echo", "back")).toBe("back");
  };
  await enrolAs("beta");
  // This time the daemon is running when it happens.
  rmSync(identity);
  await enrolAs("gamma");
});

test("a chat opens in spite of a damaged history, and says why if its daemon can't start", async () => {
  const host = newHost();
  const { promptHistory, sessions, socket } = farhandPaths(host.environment);
  writeFiles(host.farhandHome, { "state/sessions.db": "" });
  mkdirSync(join(host.farhandHome, "state/on-demand.log"));
  expect((await host.run("chat", "-p", "hello")).stderr).toContain(
    `did not start. ${sessions} is empty. Stop`,
  );

  rmSync(sessions);
  writeFileSync(promptHistory, '["cut sh');
  const terminal = openTerminal(host, ["chat"], { cols: 200 });
  await terminal.shows(`${promptHistory} is damaged`);
  terminal.say("!echo $((6 * 7))-works");
  await terminal.shows("42-works");
  expect(readFileSync(promptHistory, "utf8")).toBe('["cut sh');
  terminal.type("\x03");
  await expect.poll(() => existsSync(socket)).toBe(false);
});
