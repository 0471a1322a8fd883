import { sql } from "kysely";
import { expect, test, vi } from "vitest";
import { LOCAL_PERSON, mintSessionId } from "../../src/base/ids.ts";
import { playMachine, startLocalHub } from "./local-hub.ts";

const text = (words) => ({ type: "text", item: words, text: words });
const delta = (words) => ({ type: "delta", item: "draft", kind: "text", text: words });

async function stage() {
  const hub = await startLocalHub();
  const machine = await playMachine(hub);
  const { client } = hub.owner;
  const session = machine.chat;
  /** The events of the hub's copy, after the first. */
  const copy = async (of = session) => (await client.call("chats.read", { session: of, after: 1 })).events;
  machine.calls.length = 0;
  return {
    hub,
    machine,
    client,
    session,
    copy,
    words: async (of = session) => (await copy(of)).map((event) => event.text),
    listed: async (of = session) => (await client.call("chats.list", {})).find(({ id }) => id === of),
    reads: () => machine.calls.filter(({ method }) => method === "mirror.read").map(({ params }) => params),
    settle: machine.mirroredChat,
  };
}

test("live events are copied without asking the machine", async () => {
  const { machine, session, words, reads } = await stage();
  machine.tell(session, text("one"), text("two"));
  await expect.poll(words).toEqual(["one", "two"]);
  expect(reads()).toEqual([]);
});

test("deltas are not copied, and are not taken for a gap", async () => {
  const { machine, session, words, reads } = await stage();
  for (const event of [delta("o"), delta("ne"), text("one")]) machine.tell(session, event);
  await expect.poll(words).toEqual(["one"]);
  expect(reads()).toEqual([]);
});

test("a span that comes twice is copied once", async () => {
  const { hub, machine, session, words, settle } = await stage();
  const span = machine.write(session, text("one"));
  machine.peer.notify("session.events", span);
  machine.peer.notify("session.events", span);
  await settle();
  expect(await words()).toEqual(["one"]);
  expect(hub.logged).toEqual([]);
});

test("a span that was lost is read from the machine", async () => {
  const { machine, session, words } = await stage();
  machine.write(session, text("lost"));
  machine.tell(session, text("next"));
  await expect.poll(words).toEqual(["lost", "next"]);
});

test("a span whose events are out of order is not copied", async () => {
  const { hub, machine, session, words, settle } = await stage();
  const span = machine.write(session, text("one"), text("two"));
  machine.peer.notify("session.events", { ...span, events: span.events.toReversed() });
  await settle();
  expect(await words()).toEqual([]);
  expect(hub.logged).toEqual([expect.stringContaining("out of order")]);
});

test("an event of a newer version is copied whole", async () => {
  const { machine, session, copy } = await stage();
  machine.tell(session, { type: "hologram", depth: 3 });
  await expect.poll(copy).toMatchObject([{ type: "hologram", depth: 3 }]);
});

test("an open card is copied as its machine stored it, without its secret", async () => {
  const { machine, session, copy } = await stage();
  const stored = { type: "card", seq: 2, at: 1, command: "echo [masked]" };
  machine.tell(session, { ...stored, command: "echo made-up-secret", stored });
  await expect.poll(copy).toEqual([stored]);
});

test("what happened with no link is copied at the next one, a page at a time", async () => {
  const { machine, session, words, reads } = await stage();
  await machine.unlink();
  machine.write(session, text("one"), text("two"), text("three"));
  machine.pageLength = 2;
  await machine.link();
  await expect.poll(words).toEqual(["one", "two", "three"]);
  expect(reads().map(({ after }) => after)).toEqual([1, 3]);
});

test("a new link reads nothing of a chat that has not changed", async () => {
  const { machine, reads, settle } = await stage();
  await machine.unlink();
  await machine.link();
  await settle();
  expect(reads().filter(({ session }) => session === machine.chat)).toEqual([]);
});

test("a copy is kept as it is once the machine's log has gone another way", async () => {
  const { machine, session, words, listed } = await stage();
  machine.tell(session, text("before the restore"));
  await expect.poll(words).toHaveLength(1);
  await machine.unlink();
  machine.logs.get(session).events.pop();
  machine.write(session, { ...text("after the restore"), at: 2 });
  await machine.link();
  machine.tell(session, text("later"));
  await expect.poll(listed).toMatchObject({ diverged: true });
  expect(await words()).toEqual(["before the restore"]);
});

test("a chat that its machine no longer has is kept, and marked", async () => {
  const { machine, session, listed } = await stage();
  await machine.unlink();
  machine.logs.delete(session);
  await machine.link();
  await expect.poll(listed).toMatchObject({ diverged: true });
});

test("a chat that was deleted with no link goes at the next one", async () => {
  const { machine, session, listed } = await stage();
  await machine.unlink();
  machine.logs.get(session).deleted = true;
  await machine.link();
  await expect.poll(listed).toBeUndefined();
});

test("late events don't bring a deleted chat back", async () => {
  const { hub, machine, session, listed, settle } = await stage();
  machine.peer.notify("session.deleted", { session });
  machine.tell(session, text("late"));
  await settle();
  expect(await listed()).toBeUndefined();
  expect(
    await hub.db.selectFrom("chat_events").select("seq").where("chat_id", "=", session).execute(),
  ).toEqual([]);
});

test("a rename with no link shows at once, and reaches the machine at the next one", async () => {
  const { machine, client, session, listed } = await stage();
  await machine.unlink();
  await client.call("chats.rename", { session, id: "r", title: "Renamed" });
  expect(await listed()).toMatchObject({ title: "Renamed" });
  await machine.link();
  await expect.poll(machine.heard).toEqual(["session.rename"]);
});

test("a terminal session is listed only while its machine gives it an audience", async () => {
  const { machine, listed } = await stage();
  const session = machine.begin({ id: LOCAL_PERSON, name: "local" }, { approvers: true });
  machine.peer.notify("mirror.changed", {});
  await expect.poll(() => listed(session)).toMatchObject({ terminal: true });
  machine.logs.delete(session);
  machine.peer.notify("mirror.changed", {});
  await expect.poll(() => listed(session)).toBeUndefined();
});

test("a machine that speaks of another's session loses its link", async () => {
  const { machine } = await stage();
  machine.peer.notify("session.events", {
    session: mintSessionId(crypto.randomUUID()),
    after: 0,
    through: 0,
    events: [],
  });
  expect(await machine.peer.closed).toMatchObject({ kind: "denied" });
});

test("more spans than can wait for the database are all copied in the end", async () => {
  const { hub, machine, session, words, reads } = await stage();
  const many = Array.from({ length: 200 }, (_, index) => `${index}`);
  await hub.db.transaction().execute(async () => {
    for (const one of many) machine.tell(session, text(one));
    // This is refused without the database, once the hub has taken every span.
    await expect(machine.peer.forward("no.such", {})).rejects.toMatchObject({ kind: "unsupported" });
  });
  await expect.poll(words).toEqual(many);
  expect(reads()).not.toEqual([]);
});

test("what a full disk refused is copied at a later heartbeat", async () => {
  vi.stubEnv("FARHAND_HEARTBEAT", "0.5");
  const { hub, machine, session, words, reads } = await stage();
  const long = "x".repeat(100_000);
  await sql`PRAGMA max_page_count = 1`.execute(hub.db);
  machine.tell(session, text(long));
  await expect.poll(reads).not.toEqual([]);
  expect(await words()).toEqual([]);
  await sql`PRAGMA max_page_count = 1000000`.execute(hub.db);
  await expect.poll(async () => (await words()).map(({ length }) => length)).toEqual([long.length]);
});
