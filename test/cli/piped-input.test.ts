import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startFleet, startMachines } from "../support/fleet.ts";
import { openTerminal } from "../support/terminal.ts";

/** A shell line in which `"$@"` is farhand. */
const shell = (line) => ["bash", "-c", line, "bash"];
const inShell = (host, line, ...args) => host.start(args, { under: shell(line) });
const sent = (model) => JSON.stringify(model.requests.at(-1).body.messages.at(-1));
/** Makes stdin a pipe that stays open until the shell ends. What is written to descriptor 3 comes through it. */
const OPEN_PIPE = "rm -f pipe; mkfifo pipe; exec 3<>pipe <pipe;";

test("a file or a pipe on stdin is attached, by ask and by chat -p", async () => {
  const { machine, model } = await startFleet();
  machine.write({ log: "disk is full\n" });
  for (const [line, ...args] of [
    ['"$@" < log', "ask", "alpha", "Why?"],
    ['cat log | "$@"', "ask", "alpha", "Why?"],
    ['"$@" < log', "chat", "-p", "Why?"],
  ]) {
    model.reply("Because.");
    expect(await inShell(machine, line, ...args).exited).toEqual({ code: 0, stdout: "Because.", stderr: "" });
    expect(sent(model)).toMatch(/^(?=.*Why\?)(?=.*disk is full)/);
  }
});

test("every machine of a fan-out gets stdin and the attached files", async () => {
  const { laptop, machines } = await startMachines(["a", "b"]);
  laptop.write({ notes: "from the file" });
  for (const { model } of machines) model.reply("Seen.");
  const asked = laptop.start(["ask", "a,b", "Why?", "--attach", "notes"], { input: "from the pipe" });
  expect((await asked.exited).code).toBe(0);
  for (const { model } of machines) expect(sent(model)).toMatch(/from the file.*from the pipe/);
});

test("a pipe that stays silent is given up on aloud, and empty or declined input goes unremarked", async () => {
  const { machine, model } = await startFleet();
  async function ask(line, ...more) {
    model.reply("Because.");
    const { code, stderr } = await inShell(machine, line, "ask", "alpha", "Why?", ...more).exited;
    expect(code).toBe(0);
    return { stderr, sent: sent(model) };
  }
  const plain = await ask('"$@" < /dev/null');
  expect(plain).toEqual({ stderr: "", sent: expect.not.stringContaining("stdin") });
  expect(await ask('echo unwanted | "$@"', "-n")).toEqual(plain);
  expect(await ask(`${OPEN_PIPE} "$@"`)).toEqual({
    stderr: expect.stringMatching(/silent for 3 s, so it is not attached.*--attach -.*-n/),
    sent: plain.sent,
  });
  expect(await ask(`${OPEN_PIPE} echo so far >&3; "$@"`)).toEqual({
    stderr: expect.stringContaining("only its first 7 B is attached"),
    sent: expect.stringMatching(/incomplete.*so far/),
  });
});

test("--attach - waits through a silence that outlasts another command's patience", async () => {
  const { machine, model } = await startFleet();
  model.reply("Because.");
  const slow = `(${OPEN_PIPE} "$1" "$2" ask alpha '!true' >/dev/null; echo at last) | "$@"`;
  const { code, stderr } = await inShell(machine, slow, "ask", "alpha", "Why?", "--attach", "-").exited;
  expect([code, stderr.match(/was silent/g).length]).toEqual([0, 1]);
  expect(sent(model)).toContain("at last");
});

test("input that can't be attached is refused, and nothing runs", async () => {
  const { machine } = await startFleet();
  for (const [line, args, why] of [
    ['yes | "$@"', ["Why?"], "Standard input is over 10 MB"],
    ['echo text | "$@"', ["!touch ran"], "connect exec"],
    ['echo text | "$@"', ["-", "--attach", "-"], "Give only one of"],
  ]) {
    const { code, stderr } = await inShell(machine, line, "ask", "alpha", ...args).exited;
    expect([code, stderr]).toEqual([1, expect.stringContaining(why)]);
  }
  expect(existsSync(join(machine.work, "ran"))).toBe(false);
});

test("with stdin taken, the machine's password and a card are asked for at the terminal", async () => {
  const { laptop, machines } = await startMachines(["a"]);
  const [machine] = machines;
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "made-up" } })
    .exited;
  machine.model.call("execute_command", { command: "touch made" });
  machine.model.reply("Done.");
  const piped = { ...laptop, farhand: [...shell('echo n | "$@"'), ...laptop.farhand] };
  const terminal = openTerminal(piped, ["ask", "a", "--mode", "manual", "Go"], { cols: 140 });
  await terminal.shows(/Machine password for a:$/);
  terminal.say("made-up");
  await terminal.shows(/deny with:$/);
  terminal.say("y");
  expect(await terminal.exited).toBe(0);
  expect(terminal.raw()).not.toContain("made-up");
  expect(existsSync(join(machine.work, "made"))).toBe(true);
});
