import { scryptSync } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { ByteLog } from "../../src/base/byte-log.ts";
import { randomId } from "../../src/base/ids.ts";
import { recordSink } from "../../src/protocol/stream-records.ts";
import { TERMINAL_LANES, TerminalOutput } from "../../src/protocol/terminal.ts";
import { DAY, HOUR, MINUTE, SECOND, startClock } from "../support/clock.ts";
import { openChat, startFleet, UNRESTRICTED } from "../support/fleet.ts";
import { isRunning, writeFiles } from "../support/scratch.ts";

const PASSWORD = "made-up password";
const SIZE = { cols: 80, rows: 24 };
/** For rules that read `performance.now`, which also counts the real time that a test takes. */
const MARGIN = 15 * SECOND;

/** A machine that allows shells. `call` calls one of its methods through the hub. */
async function startTimedFleet() {
  const clock = startClock();
  const { hub, model, machine } = await startFleet({ config: { remote: { terminal: true } } });
  await hub.api("users.update", { user: "ops", permissions: ["run", "terminal"] });
  const client = await hub.connect();
  const call = (method, params = {}) => client.call(method, { machine: machine.id, ...params });
  return { clock, model, machine, client, call };
}

/** What `farhand connect password set` stores, but with a hash that is cheap to check. */
function setPassword(machine) {
  const [salt, cost] = ["salt", { N: 2 ** 8, r: 8, p: 1 }];
  const hash = scryptSync(PASSWORD, salt, 32, cost).toString("hex");
  writeFiles(machine.farhandHome, { "password.json": JSON.stringify({ salt, hash, cost }) });
}

/** A terminal that has run this line. `isOpen` asks after it without counting as a client that watches. */
async function openTerminal({ machine, client, call }, line = "true") {
  const { terminal } = await call("terminal.open", { id: randomId(), size: SIZE });
  /** Attaches, types, and leaves once the shell has finished a command or exited. */
  async function read(keys = "") {
    const stream = client.openPeer().openStream({ id: randomId(), window: 100_000 }, "client");
    const [typed, seen] = [new ByteLog(), {}];
    typed.append(Buffer.from(keys));
    void Promise.allSettled([
      stream.send(TERMINAL_LANES.keys, typed),
      stream.receive(
        TERMINAL_LANES.screen,
        recordSink(TerminalOutput, (output) => Object.assign(seen, output)),
      ),
    ]);
    await call("terminal.attach", { terminal, client: randomId(), size: SIZE, stream: stream.offer });
    await expect
      .poll(() => seen)
      .toSatisfy(({ finished, exit_code }) => finished === 1 || exit_code !== undefined);
    stream.close();
    // The answer comes after the machine has heard that the stream has closed.
    await call("machine.status");
    return seen;
  }
  await read(`echo $$ > pid; ${line}\n`);
  const isOpen = () =>
    call("terminal.command", { terminal, number: 1 }).then(
      () => true,
      (error) => (error.kind === "not_found" ? false : Promise.reject(error)),
    );
  return { read, isOpen, pid: readFileSync(join(machine.work, "pid"), "utf8") };
}

test("a machine remembers for 24 hours that a person gave its password", async () => {
  const { clock, machine, call } = await startTimedFleet();
  setPassword(machine);
  await call("machine.unlock", { password: PASSWORD });

  await clock.advance(DAY - 1);
  expect(await call("machine.describe")).toMatchObject({ directory: machine.work });
  await clock.advance(1);
  await expect(call("machine.describe")).rejects.toMatchObject({ kind: "password_required" });
});

test("after five wrong passwords, the wait doubles from 30 seconds up to 15 minutes", async () => {
  const { clock, machine, call } = await startTimedFleet();
  setPassword(machine);
  const guess = () =>
    expect(call("machine.unlock", { password: "wrong" })).rejects.toThrow("not the password");
  const unlock = () => call("machine.unlock", { password: PASSWORD });
  for (let count = 1; count <= 4; count++) await guess();

  for (const seconds of [30, 60, 120, 240, 480, 900, 900]) {
    await guess();
    await clock.advance(seconds * SECOND - MARGIN);
    await expect(unlock(), `${seconds} s`).rejects.toThrow("Too many wrong passwords");
    await clock.advance(MARGIN);
  }
  expect(await unlock()).toEqual({});
});

test("an agent's shell ends 30 minutes after it was last used", async () => {
  const { clock, call } = await startTimedFleet();
  await call("shell.open", { shell: "one" });
  await clock.advance(20 * MINUTE);
  await call("shell.read", { shell: "one", offset: 0 });

  await clock.advance(30 * MINUTE - 1);
  expect(await call("shell.list")).toMatchObject([{ shell: "one", exit_code: null }]);
  await clock.advance(1);
  expect(await call("shell.list")).toEqual([]);
});

test("a terminal at its prompt ends 24 hours after a client last watched it", async () => {
  const fleet = await startTimedFleet();
  const { read, isOpen, pid } = await openTerminal(fleet);
  await fleet.clock.advance(HOUR);
  await read();

  await fleet.clock.advance(DAY - MINUTE);
  expect(await isOpen()).toBe(true);
  await fleet.clock.advance(2 * MINUTE);
  expect(await isOpen()).toBe(false);
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test("an unwatched terminal outlasts its 24 hours until its job has ended", async () => {
  const fleet = await startTimedFleet();
  const { isOpen } = await openTerminal(fleet, "sleep 600 & echo $! > job");
  const job = readFileSync(join(fleet.machine.work, "job"), "utf8").trim();

  await fleet.clock.advance(DAY + 10 * MINUTE);
  expect(await isOpen()).toBe(true);
  process.kill(Number(job));
  await expect.poll(() => fleet.clock.advance(MINUTE).then(isOpen)).toBe(false);
});

test("a terminal that has exited keeps its exit code for ten minutes", async () => {
  const fleet = await startTimedFleet();
  const { read, isOpen } = await openTerminal(fleet, "exit 3");
  await expect.poll(read).toMatchObject({ exit_code: 3 });

  await fleet.clock.advance(9 * MINUTE);
  expect(await isOpen()).toBe(true);
  await fleet.clock.advance(2 * MINUTE);
  expect(await isOpen()).toBe(false);
});

test("an approval that nobody answers becomes a denial after ten minutes", async () => {
  const { clock, model, machine, client, call } = await startTimedFleet();
  const chat = await openChat(client, machine);
  model.call("file_write", { path: "made", content: "" });
  model.reply("I could not write it.");
  await chat.send("Go", { mode: "manual" });
  const [card] = await chat.has(1, "card");

  await clock.advance(10 * MINUTE - 1);
  expect(await call("cards.list")).toMatchObject([{ card: { id: card.id } }]);
  await clock.advance(1);
  await chat.has(1, "done");
  expect(chat.items("card")).toMatchObject([{ end: { outcome: "expired" } }]);
  expect(chat.items("tool")).toMatchObject([{ status: "denied" }]);
  expect(existsSync(join(machine.work, "made"))).toBe(false);
});

test("a turn's deadline stands still while a card waits, and then runs on from where it stood", async () => {
  const { clock, model, machine, client } = await startTimedFleet();
  const chat = await openChat(client, machine);
  const asking = deferred();
  model.respond(async (response, open) => {
    await asking.promise;
    const writer = open();
    writer.call({ id: "call_1", tool: "ask_user", input: { question: "Which one?" } });
    writer.end();
    response.end();
  });
  const reply = model.holdAfter("Working");
  await chat.send("Go", { timeout: 200 });
  await expect.poll(() => model.requests).toHaveLength(1);
  await clock.advance(100 * SECOND);
  asking.resolve();
  const [card] = await chat.has(1, "card");
  await clock.advance(DAY);
  await chat.answer(card, "reply", { note: "That one." });
  await chat.sees("Working");

  await clock.advance(100 * SECOND - MARGIN);
  await reply.say(", still");
  await chat.sees("Working, still");
  await clock.advance(MARGIN);
  expect(await chat.has(1, "done")).toMatchObject([{ status: "error" }]);
  expect(JSON.stringify(chat.transcript().items)).toContain("did not finish within 200 s");
});

test("a command's timeout stands still while a card, such as sudo's, waits for a person", async () => {
  const clock = startClock();
  const { hub, model, machine } = await startFleet({ config: UNRESTRICTED });
  const command = "echo started; until [ -e go ]; do sleep 0.05; done; echo ended";
  model.step({
    calls: [
      ["execute_command", { command }],
      ["ask_user", { question: "Ready?" }],
    ],
  });
  model.reply("Done.");
  const chat = await openChat(await hub.connect(), machine);
  await chat.send("go");
  await chat.sees("started");
  const [card] = await chat.has(1, "card");
  await clock.advance(5 * MINUTE);
  await chat.answer(card, "reply", { note: "yes" });
  machine.write({ go: "" });
  await chat.has(1, "done");
  expect(model.results()[0]).toBe("started\nended\n");
});
