import { spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, inject, test } from "vitest";
import { randomId } from "../../src/base/ids.ts";
import { stopChild } from "../../src/cli/install/upgradable.ts";
import { sendPassword } from "../../src/client/passwords.ts";
import { pointAt } from "../../src/config/installation.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { setPassword } from "../../src/daemon/auth/password.ts";
import { attendRun, startRun } from "../../src/fleet/attend.ts";
import { openChat, startFleet, startHub } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { bareServer } from "../support/install-line.ts";
import { everythingIn, writeFiles } from "../support/scratch.ts";

const hubBuild = () => JSON.parse(readFileSync(join(inject("farhand"), "../build.json"), "utf8")).id;

async function upgrade(connection, machine, options = {}) {
  const run = await startRun(connection, { task: { upgrade: true } }, [machine]);
  return (await attendRun(connection, run, options)).results[0];
}

function replaceIn(file, pattern, replacement) {
  const text = readFileSync(file, "latin1");
  expect(pattern.test(text), `${pattern} in ${file}`).toBe(true);
  writeFileSync(file, text.replace(pattern, replacement), "latin1");
}

/** Makes what the line has installed another build than the hub's. Gives its id. */
function makeOlder({ lib }) {
  const id = randomId().slice(0, 12);
  renameSync(join(lib, hubBuild()), join(lib, id));
  pointAt(join(lib, "current"), id);
  replaceIn(join(lib, id, "dist/build.json"), /"id":"\w+"/, `"id":"${id}"`);
  return id;
}

/** Loaded into each of the server's processes. While the file `break` is there, the hub's build migrates and crashes. */
const saboteur = () => `
  const { existsSync } = require("node:fs");
  if (process.argv[1].includes("${hubBuild()}") && process.argv[2] === "daemon" && existsSync(__dirname + "/break")) {
    const { DatabaseSync } = require(process.argv[1] + "/../../node_modules/@photostructure/sqlite");
    new DatabaseSync(process.env.FARHAND_HOME + "/state/sessions.db").exec("DROP TABLE events; PRAGMA user_version = 99");
    process.exit(3);
  }`;

// A hub takes seconds to pack its build, so these steps share one.
test.runIf(process.platform === "linux")(
  "an upgrade goes back if the new build breaks, leaves commands running, and reaches a daemon whose link is refused",
  { timeout: 120_000 },
  async (context) => {
    const hub = await startHub();
    const connection = await hub.connect();
    const server = bareServer(context);
    expect(await server.install(hub, ["--key", hub.key, "--name", "web-1"])).toMatchObject({ code: 0 });
    const [old, current] = [makeOlder(server), () => readlinkSync(join(server.lib, "current"))];
    writeFiles(server.home, { "saboteur.cjs": saboteur(), break: "" });
    const env = { NODE_OPTIONS: `--require ${join(server.home, "saboteur.cjs")}`, FARHAND_HEARTBEAT: "1" };
    let daemon = server.start(["daemon"], { env });
    await daemon.prints("Linked to");
    const listed = async () => (await hub.api("machines.list"))[0];
    const machine = await listed();
    expect(machine.behind).toBe(true);
    expect(
      (await hub.start(["service", "status"], { env: { FARHAND_HOME: server.farhandHome, PATH: "" } }).exited)
        .stdout,
    ).toContain("An older build is still running");

    const chat = await openChat(connection, machine);
    await chat.send("!echo said-before");
    await chat.has(1, "done");
    const work = join(server.home, "farhand-work");
    const command = "touch started; until [ -e go ]; do sleep 0.1; done; echo survived";
    const slow = await startRun(connection, { task: { command } }, [machine]);
    await expect.poll(() => existsSync(join(work, "started"))).toBe(true);

    expect(await upgrade(connection, machine)).toMatchObject({
      status: "failed",
      stderr: expect.stringMatching(/stopped before it had linked.*went back/),
    });
    expect(current()).toBe(old);
    await expect.poll(async () => (await listed()).online).toBe(true);
    const page = await connection.call("session.subscribe", { session: chat.session, after: 0 });
    expect(JSON.stringify(page)).toContain("said-before");
    expect(existsSync(join(server.farhandHome, "state/sessions.db.rolled-back"))).toBe(true);

    rmSync(join(server.home, "break"));
    await hub.succeed("login", hub.url, "--key", hub.key, "--no-enrol");
    const upgraded = await hub.succeed("connect", "upgrade", "web-1", "--canary", "1");
    expect(upgraded).toContain(`Upgraded to Farhand ${machine.version} (build ${hubBuild()})`);
    expect([current(), await listed()]).toEqual([hubBuild(), expect.not.objectContaining({ behind: true })]);
    // The command's keeper still runs from the old build.
    expect(readdirSync(server.lib)).toContain(old);
    writeFiles(work, { go: "" });
    expect((await attendRun(connection, slow)).results).toMatchObject([
      { status: "ok", stdout: "survived\n" },
    ]);
    expect(await connection.call("runs.list", { limit: 1 })).toMatchObject([
      { kind: "upgrade", status: "ok" },
    ]);

    await daemon.kill("SIGTERM");
    const refused = makeOlder(server);
    replaceIn(join(server.lib, refused, "dist/main.js"), /(PROTOCOL=\{\s*current:\s*)\d+/, "$11");
    replaceIn(join(server.lib, refused, "dist/farhand.js"), /[0-9a-f]{64}/g, "0".repeat(64));
    daemon = server.start(["daemon"], { env });
    await daemon.prints("too old for this link");
    expect(await upgrade(connection, machine)).toMatchObject({ status: "ok", effect: "done" });
    expect(await listed()).toMatchObject({ online: true });
    expect(readdirSync(server.lib)).not.toContain(old);
    // This waits for the output to close, which the new build's process holds too.
    await daemon.kill("SIGKILL");
  },
);

test("the machine decides on an upgrade as on an approver's command, and audits it", async () => {
  const { hub, machine } = await startFleet();
  const connection = await hub.connect();
  const refusal = (words) => ({
    status: "denied",
    effect: "none",
    error: { message: expect.stringContaining(words) },
  });
  const already = { status: "ok", effect: "none", stdout: expect.stringContaining("Already runs") };
  expect(await upgrade(connection, machine)).toMatchObject(already);

  const teammate = await hub.connect(await hub.addUser("sam", "--allow", "run"));
  expect(await upgrade(teammate, machine)).toMatchObject(refusal("Only an approver"));
  machine.configure({ remote: { max_mode: "plan" } });
  expect(await upgrade(connection, machine)).toMatchObject(refusal("runs no commands"));
  machine.configure({ remote: { enabled: false } });
  expect(await upgrade(connection, machine)).toMatchObject(refusal("takes no remote work"));
  machine.configure({});
  machine.setRules({ self: "enforce", deny: ["execute_command(farhand connect upgrade)"] });
  expect(await upgrade(connection, machine)).toMatchObject(refusal("denies this by the rule"));
  machine.setRules({});
  const audit = everythingIn(join(machine.farhandHome, "state/audit"));
  expect(audit).toMatch(/"user":"ops".*"tool":"upgrade".*"decision":"allow"/);
  expect(audit).toMatch(/"user":"sam".*"tool":"upgrade".*"decision":"deny"/);

  await setPassword(farhandPaths(machine.environment), "made-up");
  expect(await upgrade(connection, machine, { prompts: { unlock: async () => false } })).toMatchObject(
    refusal("password"),
  );
  const unlock = () => sendPassword(connection, machine.id, "made-up").then(() => true);
  expect(await upgrade(connection, machine, { prompts: { unlock } })).toMatchObject(already);
});

test("an order for a machine that is away can be stopped, and one that can't obey says what to do instead", async () => {
  useProcesses("hub");
  const { hub, machine } = await startFleet();
  const connection = await hub.connect();
  const away = await hub.enrol();
  expect(await upgrade(connection, away)).toMatchObject({ status: "offline", effect: "none" });

  const exchange = () => hub.api("upgrade", { build: "0".repeat(12), version: "0.1.0" }, away.credential);
  await exchange();
  const run = await startRun(connection, { task: { upgrade: true } }, [away]);
  await expect.poll(() => hub.query("SELECT id FROM upgrades")).toHaveLength(1);
  const { results } = await attendRun(connection, run, { stop: AbortSignal.abort() });
  expect(results).toMatchObject([{ status: "stopped", effect: "none" }]);
  expect(await exchange()).toEqual({});

  // The order is made that of a later hub while its machine is away.
  await machine.daemon.kill("SIGTERM");
  const ordered = upgrade(connection, machine);
  await expect.poll(() => hub.query("SELECT id FROM upgrades")).toHaveLength(1);
  await hub.query(`UPDATE upgrades SET body = replace(body, '${hubBuild()}', '${"0".repeat(12)}')`);
  await machine.restart();
  expect((await ordered).error.message).toMatch(/not installed by the install line.*install\.sh \| sh/);

  // As release 0.1.0 left it.
  await hub.query("UPDATE machines SET build = NULL");
  expect((await upgrade(connection, away)).error.message).toMatch(
    /too old to upgrade itself.*install\.sh \| sh/,
  );
});

test("a build that hangs, and so ignores the order to stop, is killed", async () => {
  const hang = 'process.on("SIGTERM", () => {}); console.log("hung"); setInterval(() => {}, 1000)';
  const child = spawn(process.execPath, ["-e", hang]);
  await once(child.stdout, "data");
  await stopChild(child, 10);
  expect(child.signalCode).toBe("SIGKILL");
});
