import { once } from "node:events";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { deferred } from "../base/async.ts";
import { ByteLog } from "../base/byte-log.ts";
import { randomId } from "../base/ids.ts";
import { BulkQueue } from "./bulk-queue.ts";
import { LIMITS } from "./limits.ts";
import { Peer } from "./peer.ts";
import { Stream } from "./stream.ts";
import { decodeStreamFrame, encodeStreamFrame } from "./stream-frames.ts";

function logOf(bytes) {
  const log = new ByteLog();
  log.append(bytes);
  log.finish();
  return log;
}

async function connectedPeers() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, maxPayload: LIMITS.frameBytes });
  await once(server, "listening");
  const socket = new WebSocket(`ws://127.0.0.1:${server.address().port}`, { maxPayload: LIMITS.frameBytes });
  const [[accepted]] = await Promise.all([once(server, "connection"), once(socket, "open")]);
  const machine = new Peer(accepted, { role: "acceptor", onCall: () => ({}) });
  const client = new Peer(socket, { role: "dialler" });
  await client.greeted;
  onTestFinished(() => {
    client.close();
    server.close();
  });
  return { client, machine };
}

test("a reader that stalls holds the sender at one window, and gets every byte when it goes on", async () => {
  const { client, machine } = await connectedPeers();
  const offer = { id: randomId(), window: 100_000 };
  const whole = Buffer.from(Array.from({ length: 1_000_000 }, (_, index) => index % 251));
  const [asked, got, stall] = [[], [], deferred()];
  const read = async (offset) => {
    asked.push(offset);
    return offset < whole.length ? whole.subarray(offset, offset + 10_000) : undefined;
  };
  const write = (bytes) => stall.promise.then(() => got.push(bytes));
  const receiving = client.openStream(offer, "client").receive(0, { write });
  const sending = machine.openStream(offer, "machine").send(0, { read });

  await expect.poll(() => asked.at(-1)).toBe(90_000);
  await client.call("link.ping", {});
  expect(asked.at(-1)).toBe(90_000);
  stall.resolve();
  await Promise.all([receiving, sending]);
  expect(Buffer.concat(got).equals(whole)).toBe(true);
});

test("whichever frames are lost, new streams bring every byte once and in order, either way", async () => {
  const losses = fc.array(fc.boolean(), { maxLength: 60 });
  const property = fc.asyncProperty(
    fc.uint8Array({ maxLength: 200, size: "max" }),
    fc.integer({ min: 1, max: 50 }),
    losses,
    fc.boolean(),
    async (whole, window, lost, upwards) => {
      const [source, got] = [logOf(whole), []];
      const sink = { write: (bytes) => got.push(...bytes) };
      for (let done = false; !done; ) {
        const offer = { id: randomId(), window, from: [got.length] };
        const carryTo = (other) => (frame, onSent) => {
          const message = encodeStreamFrame(frame);
          if (!lost.shift()) queueMicrotask(() => other().take(decodeStreamFrame(message)));
          onSent?.();
        };
        const client = new Stream(
          offer,
          "client",
          carryTo(() => machine),
        );
        const machine = new Stream(
          offer,
          "machine",
          carryTo(() => client),
        );
        const [sender, reader] = upwards ? [client, machine] : [machine, client];
        let outcomes;
        void Promise.allSettled([sender.send(0, source), reader.receive(0, sink)]).then((settled) => {
          outcomes = settled;
        });
        for (await new Promise(setImmediate); !outcomes; await new Promise(setImmediate))
          for (const end of [client, machine]) if (!end.closed.aborted) end.beat();
        for (const { reason } of outcomes) expect(reason?.kind ?? "lost").toBe("lost");
        done = outcomes[1].status === "fulfilled";
      }
      expect(got).toEqual([...whole]);
    },
  );
  await fc.assert(property, { seed: 16, numRuns: 300 });
});

test("a sender that ignores the window has its stream closed", async () => {
  const offer = { id: randomId(), window: 4 };
  const stream = new Stream(offer, "machine", () => undefined);
  const receiving = stream.receive(0, { write: () => undefined });
  stream.take({ kind: "data", stream: offer.id, lane: 0, offset: 0, bytes: new Uint8Array(5) });
  await expect(receiving).rejects.toMatchObject({ kind: "too_large" });
});

test("a socket is given only a window of bulk at first, and a small stream goes ahead of a large one's backlog", () => {
  const written = [];
  const queue = new BulkQueue((frame) => written.push(frame));
  const data = (stream, length) => ({
    kind: "data",
    stream,
    lane: 0,
    offset: 0,
    bytes: new Uint8Array(length),
  });
  queue.add(data("copy", 2_000_000));
  queue.add(data("keys", 1));
  const first = written.splice(0).map((frame) => encodeStreamFrame({ ...frame, stream: "00" }).length);
  const sent = first.reduce((sum, length) => sum + length);
  expect(sent).toBeLessThan(20_000);

  queue.noteDelivery(sent);
  expect(written.slice(0, 3).map(({ stream }) => stream)).toEqual(["copy", "keys", "copy"]);
});
