import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { deferred, untilAborted } from "../../base/async.ts";
import { Deadlines } from "../../base/deadlines.ts";
import { FarhandError } from "../../base/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Masker } from "../../secrets/masker.ts";
import { OpenCards } from "../cards/open-cards.ts";
import { SessionLog } from "../store/log.ts";
import { SessionStore } from "../store/store.ts";
import { engineOf, TurnQueue } from "./turn-queue.ts";

const HOUR_MS = 3_600_000;
const ann = { person: { id: "ann", name: "ann" }, role: "owner", approver: true };
const bob = { person: { id: "bob", name: "bob" }, role: "other", approver: false };

function newStore() {
  vi.useFakeTimers();
  const store = new SessionStore(join(scratch(), "sessions.db"));
  onTestFinished(() => {
    store.close();
    vi.useRealTimers();
  });
  const first = { type: "session", kind: "agent", directory: "/", mode: "edit", author: ann.person };
  store.create("s", { workspace: null, via: null }, first);
  return store;
}

/** A queue whose turns run until the test ends them. A second one on the same store stands for a restart. */
function newQueue(store = newStore()) {
  const log = new SessionLog("s", store, new Masker("key"), () => undefined, expect.unreachable);
  const deadlines = new Deadlines(expect.unreachable);
  const turns = [];
  const refused = new Set();
  const onIdle = vi.fn();
  const queue = new TurnQueue(log, deadlines, {
    admit({ id }) {
      if (refused.has(id)) throw new FarhandError("denied", "Not any more.");
      return { mode: "edit" };
    },
    run(turn) {
      const outcome = deferred();
      turns.push({ ...turn, outcome });
      return untilAborted(outcome.promise, turn.signal);
    },
    survivors: () => ({ calls: [] }),
    onIdle,
  });
  const events = () => store.read("s", 2);
  return {
    store,
    queue,
    turns,
    refused,
    onIdle,
    cards: new OpenCards(log, deadlines),
    send: (id, more = {}) =>
      queue.accept({ id, text: id, principal: ann, ...more }, { caller: "ann", id, subject: "message" }),
    async finish(error = undefined) {
      if (error) turns.at(-1).outcome.reject(error);
      else turns.at(-1).outcome.resolve();
      await settle();
    },
    last: (type) => events().findLast((event) => event.type === type),
    /** What has become of the messages, such as "turn a" and "ok a". */
    story: () =>
      events().flatMap(({ type, id, turn, status }) => {
        if (type === "done") return `${status} ${turn}`;
        return ["turn", "joined", "withdrawn"].includes(type) ? `${type} ${id}` : [];
      }),
  };
}

const settle = () => vi.advanceTimersByTimeAsync(0);

test("a stop empties the queue before the turn ends, and a repeat of it spares what came later", async () => {
  const { queue, send, story } = newQueue();
  const stop = () => queue.stop(["a", "seen"], { kind: "denied", message: "Stopped." });
  send("a");
  send("seen");
  send("unseen", { principal: bob });
  stop();
  send("later");
  stop();
  await settle();
  stop();
  await settle();
  expect(story()).toEqual(["turn a", "withdrawn seen", "withdrawn unseen", "cancelled a", "turn later"]);
});

test("a stop that comes just after its turn has ended stops the queued message that took its place", async () => {
  const { queue, send, finish, story } = newQueue();
  for (const id of ["a", "b", "c"]) send(id);
  await finish();
  queue.stop(["a", "b"], { kind: "denied", message: "Stopped." });
  await settle();
  expect(story()).toEqual(["turn a", "ok a", "turn b", "withdrawn c", "cancelled b"]);
});

/** The queue of a daemon that started after one died during turn "a", with these messages waiting. */
function afterCrash(waiting, leasesChecked = false) {
  const before = newQueue();
  before.send("a");
  for (const [id, more] of Object.entries(waiting)) before.send(id, more);
  const after = newQueue(before.store);
  after.queue.recover({ leasesChecked });
  return after;
}

test("a message to an idle session starts its turn before it is acknowledged", () => {
  const { send, story } = newQueue();
  expect(send("a")).toBe(2);
  expect(story()).toEqual(["turn a"]);
});

test("messages run one at a time, in the order that they came", async () => {
  const { send, finish, story } = newQueue();
  for (const id of "abc") send(id);
  await finish();
  await finish();
  expect(story()).toEqual(["turn a", "ok a", "turn b", "ok b", "turn c"]);
});

test("the queue says that it is idle only after its last turn", async () => {
  const { send, finish, onIdle } = newQueue();
  for (const id of "ab") send(id);
  await finish();
  expect(onIdle).not.toHaveBeenCalled();
  await finish();
  expect(onIdle.mock.calls).toEqual([[undefined]]);
});

test("a turn that fails does not stop the next", async () => {
  const { send, finish, story } = newQueue();
  for (const id of "ab") send(id);
  await finish(new FarhandError("model", "It is down."));
  expect(story()).toEqual(["turn a", "error a", "turn b"]);
});

test("a turn that meets a full disk ends as interrupted, since its outcome is unknown", async () => {
  const { send, finish, story } = newQueue();
  send("a");
  await finish(new FarhandError("disk_full", "It is full."));
  expect(story()).toEqual(["turn a", "interrupted a"]);
});

test("a message that is refused is not stored", () => {
  const { send, refused, last } = newQueue();
  refused.add("a");
  expect(() => send("a")).toThrow("Not any more.");
  expect(last("message")).toBeUndefined();
});

test("a message that is refused by the time its turn comes is withdrawn", async () => {
  const { send, refused, finish, story } = newQueue();
  for (const id of "abc") send(id);
  refused.add("b");
  await finish();
  expect(story()).toEqual(["turn a", "ok a", "withdrawn b", "turn c"]);
});

test("a full queue takes no more", () => {
  const { send } = newQueue();
  for (let n = 0; n <= LIMITS.queuedMessages; n++) send(`m${n}`);
  expect(() => send("more")).toThrow("already waiting");
});

test("a message is stored with its sender's authority, and without their delegation", () => {
  const { send, last } = newQueue();
  send("a", { join: true, principal: { ...bob, lease: "l", workspace: "w", delegation: { key: "secret" } } });
  expect(last("message").machineOnly).toEqual({
    terms: { join: true, role: "other", approver: false, lease: "l" },
  });
  expect(JSON.stringify(last("message"))).not.toContain("secret");
});

test.for([
  ["the running turn stops it", "a", ["turn a", "cancelled a", "turn b"]],
  ["a queued message withdraws it", "b", ["turn a", "withdrawn b"]],
  ["an unknown id does nothing", "z", ["turn a"]],
])("cancelling %s", async ([, id, told]) => {
  const { send, queue, story } = newQueue();
  for (const sent of "ab") send(sent);
  queue.cancel(id);
  await settle();
  expect(story()).toEqual(told);
});

test("a message that asks to join does so when the turn takes it", () => {
  const { send, turns, story } = newQueue();
  send("a");
  send("b", { join: true });
  turns[0].takeQueued();
  expect(story()).toEqual(["turn a", "joined b"]);
});

test.for([
  ["did not ask to join", { join: false }],
  ["has a mode", { mode: "plan" }],
  ["has a deadline", { timeout: 60 }],
  ["is a !command", { text: "!ls" }],
  ["is a /review", { builtIn: { name: "review", argument: "" } }],
])("a message that %s neither joins nor is overtaken", ([, more]) => {
  const { send, turns, story } = newQueue();
  send("a");
  send("b", { join: true, ...more });
  send("c", { join: true });
  turns[0].takeQueued();
  expect(story()).toEqual(["turn a"]);
});

test("a turn takes on the lease and the lesser authority of someone who joins", () => {
  const { send, queue, turns } = newQueue();
  send("a", { principal: { ...ann, lease: "ann's" } });
  send("b", { join: true, principal: { ...bob, lease: "bob's" } });
  turns[0].takeQueued();
  expect([turns[0].principal().person, ...queue.leases]).toEqual([bob.person, "ann's", "bob's"]);
});

test("someone who writes into a turn through a card lowers it, and delegates nothing", () => {
  const { send, queue, turns } = newQueue();
  send("a");
  queue.addWriter({ ...bob, delegation: { grant: "g" } });
  expect(turns[0].principal()).toEqual(bob);
});

test("a turn is stopped at its deadline", async () => {
  const { send, last } = newQueue();
  send("a", { timeout: 3_600 });
  await vi.advanceTimersByTimeAsync(HOUR_MS - 1);
  expect(last("done")).toBeUndefined();
  await vi.advanceTimersByTimeAsync(1);
  expect(last("error")).toMatchObject({ kind: "timeout", message: "The turn did not finish within 3600 s." });
});

test("a message whose deadline passes in the queue is withdrawn", async () => {
  const { send, story } = newQueue();
  send("a");
  send("b", { timeout: 3_600 });
  await vi.advanceTimersByTimeAsync(HOUR_MS);
  expect(story()).toEqual(["turn a", "withdrawn b"]);
});

test("a deadline stands still while a card waits", async () => {
  const { send, cards, turns, story } = newQueue();
  send("a", { timeout: 3_600 });
  void cards.raise({ kind: "question", call: "c", question: "?", options: [] }, turns[0].signal, "card");
  await vi.advanceTimersByTimeAsync(48 * HOUR_MS);
  cards.settle("card", { outcome: "dismissed" });
  await vi.advanceTimersByTimeAsync(HOUR_MS - 1);
  expect(story()).toEqual(["turn a"]);
  await vi.advanceTimersByTimeAsync(1);
  expect(story()).toEqual(["turn a", "error a"]);
});

test("closing ends the running turn, and leaves the queue in the log and no timer", async () => {
  const { send, queue, store, story } = newQueue();
  for (const id of "ab") send(id, { timeout: 60 });
  await queue.close({ status: "interrupted" });
  expect([story(), store.find("s").queued, vi.getTimerCount()]).toEqual([["turn a", "interrupted a"], 1, 0]);
});

test("after a crash the open turn is closed and not repeated, and the queue goes on", () => {
  expect(afterCrash({ b: {} }).story()).toEqual(["turn a", "interrupted a", "turn b"]);
});

test("after a crash a message keeps its sender's authority and its options", () => {
  const principal = { ...bob, via: "laptop (m)" };
  const { turns } = afterCrash({ b: { principal, mode: "plan" } });
  expect(turns[0].message).toEqual({ id: "b", text: "b", principal, mode: "plan" });
});

test("a message that release 0.1.0 left queued runs with the authority that it stored", () => {
  const store = newStore();
  const terms = { role: "other", approver: false, via: "laptop (m)", mode: "plan" };
  store.append("s", [{ type: "message", id: "a", text: "a", author: bob.person, machineOnly: { terms } }]);
  const { queue, turns } = newQueue(store);
  queue.recover({ leasesChecked: false });
  expect(turns[0].principal()).toEqual({ ...bob, via: "laptop (m)" });
  expect(turns[0].message.mode).toBe("plan");
});

test("after a crash a message with a deadline is withdrawn", () => {
  expect(afterCrash({ b: { timeout: 60 } }).story()).toEqual(["turn a", "interrupted a", "withdrawn b"]);
});

const leased = { principal: { ...bob, lease: "l" } };

test("after a crash a queue with a lease waits until it is released", async () => {
  const { queue, turns } = afterCrash({ b: leased });
  await vi.advanceTimersByTimeAsync(48 * HOUR_MS);
  expect(turns).toHaveLength(0);
  queue.release();
  expect(turns).toHaveLength(1);
});

test("after a crash a queue with a lease does not wait if the hub has been asked already", () => {
  expect(afterCrash({ b: leased }, true).turns).toHaveLength(1);
});

test("a queue that waits for the hub goes on once its leased message is withdrawn", () => {
  const { queue, story } = afterCrash({ b: leased, c: {} });
  queue.withdrawWhere(({ principal }) => principal.lease && { kind: "denied", message: "It has ended." });
  expect(story().slice(2)).toEqual(["withdrawn b", "turn c"]);
});

test.for([
  [{ text: "hello" }, "agent"],
  [{ text: "/review", builtIn: { name: "review" } }, "agent"],
  [{ text: "/undo", builtIn: { name: "undo" } }, "builtIn"],
  [{ text: "!ls" }, "command"],
  [{ text: "ls", exec: { typed: true } }, "command"],
])("%j is for the %s engine", ([message, engine]) => {
  expect(engineOf(message)).toBe(engine);
});
