import { deferred } from "../protocol/async.ts";
import { FarhandError } from "../protocol/errors.ts";
import { machineOf, mintSessionId, randomId } from "../protocol/ids.ts";
import { checkMessage } from "../protocol/messages.ts";
import type { Mode } from "../protocol/modes.ts";
import type { Machine } from "../protocol/records.ts";
import type { Connection } from "./connection.ts";
import { deliver, insist, PATIENCE_MS } from "./deliver.ts";
import { Follower, type SessionView } from "./follower.ts";
import { resolveMachine } from "./resolve.ts";
import { type TurnEvent, TurnReport, type TurnResult } from "./turn-report.ts";

export interface Question {
  prompt: string;
  /** Absent: a new session. */
  session?: string;
  mode?: Mode;
  /** Seconds. The machine enforces it. */
  timeout?: number;
  /** Aborting stops the turn on the machine; the call still ends with the turn's result. */
  signal?: AbortSignal;
  onEvent?(event: TurnEvent): void;
}

/** The way in for every call to another machine: resolves its name, and fails at once if it is offline. */
export async function reachMachine(connection: Connection, name: string): Promise<Machine> {
  const machine = resolveMachine(await connection.call("machines.list", {}), name);
  if (machine.online) return machine;
  const since = machine.last_seen ? `was last seen at ${machine.last_seen}` : "has never linked";
  throw new FarhandError(
    "offline",
    `${machine.hostname} is offline; it ${since}. Check that "farhand daemon" is running there.`,
  );
}

/** Runs one turn on a machine and follows it to its end, through any loss of the link or the hub. */
export async function ask(connection: Connection, machine: Machine, question: Question): Promise<TurnResult> {
  const { prompt, mode, timeout, signal } = question;
  checkMessage(prompt);
  const session = question.session ?? mintSessionId(machine.id);
  if (machineOf(session) !== machine.id) {
    throw new FarhandError("not_found", `${session} is not a session of ${machine.hostname}.`);
  }
  if (!question.session) await deliver(connection, "session.create", { session, kind: "ask", mode }, signal);
  const turn = randomId();
  const message = { session, id: turn, text: prompt, mode, timeout };
  const { seq } = await deliver(connection, "session.send", message, signal);

  const result = deferred<TurnResult>();
  const report = new TurnReport(session, turn);
  let giveUp: ReturnType<typeof setTimeout> | undefined;
  const over = new AbortController();
  const lost = () =>
    new FarhandError(
      "offline",
      `Contact with ${machine.hostname} was lost, and the turn may still be running. "farhand sessions show ${session}" will tell.`,
    );
  const cancel = () =>
    insist(() => connection.call("session.cancel", { session, turn }), over.signal).catch(result.reject);

  const follower = new Follower(connection, session, {
    after: seq - 1,
    onEvent(event) {
      for (const told of report.translate(event)) {
        question.onEvent?.(told);
        if (told.type === "done") result.resolve({ status: told.status, text: told.text, usage: told.usage });
      }
    },
    onView({ state, problem }: SessionView) {
      if (state === "failed") result.reject(problem);
      if (state === "offline") giveUp ??= setTimeout(() => result.reject(lost()), PATIENCE_MS);
      else {
        clearTimeout(giveUp);
        giveUp = undefined;
      }
    },
  });
  if (signal?.aborted) void cancel();
  signal?.addEventListener("abort", cancel);
  try {
    return await result.promise;
  } finally {
    signal?.removeEventListener("abort", cancel);
    over.abort();
    clearTimeout(giveUp);
    follower.stop();
  }
}
