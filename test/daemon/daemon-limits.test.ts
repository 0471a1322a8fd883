import { join } from "node:path";
import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { openDatabase } from "../../src/platform/sqlite.ts";
import { encode } from "../../src/protocol/frames.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { connectLocally, dialLocally, sendBare } from "../support/bare-socket.ts";
import { openChat, startFleet } from "../support/fleet.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const nested = (depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
const refusal = (kind, text) => ({ kind, message: expect.stringContaining(text) });

async function startAlpha() {
  const fleet = await startFleet();
  const local = await connectLocally(fleet.machine);
  const create = async () => {
    const session = mintSessionId(fleet.machine.id);
    await local.call("session.create", { session, kind: "agent" });
    return session;
  };
  return { ...fleet, local, create };
}

test("a frame past a limit ends its connection with the reason, and one at the limit does not", async () => {
  const { machine } = await startFleet();
  const answerTo = (frames) => sendBare((signal) => dialLocally(machine, signal), frames);
  const call = (params) => encode({ type: "call", id: 1, method: "machine.status", params });
  const notice = (params) => encode({ type: "notice", name: "news", params });
  const parts = (count, text) => times(count, () => JSON.stringify({ type: "part", text, last: false }));
  const zeros = (count) => new Array(count).fill(0);

  for (const [within, past, reason] of [
    [call(nested(LIMITS.frameDepth - 1)), call(nested(LIMITS.frameDepth)), "nested over 64 deep"],
    [call('\\"[,'.repeat(LIMITS.callValues)), call(zeros(LIMITS.callValues)), "over 50000 values"],
    [notice(zeros(LIMITS.callValues)), notice(zeros(LIMITS.frameValues)), "over 1000000 values"],
    [parts(LIMITS.partsPerValue, "x"), parts(LIMITS.partsPerValue + 1, "x"), "over 1000 parts"],
    [parts(128, "x".repeat(2 ** 17)), parts(129, "x".repeat(2 ** 17)), "over 16 MiB"],
  ]) {
    expect(await answerTo(within)).toEqual({ type: "pong" });
    expect(await answerTo(past)).toEqual({ type: "bye", error: refusal("too_large", reason) });
  }
  expect(await answerTo(["x".repeat(LIMITS.frameBytes + 1)])).toEqual({ type: "close", code: 1009 });
});

test("a model's call that no frame could carry is refused, and its chat can still be read", async () => {
  const { hub, machine, model } = await startFleet();
  const chat = await openChat(await hub.connect(), machine);
  model.call("time", { zone: nested(LIMITS.frameDepth) });
  model.reply("Sorry.");
  await chat.send("go");
  await chat.has(1, "done");
  expect(chat.items("tool")).toMatchObject([
    { status: "error", output: expect.stringContaining("did not run") },
  ]);
});

test("a flood of calls is refused to its sender alone, who can still press Stop and is soon served again", async () => {
  const { hub, machine, local, create } = await startAlpha();
  const [session, other] = [await create(), await hub.connect()];
  const status = (connection) => connection.call("machine.status", { machine: machine.id });
  const flood = () => Promise.all(times(LIMITS.unansweredCalls / 2, () => status(local)));
  let calls = 0;
  const floodUntilRefused = async () => {
    for (; calls < 20 * LIMITS.machineCalls.burst; calls += LIMITS.unansweredCalls / 2) await flood();
  };
  await expect(floodUntilRefused()).rejects.toMatchObject(refusal("rate_limited", "500 calls a second"));
  expect(calls).toBeGreaterThanOrEqual(LIMITS.machineCalls.burst - LIMITS.unansweredCalls / 2);

  const stop = () => local.call("session.cancel", { session, turn: "any" });
  await Promise.all([...times(500, stop), ...times(20, () => status(other))]);
  await expect.poll(() => status(local)).toMatchObject({ linked: true });
});

test("a person can leave only so many calls waiting", async () => {
  const { machine, local } = await startAlpha();
  const shell = { machine: machine.id, shell: "one" };
  await local.call("shell.open", shell);
  const [{ pid }] = await local.call("jobs.list", { machine: machine.id });
  const read = () => local.call("shell.read", { ...shell, offset: 1_000_000, wait: 30 });
  const waiting = times(LIMITS.unansweredCalls, read);
  await expect(read()).rejects.toMatchObject(refusal("rate_limited", "1000 of your calls"));
  process.kill(pid, "SIGKILL");
  await Promise.all(waiting);
  await expect.poll(read).toMatchObject({ exit_code: 137 });
});

test("only so many sessions run at once, and a window follows only so many", async () => {
  const { local, model, create } = await startAlpha();
  model.always(() => new Promise(() => undefined));
  const sessions = await Promise.all(times(LIMITS.subscriptionsPerClient + 1, create));
  const [first, last] = [sessions[0], sessions.at(-1)];

  const send = (session, id = session) => local.call("session.send", { session, id, text: "go" });
  await Promise.all(sessions.slice(0, LIMITS.runningSessions).map((session) => send(session)));
  await expect(send(last)).rejects.toMatchObject(refusal("too_large", "128 sessions are running"));
  await send(sessions[1], "queued in one that runs");
  await local.call("session.cancel", { session: first, turn: first });
  await expect.poll(() => send(last)).toHaveProperty("seq");

  const follow = (session) => local.call("session.subscribe", { session, after: 0 });
  await Promise.all(sessions.slice(0, -1).map(follow));
  await expect(follow(last)).rejects.toMatchObject(refusal("too_large", "can follow 256 sessions"));
  await local.call("session.unsubscribe", { session: first });
  await follow(last);
});

test("a machine stores only so many chats, and still runs commands when it has them", async () => {
  const { machine, local, create } = await startAlpha();
  const database = openDatabase(join(machine.farhandHome, "state/sessions.db"));
  database.exec(`
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT ${LIMITS.storedSessions - 1})
    INSERT INTO sessions (id, workspace, author, kind, directory, mode, created, updated)
    SELECT n, 'another', 'someone', 'ask', '/', 'edit', 0, 0 FROM numbers`);
  database.close();
  const session = await create();
  await expect(create()).rejects.toMatchObject(refusal("too_large", "alpha holds 100000 sessions"));
  expect(await machine.succeed("connect", "exec", "alpha", "--", "echo ran")).toBe("ran");
  for (const _twice of [1, 2]) await local.call("session.delete", { session });
  await create();
  await expect(create()).rejects.toMatchObject({ kind: "too_large" });
});

test("a daemon turns away a window too many, and takes it once another has left", async () => {
  const { machine, local } = await startAlpha();
  await Promise.all(times(LIMITS.localClients - 1, () => connectLocally(machine)));
  expect(await machine.run("chat", "-p", "!echo in")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("has 128 windows open"),
  });
  local.close();
  await expect.poll(async () => (await machine.run("chat", "-p", "!echo in")).stdout).toBe("in\n");
});
