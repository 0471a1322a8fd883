import { once } from "node:events";
import { connect, createServer } from "node:net";

const PACKET_BYTES = 1_500;

/**
 * A TCP proxy that stands for a slow network, and gives the URL that leads through it. All its connections share the
 * rate, and its queue has no bound, as in the worst of routers. Making a connection is not delayed.
 */
export async function startSlowLink(url, settings) {
  /** For each direction, when the link will have sent all that it has been given. */
  const busyUntil = [0, 0];

  function carry(from, to, direction) {
    const queue = [];
    function deliver() {
      while (queue[0]?.at <= performance.now()) queue.shift().send();
      if (queue.length > 0) setTimeout(deliver, queue[0].at - performance.now());
    }
    function add(length, send) {
      const { roundTripMs = 0, bitsPerSecond = Number.POSITIVE_INFINITY } = settings;
      busyUntil[direction] =
        Math.max(busyUntil[direction], performance.now()) + (8_000 * length) / bitsPerSecond;
      if (queue.push({ at: busyUntil[direction] + roundTripMs / 2, send }) === 1) deliver();
    }
    from.on("data", (bytes) => {
      const size = settings.bitsPerSecond ? PACKET_BYTES : bytes.length;
      for (let at = 0; at < bytes.length; at += size) {
        const packet = bytes.subarray(at, at + size);
        add(packet.length, () => to.write(packet));
      }
    });
    from.on("error", () => undefined).on("close", () => add(0, () => to.end()));
    from.unref();
  }

  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: Number(new URL(url).port), host: "127.0.0.1", noDelay: true });
    carry(near, far, 0);
    carry(far, near, 1);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/`;
}
