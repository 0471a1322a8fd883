import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { endKeepers } from "../../src/daemon/processes/keepers.ts";
import { openChat, startFleet, UNRESTRICTED } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram, needSandbox } from "../support/programs.ts";
import { isRunning } from "../support/scratch.ts";
import { execIn } from "../support/streams.ts";

const UNTIL_GO = "until [ -e go ]; do sleep 0.05; done";

async function start(config = UNRESTRICTED) {
  useProcesses("daemon");
  const fleet = await startFleet({ config });
  const { hub, machine } = fleet;
  const connection = await hub.connect();
  const path = (name) => join(machine.work, name);
  const folder = join(machine.farhandHome, "state/keep");
  const read = (name) => readFileSync(path(name), "utf8");
  return {
    ...fleet,
    connection,
    folder,
    read,
    exec: (...args) => machine.start(["connect", "exec", "alpha", ...args]),
    jobs: () => connection.call("jobs.list", { machine: machine.id }),
    keepers: () => (existsSync(folder) ? readdirSync(folder) : []),
    /** Waits for a command to write a line into this file, and gives the line. */
    async lineIn(name) {
      await expect.poll(() => existsSync(path(name)) && read(name).endsWith("\n")).toBe(true);
      return read(name).trim();
    },
  };
}

test.for(["SIGKILL", "SIGTERM"])(
  "a waiting exec carries on when its daemon gets %s, with all its output and its true exit code",
  async (signal) => {
    const { machine, exec, lineIn, read, keepers } = await start();
    const running = exec(
      "--",
      `echo ran >> count; echo before; ${UNTIL_GO}; seq 300000; echo bad >&2; echo $$ > ended; exit 7`,
    );
    await running.prints("before");
    await machine.daemon.kill(signal);
    machine.write({ go: "" });
    const pid = await lineIn("ended");
    await expect.poll(() => isRunning(pid)).toBe(false);
    await machine.restart();

    const { code, stdout, stderr } = await running.exited;
    expect([code, stderr, read("count")]).toEqual([7, "bad\n", "ran\n"]);
    expect(stdout === `before\n${execFileSync("seq", ["300000"], { maxBuffer: 1e7 })}`).toBe(true);
    await expect.poll(keepers).toEqual([]);
  },
);

test("a command that restarts its own daemon runs to its end, and a fan-out gets its result", async () => {
  const { machine, lineIn } = await start();
  const command = `kill ${machine.daemon.child.pid}; echo > stopping; ${UNTIL_GO}; echo configured`;
  const running = machine.start(["connect", "exec", "al*", "--json", "--", command]);
  await lineIn("stopping");
  expect((await machine.daemon.exited).stderr).toMatch(/These go on.*\n.*ops's exec.*: kill/);
  await machine.restart();
  machine.write({ go: "" });
  const { results } = JSON.parse((await running.exited).stdout);
  expect(results).toMatchObject([{ status: "ok", exit_code: 0, stdout: "configured\n" }]);
});

test.for(["while there is no daemon", "under the next daemon"])("a deadline holds %s", async (when) => {
  const { machine, connection, lineIn } = await start();
  const running = execIn(connection, mintSessionId(machine.id), "echo $$ > pid; sleep 600", { timeout: 4 });
  const pid = await lineIn("pid");
  await machine.crash();
  if (when.includes("no daemon")) await expect.poll(() => isRunning(pid)).toBe(false);
  await machine.restart();
  expect(await running).toMatchObject({ exit_code: null, error: { kind: "timeout" } });
  expect(isRunning(pid)).toBe(false);
});

test("only the loss of its keeper, as in a reboot, leaves a command's outcome unknown, and orphans nothing", async () => {
  const { machine, exec, lineIn, jobs, keepers } = await start();
  for (const reboot of [false, true]) {
    const running = exec("--", `echo $$ $PPID > pids-${reboot}; sleep 600`);
    const [pid, keeper] = (await lineIn(`pids-${reboot}`)).split(" ");
    // A keeper tells its reaper of a command before it tells the daemon.
    await expect.poll(jobs).toMatchObject([{ pid: Number(pid) }]);
    if (reboot) await machine.crash();
    process.kill(Number(keeper), "SIGKILL");
    await expect.poll(() => isRunning(pid)).toBe(false);
    if (reboot) await machine.restart();
    expect(await running.exited).toMatchObject({
      code: 255,
      stderr: expect.stringMatching(/outcome.* unknown/i),
    });
  }
  expect(keepers()).toEqual([]);
});

test("an exec that was waiting on its card when the daemon died is said not to have run", async () => {
  const { hub, machine } = await start({});
  const sam = await hub.connect(await hub.addUser("sam", "--allow", "run"));
  const cards = [];
  const running = execIn(sam, mintSessionId(machine.id), "touch made", {
    onCard: (card) => cards.push(card),
  });
  await expect.poll(() => cards).toHaveLength(1);
  await machine.crash();
  await machine.restart();
  expect(await running).toMatchObject({
    refused: true,
    error: { message: expect.stringContaining("did not run") },
  });
});

test("a sandboxed command outlives the daemon, still confined, and Stop reaches it afterwards", async (context) => {
  await needSandbox(context);
  const { machine, model, connection } = await start({});
  const chat = await openChat(connection, machine);
  model.step({
    calls: [
      ["execute_command", { command: `echo one; ${UNTIL_GO}; sh -c "$(cat go)"` }],
      ["execute_command", { command: "echo two $$; sleep 600" }],
    ],
  });
  const turn = await chat.send("go");
  await Promise.all([chat.sees("one"), chat.sees("two")]);
  const [, pid] = /two (\d+)/.exec(JSON.stringify(chat.transcript().drafts));
  await machine.crash();
  await machine.restart();
  machine.write({ go: "touch /var/tmp/never-made" });
  await expect.poll(() => chat.items("tool")[0].output).toMatch(/^one\n.*the sandbox stopped it/s);
  await chat.call("session.cancel", { turn });
  expect(await chat.has(1, "done")).toMatchObject([{ status: "cancelled" }]);
  expect(isRunning(pid)).toBe(false);
});

test("a background job is taken over with its unread output, and its end is known after another restart", async () => {
  const { machine, model, connection, jobs, keepers, lineIn } = await start();
  const chat = await openChat(connection, machine);
  async function call(tool, input) {
    const turns = chat.items("done").length;
    model.call(tool, input);
    model.reply("ok");
    await chat.send("go on");
    await chat.has(turns + 1, "done");
    return chat.items("tool").at(-1).output;
  }
  const command = `echo read; echo > said; ${UNTIL_GO}; echo unread; echo > again; until [ -e end ]; do sleep 0.05; done; exit 4`;
  const [, id] = /as job (\w+)/.exec(await call("execute_command", { command, timeout: 0 }));
  await lineIn("said");
  await call("jobs", { operation: "read", id, wait: 0.2 });
  expect(JSON.stringify(model.results())).toContain("read\\n");
  await machine.crash();
  machine.write({ go: "" });
  await lineIn("again");
  await machine.restart();
  expect(await call("jobs", { operation: "read", id })).toBe(`unread\n[Job ${id}: running]`);

  machine.write({ end: "" });
  await expect.poll(jobs).toEqual([]);
  await machine.daemon.kill("SIGTERM");
  await expect.poll(keepers).toEqual([]);
  await machine.restart();
  const [, file] = /exit code 4\. It printed 12 bytes\. All of it is in (\S+)]/.exec(
    await call("jobs", { operation: "read", id }),
  );
  expect(readFileSync(file, "utf8")).toBe("read\nunread\n");
});

test("an agent's shell keeps its state and its output through a restart", async () => {
  const { hub, machine, connection } = await start({
    ...UNRESTRICTED,
    remote: { max_mode: "auto", terminal: true },
  });
  await hub.api("users.update", { user: "ops", permissions: ["run", "terminal"] });
  const shell = { machine: machine.id, shell: "one" };
  const type = (line) => execIn(connection, mintSessionId(machine.id), `${line}\n`, { shell: "one" });
  const output = async () => (await connection.call("shell.read", { ...shell, offset: 0, wait: 1 })).text;
  await connection.call("shell.open", shell);
  await type("kept=$((6 * 7)); echo first-$kept");
  await expect.poll(output).toContain("first-42");
  await machine.crash();
  await machine.restart();
  await type("echo second-$kept");
  await expect.poll(output).toMatch(/first-42.*second-42/s);
});

test("what is taken over still ends with its access, and connect jobs lists and ends it for those who may", async () => {
  const { hub, machine, exec, lineIn, jobs } = await start();
  machine.setRules({ mode: "bypass" });
  const key = await hub.addUser("sam", "--allow", "run");
  const [own, sams] = [
    exec("--", "echo > own; sleep 600 # password=hunter2hunter2"),
    exec("--key", key, "--", "sleep 600 & echo $! > sams"),
  ];
  const [, pid] = await Promise.all([lineIn("own"), lineIn("sams"), sams.exited]);
  await machine.crash();
  await machine.restart();

  const list = async (...args) =>
    JSON.parse(await machine.succeed("connect", "jobs", "alpha", "--json", ...args));
  const all = await list();
  const { id, command } = all.find(({ person }) => person.name === "ops");
  expect(all).toHaveLength(2);
  expect(command).toMatch(/^echo > own; sleep 600 # password=\[secret/);
  expect(await list("--key", key)).toMatchObject([{ kind: "exec", person: { name: "sam" }, exit_code: 0 }]);
  expect((await machine.run("connect", "jobs", "alpha", "--stop", id, "--key", key)).stderr).toContain(
    "not_found",
  );

  await machine.succeed("connect", "jobs", "alpha", "--stop", id);
  expect(await own.exited).toMatchObject({ code: 143 });
  expect(await machine.succeed("permissions", "audit", "--json")).toContain(
    "The exec that ops started was stopped.",
  );
  await hub.api("users.update", { user: "sam", disabled: true });
  await expect.poll(jobs).toEqual([]);
  expect(isRunning(pid)).toBe(false);
});

test("a program that detached itself survives the end of everything else, even if it goes on printing", async () => {
  const { machine, exec, lineIn, read, folder } = await start();
  const service = "echo $$ > service; while echo tick; do echo >> ticks; sleep 0.05; done";
  await exec("--", `setsid -f sh -c '${service}'; until [ -s service ]; do sleep 0.05; done`).exited;
  const detached = Number(await lineIn("service"));
  onTestFinished(() => void process.kill(detached));
  exec("--", "echo $$ $PPID > pids; sleep 600");
  const pids = (await lineIn("pids")).split(" ");

  await machine.daemon.kill("SIGTERM");
  expect(await endKeepers(folder)).toBe(true);
  await expect.poll(() => pids.filter(isRunning)).toEqual([]);
  const ticks = read("ticks").length;
  await expect.poll(() => read("ticks").length).toBeGreaterThan(ticks + 2);
});

test("no process of Farhand's holds a deleted file, and an idle daemon has no child", async (context) => {
  needProgram(context, "lsof");
  const { machine, exec, keepers } = await start();
  const { pid } = machine.daemon.child;
  const { stdout } = await exec("--", `lsof -w -a +L1 -p ${pid},$PPID,$$; echo keeper $PPID`).exited;
  expect(stdout).toMatch(/^keeper \d+\n$/);
  await expect.poll(keepers).toEqual([]);
  const parents = () => execFileSync("ps", ["-axo", "ppid="], { encoding: "utf8" }).split("\n").map(Number);
  await expect.poll(parents).not.toContain(pid);
});
