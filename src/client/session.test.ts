import { expect, test } from "vitest";
import { elapse, refusing, stubMachine } from "../../test/client/stub-machine.ts";
import { deferred } from "../base/async.ts";
import { PATIENCE_MS } from "./connection.ts";
import { ClientSession, renameChat } from "./session.ts";

const confirm = () => ({ seq: 7 });
const receive = ({ stream }, peer, write = () => undefined) => {
  const accepted = peer.openStream(stream, "machine");
  accepted.serve(accepted.receive(0, { write }));
};
const fileOf = (bytes) => ({ id: "f1", name: "a.txt", bytes, content: new Blob(["x".repeat(bytes)]) });

async function start(handlers) {
  const stub = await stubMachine({ "session.send": confirm, "upload.put": receive, ...handlers });
  const sent = (field) => stub.callsTo("session.send").map((call) => call[field]);
  return { ...stub, sent, client: new ClientSession(stub) };
}

test("a first message creates its session, uploads its files, and is then sent", async () => {
  const { client, calls } = await start();
  const files = [fileOf(300_000)];
  expect(await client.send({ text: "Look", files, start: { kind: "direct" } })).toBe(7);
  expect(calls).toMatchObject([
    { method: "session.create", kind: "direct" },
    { method: "upload.put", upload: { id: "f1", bytes: 300_000 } },
    { method: "session.send", text: "Look", attachments: [{ id: "f1" }] },
  ]);
});

test("an invalid message is refused before its session is created", async () => {
  const { client, calls } = await start();
  await expect(client.send({ text: " ", start: { kind: "ask" } })).rejects.toThrow("empty");
  expect(calls).toEqual([]);
});

test("a message waits for the upload of the one before it", async () => {
  const upload = deferred();
  const { client, sent } = await start({
    "upload.put": (params, peer) => receive(params, peer, () => upload.promise),
  });
  const both = [client.send({ text: "first", files: [fileOf(1)] }), client.send({ text: "second" })];
  await elapse(1_000);
  expect([...client.unconfirmed.values()]).toEqual(["first", "second"]);
  upload.resolve();
  await Promise.all(both);
  expect(sent("text")).toEqual(["first", "second"]);
});

test("a refused message doesn't hold up the next", async () => {
  const { client } = await start({ "session.create": refusing("denied") });
  const first = client.send({ text: "first", start: { kind: "ask" } });
  const second = client.send({ text: "second" });
  await expect(first).rejects.toMatchObject({ kind: "denied" });
  expect(await second).toBe(7);
});

test("a message whose answer is lost is sent again under the same id", async () => {
  const { client, handlers, cut, restore, sent } = await start();
  handlers["session.send"] = cut;
  const sending = client.send({ id: "m1", text: "Go" });
  await elapse(5_000);
  handlers["session.send"] = confirm;
  await restore();
  await elapse(1_000);
  expect(await sending).toBe(7);
  expect(sent("id")).toEqual(["m1", "m1"]);
});

test("text that may have arrived keeps its id until it is confirmed, and no longer", async () => {
  const { client, handlers, cut, restore, sent } = await start();
  handlers["session.send"] = cut;
  const failure = client.send({ text: "Reboot" }).catch((error) => error);
  await elapse(PATIENCE_MS + 1_000);
  expect(await failure).toMatchObject({ kind: "lost" });
  handlers["session.send"] = confirm;
  await restore();
  await client.send({ text: "Reboot" });
  await client.send({ text: "Reboot" });
  const [lost, repeated, next] = sent("id");
  expect(repeated).toBe(lost);
  expect(next).not.toBe(lost);
});

test("a message to an offline machine fails at once, and never goes off later", async () => {
  const { client, cut, restore, calls } = await start();
  cut();
  await elapse();
  await expect(client.send({ text: "Reboot" })).rejects.toMatchObject({ kind: "offline" });
  await restore();
  await elapse(PATIENCE_MS);
  expect(calls).toEqual([]);
});

test("a message that is aborted during its upload is not sent", async () => {
  const stop = new AbortController();
  const { client, sent } = await start({
    "upload.put": (params, peer) => receive(params, peer, () => stop.abort()),
  });
  expect(await client.send({ text: "Go", files: [fileOf(1)] }, stop.signal)).toBeUndefined();
  expect(sent("text")).toEqual([]);
});

test("a stop can wait out a long outage", async () => {
  const { client, cut, restore, calls } = await start();
  cut();
  await elapse();
  void client.cancelWhenReachable("t1", new AbortController().signal);
  await elapse(10 * PATIENCE_MS);
  await restore();
  await elapse(1_000);
  expect(calls).toMatchObject([{ method: "session.cancel", turn: "t1" }]);
});

test("renaming a chat whose machine is offline is queued at the hub", async () => {
  const { connection, session, callsTo } = await start({ "session.rename": refusing("offline") });
  expect(await renameChat(connection, session, "Disk full")).toBe("queued");
  expect(callsTo("chats.rename")).toMatchObject([{ title: "Disk full" }]);
});
