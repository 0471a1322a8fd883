import { deferred, pause } from "../base/async.ts";
import { FarhandError, messageOf } from "../base/errors.ts";
import type { Connection, Trail } from "../client/connection.ts";
import { ClientSession } from "../client/session.ts";
import { together, withStream } from "../client/stream.ts";
import type { Card, CardEnd } from "../protocol/cards.ts";
import type { Attempt } from "../protocol/fleet.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Params } from "../protocol/methods.ts";
import { EXEC_LANES, ExecProgress } from "../protocol/processes.ts";
import type { Sink, Source } from "../protocol/stream.ts";
import { recordSink } from "../protocol/stream-records.ts";

/** How long the output of a command that has been stopped is still waited for. */
const LAST_WORDS_MS = 1_000;
/** Enough for a result that is given whole, and small enough for many at once. */
const FLEET_WINDOW_BYTES = 256 * 1024;

const OUTPUTS = ["stdout", "stderr"] as const;
type OutputName = (typeof OUTPUTS)[number];

export type Command = Pick<Params<"exec.run">, "command" | "typed" | "unconfined" | "shell">;

export interface ExecOptions extends Pick<Params<"exec.run">, "session" | "mode" | "timeout" | "output"> {
  trail: Trail;
  /** What the command reads. With `data` or `awaited`, another caller gives it that. Absent: nothing. */
  input?: (Source & { isKeyboard?: boolean }) | "data" | "awaited";
  /** With this, a command's output comes here as it is written, and not in the result. The command waits for a slow call. */
  onOutput?(output: OutputName, bytes: Uint8Array): unknown;
  /** Aborting stops the command on the machine. */
  signal?: AbortSignal;
  /** Aborting stops the wait. */
  abandon: AbortSignal;
  /** The machine has said how the command ended. Its output may take longer. */
  onEnd?(): void;
  onCard(card: Card): void;
  onCardEnd(id: string, end: CardEnd): void;
}

type Outcome = Omit<Attempt, "status"> & { stopped?: boolean };

/** Runs a command once, and follows it on a stream, so that no loss of the link drops or repeats a byte. */
export async function exec(connection: Connection, command: Command, options: ExecOptions): Promise<Outcome> {
  const { session, mode, timeout, signal, abandon, output, onOutput, trail } = options;
  const input = typeof options.input === "object" ? options.input : undefined;
  const inputKind =
    typeof options.input === "object" ? (options.input.isKeyboard ? "keys" : "data") : options.input;
  const outputs = { stdout: new Received(), stderr: new Received() };
  const limit = onOutput ? undefined : LIMITS.fleetOutputBytes;
  const ended = deferred();
  let end: ExecProgress["end"];
  let cards: string[] = [];
  let inputFailure: unknown;

  const stopped = deferred();
  // If the stop fails, the caller reports that the machine never confirmed it.
  const stop = () => {
    stopped.resolve();
    new ClientSession({ connection, session }).cancelWhenReachable("exec", abandon).catch(() => undefined);
  };
  if (signal?.aborted) stop();
  signal?.addEventListener("abort", stop);

  /** A command whose input fails is stopped, since an end of input would tell it that it had the whole. */
  const source: Source | undefined = input && {
    read: (offset, closed) =>
      input.read(offset, closed).catch((error) => {
        closed.throwIfAborted();
        if (!inputFailure) stop();
        inputFailure ??= error;
        return deferred<undefined>().promise;
      }),
    // A run that the sandbox stops is followed by one that reads from the start.
    release: (offset) => offset > LIMITS.replayedInputBytes && input.release?.(offset),
  };

  function onProgress(progress: ExecProgress): void {
    for (const { id, ...how } of progress.ended) options.onCardEnd(id, how);
    for (const card of progress.cards) if (!cards.includes(card.id)) options.onCard(card);
    cards = progress.cards.map(({ id }) => id);
    end = progress.end;
    if (!end) return;
    options.onEnd?.();
    ended.resolve();
  }

  const following = withStream(
    connection,
    (stream, open) => {
      // Input that is still open when the command ends is not waited for.
      if (source) stream.send(EXEC_LANES.stdin, source).catch(() => undefined);
      const params = { ...command, session, mode, timeout, cards, limit, output, input: inputKind } as const;
      return together(stream, [
        ...(output ? [] : OUTPUTS).map((name) =>
          stream.receive(EXEC_LANES[name], outputs[name].sink(onOutput?.bind(null, name))),
        ),
        stream.receive(EXEC_LANES.progress, recordSink(ExecProgress, onProgress)),
        trail.send((age) => open("exec.run", { ...params, age })),
      ]);
    },
    {
      signal: abandon,
      window: onOutput ? undefined : FLEET_WINDOW_BYTES,
      from: () => OUTPUTS.map((name) => outputs[name].length),
    },
  );
  const lastWords = Promise.all([stopped.promise, ended.promise]).then(() => pause(LAST_WORDS_MS, abandon));
  try {
    await Promise.race([following, lastWords]);
  } catch (error) {
    if (!end) throw error;
  } finally {
    signal?.removeEventListener("abort", stop);
  }
  if (!end) throw new FarhandError("lost", "The machine did not say how the command ended.");
  const { printed, ...result } = end;
  if (output) return result;
  const truncated = OUTPUTS.some((name, at) => outputs[name].length < (printed[at] ?? 0)) || undefined;
  if (inputFailure && result.exit_code === null)
    result.error = {
      kind: "invalid",
      message: `It was stopped before the end of its input. ${messageOf(inputFailure)}`,
    };
  return { ...result, truncated, stdout: outputs.stdout.text(), stderr: outputs.stderr.text() };
}

/** What has come of one output. */
class Received {
  private readonly decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  private decoded = "";
  length = 0;

  /** With `passOn`, the bytes go there and are not kept. */
  sink(passOn?: (bytes: Uint8Array) => unknown): Sink {
    return {
      write: async (bytes) => {
        if (passOn) await passOn(bytes);
        else this.decoded += this.decoder.decode(bytes, { stream: true });
        this.length += bytes.length;
      },
    };
  }

  text(): string {
    return this.decoded + this.decoder.decode();
  }
}
