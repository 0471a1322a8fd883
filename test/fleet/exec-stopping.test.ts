import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startMachines, UNRESTRICTED } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { needProgram } from "../support/programs.ts";
import { isRunning } from "../support/scratch.ts";
import { openTerminal } from "../support/terminal.ts";

const TICKING = "while echo tick; do sleep 0.05; done";

async function startAlpha() {
  const { laptop, machines } = await startMachines(["alpha"], { config: UNRESTRICTED });
  const [machine] = machines;
  const path = (name) => join(machine.work, name);
  return {
    laptop,
    machine,
    exec: (command) => ["connect", "exec", "alpha", "--", `echo $$ > pid; ${command}`],
    has: (name) => existsSync(path(name)),
    runs: () => isRunning(readFileSync(path("pid"), "utf8")),
  };
}

/** Runs the rest of a command line with its output sent on, and exits with that command's code. */
const into = (redirect) => ["bash", "-c", `"$@" ${redirect}; exit "\${PIPESTATUS[0]}"`, "bash"];

test.for([
  ["stdout", TICKING, "| head -1", "tick\n"],
  ["stderr", `${TICKING} >&2`, "2>&1 | head -1", "tick\n"],
  ["a flood", "yes", "| head -1", "y\n"],
])("a pipe that closes on %s stops the command, in silence", async ([, command, redirect, stdout]) => {
  const { laptop, exec, runs } = await startAlpha();
  const { exited } = laptop.start(exec(command), { under: into(redirect) });
  expect(await exited).toEqual({ code: 141, stdout, stderr: "" });
  expect(runs()).toBe(false);
});

test.runIf(existsSync("/dev/full"))(
  "a full disk under the output stops the command, and is named",
  async () => {
    const { laptop, exec, runs } = await startAlpha();
    const { exited } = laptop.start(exec(TICKING), { under: into("> /dev/full") });
    expect(await exited).toMatchObject({ code: 255, stderr: expect.stringContaining("error (disk_full)") });
    expect(runs()).toBe(false);
  },
);

test("closing the terminal stops a command that prints nothing more", async (context) => {
  needProgram(context, "script");
  const { laptop, exec, runs } = await startAlpha();
  const terminal = laptop.startOnTerminal(exec("echo started; sleep 600"));
  await terminal.prints("started");
  await terminal.kill("SIGKILL");
  await expect.poll(runs).toBe(false);
});

test.runIf(process.platform === "linux")(
  "a hang-up stops a command that has only its input on the terminal",
  async () => {
    const { laptop, exec, has, runs } = await startAlpha();
    const under = ["sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh"];
    const terminal = openTerminal(
      { ...laptop, farhand: [...under, ...laptop.farhand] },
      exec("touch started; sleep 600"),
    );
    await expect.poll(() => has("started")).toBe(true);
    process.kill(terminal.pid, "SIGHUP");
    await expect.poll(runs).toBe(false);
  },
);

test("closing the terminal while a card waits withdraws the card", async (context) => {
  needProgram(context, "script");
  const { hub, laptop, machines } = await startMachines(["alpha"]);
  machines[0].setRules({ ask: ["execute_command(touch *)"] });
  const teammate = newHost();
  await teammate.succeed("login", hub.url, "--key", await hub.addUser("dev", "--allow", "run"), "--no-enrol");
  const waiting = async () => JSON.parse(await laptop.succeed("approvals", "list", "--json"));
  const terminal = teammate.startOnTerminal(["connect", "exec", "alpha", "--", "touch made"]);
  await terminal.prints("It waits for an approver");
  expect(await waiting()).toHaveLength(1);
  await terminal.kill("SIGKILL");
  await expect.poll(waiting).toEqual([]);
});

test("a hang-up leaves alone a command whose output goes to no terminal, as under nohup", async () => {
  const { laptop, machine, exec } = await startAlpha();
  const running = laptop.start(exec("echo started; until [ -e go ]; do sleep 0.05; done; echo ended"));
  await running.prints("started");
  running.child.kill("SIGHUP");
  machine.write({ go: "" });
  expect(await running.exited).toMatchObject({ code: 0, stdout: "started\nended\n" });
});

test("Ctrl-C does not fetch the backlog of output before it reports the stop", async () => {
  const { laptop, machine, exec, has } = await startAlpha();
  const size = 30_000_000;
  const flood = `head -c 1000000 /dev/zero; touch written; head -c ${size} /dev/zero; sleep 600`;
  const running = laptop.start(exec(`echo started; until [ -e go ]; do sleep 0.05; done; ${flood}`));
  await running.prints("started");
  running.child.kill("SIGSTOP");
  machine.write({ go: "" });
  await expect.poll(() => has("written")).toBe(true);
  running.child.kill("SIGINT");
  const { stdout, stderr } = await running.kill("SIGCONT");
  expect(stderr).toContain("It was stopped.");
  expect(stdout.length).toBeLessThan(size / 5);
});
