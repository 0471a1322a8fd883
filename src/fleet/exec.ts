import { FarhandError, isKind } from "../base/errors.ts";
import type { Connection } from "../client/connection.ts";
import { deliver, retryUntilDone } from "../client/deliver.ts";
import type { Card, CardEnd } from "../protocol/cards.ts";
import type { FleetResult } from "../protocol/fleet.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Params, Result } from "../protocol/methods.ts";
import type { Mode } from "../protocol/modes.ts";

const STREAMS = ["stdout", "stderr"] as const;
export type Stream = (typeof STREAMS)[number];

export type Command = Pick<Params<"exec.run">, "command" | "typed" | "unconfined" | "shell">;

interface Options {
  session: string;
  mode?: Mode;
  timeout?: number;
  /** Stops the command on the machine. */
  signal: AbortSignal;
  /** The caller has stopped waiting. */
  abandon: AbortSignal;
  onCard(card: Card): void;
  onCardEnd(id: string, end: CardEnd): void;
  onOutput?(stream: Stream, bytes: Uint8Array): void;
}

type Outcome = Pick<
  FleetResult,
  "exit_code" | "stdout" | "stderr" | "truncated" | "confinement" | "note" | "error" | "refused"
>;

/** Runs a command once, and reads its output by offset, so that no loss of the link drops or repeats a byte. */
export async function exec(connection: Connection, command: Command, options: Options): Promise<Outcome> {
  const { session, mode, timeout, signal, abandon, onOutput } = options;
  signal.throwIfAborted();
  const cancel = () =>
    retryUntilDone(() => connection.call("session.cancel", { session, turn: "exec" }), abandon).catch(
      () => undefined,
    );
  signal.addEventListener("abort", cancel);
  const read = { stdout: 0, stderr: 0 };
  const kept = { stdout: "", stderr: "" };
  const decoders = {
    stdout: new TextDecoder("utf-8", { ignoreBOM: true }),
    stderr: new TextDecoder("utf-8", { ignoreBOM: true }),
  };
  const limit = onOutput ? undefined : LIMITS.fleetOutputBytes;
  let cards: string[] = [];

  for (let started = false; ; started = true) {
    abandon.throwIfAborted();
    const params = { ...command, session, mode, timeout, read: { ...read }, cards, limit };
    const progress: Result<"exec.run"> = await deliver(connection, "exec.run", params, {
      signal: abandon,
      sent: started,
    }).catch((error) => {
      // The machine took the command, so no later refusal means that it didn't run.
      throw started && !isKind(error, "lost")
        ? new FarhandError("lost", `Its result could not be read: ${error.message}`)
        : error;
    });
    for (const stream of STREAMS) {
      const bytes = Uint8Array.from(atob(progress[stream]), (byte) => byte.charCodeAt(0));
      read[stream] += bytes.length;
      if (!onOutput) kept[stream] += decoders[stream].decode(bytes, { stream: !progress.end });
      else if (bytes.length > 0) onOutput(stream, bytes);
    }
    for (const { id, ...end } of progress.ended) options.onCardEnd(id, end);
    for (const card of progress.cards) if (!cards.includes(card.id)) options.onCard(card);
    cards = progress.cards.map(({ id }) => id);
    if (progress.end) {
      signal.removeEventListener("abort", cancel);
      return { ...progress.end, ...kept };
    }
  }
}
