import { randomId } from "../base/ids.ts";
import type { Params } from "../protocol/methods.ts";
import { FORWARD_LANES } from "../protocol/processes.ts";
import type { Sink, Source } from "../protocol/stream.ts";
import type { Connection } from "./connection.ts";
import { together, withStream } from "./stream.ts";

export type ForwardTarget = Pick<Params<"forward.open">, "machine" | "host" | "port">;

/** Carries one connection to a port that a machine reaches, through any outage, until both sides have ended it. */
export async function forwardConnection(
  connection: Connection,
  target: ForwardTarget,
  local: { source: Source; sink: Sink; signal: AbortSignal },
): Promise<void> {
  const id = randomId();
  let received = 0;
  let resumed = false;
  const sink: Sink = {
    async write(bytes, offset) {
      await local.sink.write(bytes, offset);
      received += bytes.length;
    },
    end: () => local.sink.end?.(),
  };
  try {
    await withStream(
      connection,
      (stream, open) =>
        together(stream, [
          stream.send(FORWARD_LANES.toServer, local.source),
          stream.receive(FORWARD_LANES.fromServer, sink),
          open("forward.open", { ...target, id, resumed }),
        ]).finally(() => {
          resumed ||= stream.answered;
        }),
      // A program can't be told to try again, so a machine that is restarting is waited for.
      { signal: local.signal, sent: true, from: () => [received] },
    );
  } finally {
    // If this is lost, the machine closes the connection once it has had no stream for a while.
    await connection.call("forward.close", { machine: target.machine, id }).catch(() => undefined);
  }
}
