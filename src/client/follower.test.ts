import { expect, onTestFinished, test } from "vitest";
import { elapse, refusing, stubMachine } from "../../test/client/stub-machine.ts";
import { deferred } from "../base/async.ts";
import { LIMITS } from "../protocol/limits.ts";
import { Follower } from "./follower.ts";

/** Follows a log of `length` events, which the machine serves two to a page. */
async function follow(length, options) {
  const stub = await stubMachine();
  const log = { length };
  const span = (after, through) => ({
    session: stub.session,
    after,
    through,
    events: Array.from({ length: through - after }, (_, index) => after + index + 1).map((seq) => ({
      type: "text",
      seq,
      at: 0,
      item: `i${seq}`,
      text: `text ${seq}`,
    })),
  });
  const page = ({ after }) => ({
    ...span(after, Math.min(after + 2, log.length)),
    more: after + 2 < log.length,
  });
  stub.handlers["session.subscribe"] = page;
  const seen = [];
  const onEvent = ({ seq }) => seen.push(seq);
  const follower = new Follower(stub.connection, stub.session, { onEvent, ...options });
  onTestFinished(() => follower.stop());
  await elapse();
  function publish(after, through) {
    log.length = through;
    stub.notify("session.events", span(after, through));
    return elapse();
  }
  return { ...stub, log, page, seen, follower, publish };
}

test("it reads page after page until it is live", async () => {
  const { follower, seen } = await follow(5);
  expect(seen).toEqual([1, 2, 3, 4, 5]);
  expect(follower.view.state).toBe("live");
});

test("it starts after the event that it is given", async () => {
  expect((await follow(5, { after: 3 })).seen).toEqual([4, 5]);
});

test("an event that comes twice is passed on once", async () => {
  const { publish, seen } = await follow(2);
  await publish(1, 3);
  expect(seen).toEqual([1, 2, 3]);
});

test("a gap before a span is read from the machine", async () => {
  const { publish, seen } = await follow(1);
  await publish(3, 4);
  expect(seen).toEqual([1, 2, 3, 4]);
});

test("a span that overtakes a page waits for it", async () => {
  const { handlers, notify, machine, log, page, publish, seen } = await follow(1);
  const slow = deferred();
  handlers["session.subscribe"] = () => slow.promise;
  log.length = 2;
  const late = page({ after: 1 });
  notify("machines.changed", { machine: machine.id });
  await publish(2, 3);
  slow.resolve(late);
  await elapse();
  expect(seen).toEqual([1, 2, 3]);
});

test("a last span that is lost is found within a heartbeat", async () => {
  const { log, seen } = await follow(1);
  log.length = 2;
  await elapse(LIMITS.heartbeatMs);
  expect(seen).toEqual([1, 2]);
});

test("it is offline while the link is down, and then catches up", async () => {
  const { follower, cut, restore, log, seen } = await follow(1);
  cut();
  await elapse();
  expect(follower.view).toMatchObject({ state: "offline", transcript: { seq: 1 } });
  log.length = 3;
  await restore();
  expect([follower.view.state, seen]).toEqual(["live", [1, 2, 3]]);
});

test("a refusal is shown with its reason, and tried again", async () => {
  const { follower, handlers, page } = await follow(1);
  handlers["session.subscribe"] = refusing("password_required");
  await elapse(LIMITS.heartbeatMs);
  expect(follower.view).toMatchObject({ state: "failed", problem: { kind: "password_required" } });
  handlers["session.subscribe"] = page;
  await elapse(LIMITS.heartbeatMs);
  expect(follower.view.state).toBe("live");
});

test("the hub's mirror is shown while the machine is away, but events come only from the machine", async () => {
  const { follower, handlers, page, log, seen } = await follow(1, { useMirror: true });
  Object.assign(handlers, { "session.subscribe": refusing("offline"), "chats.read": page });
  log.length = 4;
  await elapse(LIMITS.heartbeatMs);
  expect([follower.view.transcript.seq, seen]).toEqual([4, [1]]);
  handlers["session.subscribe"] = page;
  await elapse(LIMITS.heartbeatMs);
  expect(seen).toEqual([1, 2, 3, 4]);
});

test("once stopped, it unsubscribes and passes nothing on", async () => {
  const { follower, publish, calls, seen } = await follow(1);
  follower.stop();
  await publish(1, 2);
  await elapse(2 * LIMITS.heartbeatMs);
  expect(seen).toEqual([1]);
  expect(calls.map(({ method }) => method)).toEqual(["session.subscribe", "session.unsubscribe"]);
});
