import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A TCP proxy on loopback, to cut or swallow what passes between a hub and one of its peers. */
export async function startProxy(hub) {
  const sockets = new Set();
  const state = { refusing: false, swallowing: [] };
  const server = createServer((peer) => {
    if (state.refusing) return peer.destroy();
    const upstream = connect(Number(new URL(hub.url).port), "127.0.0.1");
    for (const [from, to, direction] of [
      [peer, upstream, "to hub"],
      [upstream, peer, "from hub"],
    ]) {
      const passes = () => !state.swallowing.includes(direction);
      sockets.add(from);
      from.on("data", (bytes) => passes() && to.write(bytes));
      from.on("close", () => passes() && to.end());
      from.on("error", () => undefined);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    Object.assign(state, { refusing: true, swallowing: [] });
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    cut,
    swallow: (...directions) => Object.assign(state, { swallowing: directions }),
    restore: () => Object.assign(state, { refusing: false, swallowing: [] }),
  };
}
