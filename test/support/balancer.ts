import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** Hands each connection to the next of these servers, passing over any that is down. */
export async function startBalancer(urls) {
  const sockets = new Set();
  let turn = 0;

  function hold(socket) {
    sockets.add(socket);
    return socket.on("error", () => undefined).on("close", () => sockets.delete(socket));
  }

  async function handOn(peer) {
    const first = turn++;
    for (let tried = 0; tried < urls.length; tried++) {
      const port = Number(new URL(urls[(first + tried) % urls.length]).port);
      const upstream = hold(connect({ port, host: "127.0.0.1", noDelay: true }));
      if (!(await once(upstream, "connect").catch(() => false))) continue;
      if (peer.destroyed) return upstream.destroy();
      peer.on("close", () => upstream.destroySoon());
      upstream.on("close", () => peer.destroySoon());
      return peer.pipe(upstream).pipe(peer);
    }
    peer.destroy();
  }

  const server = createServer({ noDelay: true }, (peer) => handOn(hold(peer)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `http://127.0.0.1:${server.address().port}/`;
}
