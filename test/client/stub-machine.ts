import { onTestFinished, vi } from "vitest";
import { FarhandError } from "../../src/base/errors.ts";
import { mintSessionId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { Peer } from "../../src/protocol/peer.ts";

export const machineNamed = (hostname, digit) => ({
  hostname,
  id: `${digit}0000000-0000-0000-0000-000000000000`,
});

/** Lets everything happen that is due within this time. */
export const elapse = (ms = 0) => vi.advanceTimersByTimeAsync(ms);

/** Two sockets joined in memory, so that fake timers alone decide when things happen. */
function socketPair() {
  const ends = [new EventTarget(), new EventTarget()];
  const emit = (end, event) => queueMicrotask(() => end.dispatchEvent(event));
  return ends.map((end, index) =>
    Object.assign(end, {
      bufferedAmount: 0,
      send: (data) => emit(ends[1 - index], new MessageEvent("message", { data })),
      close: () => ends.map((each) => emit(each, new Event("close"))),
    }),
  );
}

/** A real connection to a peer that answers with `handlers`, which a test may replace as it goes. */
export async function stubMachine(handlers = {}) {
  if (!vi.isFakeTimers()) vi.useFakeTimers();
  const machine = machineNamed("alpha", 1);
  const calls = [];
  let peer;
  let socket;
  let reachable = true;
  const connection = await Connection.open({
    async dial() {
      if (!reachable) throw new FarhandError("offline", "No route.");
      const [near, far] = socketPair();
      socket = far;
      peer = new Peer(far, {
        role: "acceptor",
        onCall({ method, params }) {
          calls.push({ method, ...params });
          return handlers[method]?.(params, peer) ?? {};
        },
      });
      return near;
    },
  });
  onTestFinished(() => {
    connection.close();
    vi.useRealTimers();
  });
  return {
    machine,
    session: mintSessionId(machine.id),
    connection,
    handlers,
    calls,
    callsTo: (name) => calls.filter(({ method }) => method === name),
    notify: (name, params) => peer.notify(name, params),
    /** Drops the link with calls unanswered, and keeps it down. */
    cut() {
      reachable = false;
      socket.close();
      return new Promise(() => undefined);
    },
    restore() {
      reachable = true;
      connection.redialNow();
      return elapse();
    },
  };
}

export const refusing = (kind) => () => {
  throw new FarhandError(kind, `Refused as ${kind}.`);
};
