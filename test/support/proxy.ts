import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** A TCP proxy on loopback, to cut, stall or swallow what passes between a hub and one of its peers. */
export async function startProxy(hub) {
  const pipes = new Set();
  const state = { refusing: false, stalling: false, swallowing: [] };
  const server = createServer({ noDelay: true }, (peer) => {
    if (state.refusing) return peer.destroy();
    const upstream = connect({ port: Number(new URL(hub.url).port), host: "127.0.0.1", noDelay: true });
    join(peer, upstream, "to hub");
    join(upstream, peer, "from hub");
  });

  function join(from, to, direction) {
    const pipe = { from, direction, held: [], holed: false };
    const pass = (send) => {
      // TCP never delivers what follows a hole.
      pipe.holed ||= state.swallowing.includes(direction);
      if (pipe.holed) return;
      if (state.stalling) pipe.held.push(send);
      else send();
    };
    pipe.reset = () => (direction === "to hub" ? from : to).destroy();
    pipes.add(pipe);
    from.on("data", (bytes) => pass(() => to.write(bytes)));
    from.on("error", () => undefined);
    from.on("close", () =>
      pass(() => {
        to.end();
        pipes.delete(pipe);
      }),
    );
  }

  function cut() {
    Object.assign(state, { refusing: true, stalling: false, swallowing: [] });
    for (const { from } of pipes) from.destroy();
    pipes.clear();
  }

  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    cut();
    server.close();
  });
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    cut,
    /** Holds everything back, to be delivered late. */
    stall: () => Object.assign(state, { stalling: true }),
    swallow: (...directions) => Object.assign(state, { swallowing: directions }),
    /** A connection that has lost bytes is reset at the peer's end, as by a router that has forgotten it. */
    restore() {
      Object.assign(state, { refusing: false, stalling: false, swallowing: [] });
      for (const pipe of pipes) {
        for (const send of pipe.held.splice(0)) send();
        if (pipe.holed) pipe.reset();
      }
    },
  };
}
