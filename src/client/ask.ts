import { deferred, untilAborted } from "../base/async.ts";
import { FarhandError } from "../base/errors.ts";
import { machineOf, mintSessionId, randomId } from "../base/ids.ts";
import type { Target } from "../protocol/fleet.ts";
import { checkMessage } from "../protocol/messages.ts";
import { NO_USAGE } from "../protocol/model.ts";
import type { Mode } from "../protocol/modes.ts";
import type { Connection } from "./connection.ts";
import { deliver, PATIENCE_MS, retryUntilDone } from "./deliver.ts";
import { Follower, type SessionView } from "./follower.ts";
import { type TurnEvent, TurnReport, type TurnResult } from "./turn-report.ts";
import { type LocalAttachment, uploadFiles } from "./upload.ts";

export interface Question {
  prompt: string;
  /** A person typed the prompt, so its @mentions and /command are expanded. */
  typed?: boolean;
  files?: LocalAttachment[];
  /** Absent: a new session. */
  session?: string;
  /** The session is made if need be, and asking under its id again only fetches the same turn. */
  fresh?: boolean;
  /** Asking under this id again only fetches the same turn. Absent: a new one. */
  turn?: string;
  /** The caller has stopped waiting. */
  abandon?: AbortSignal;
  /** For a local turn: the key that it reaches other machines with. */
  login?: string;
  mode?: Mode;
  /** Seconds. The machine enforces it. */
  timeout?: number;
  /** Aborting stops the turn on the machine; the call still ends with the turn's result. */
  signal?: AbortSignal;
  onEvent?(event: TurnEvent): void;
}

/** Runs one turn on a machine and follows it to its end, through any loss of the link or the hub. */
export async function ask(connection: Connection, machine: Target, question: Question): Promise<TurnResult> {
  const { prompt, mode, timeout, signal, fresh, abandon, login, typed, files = [] } = question;
  checkMessage(prompt);
  const session = question.session ?? mintSessionId(machine.id);
  if (machineOf(session) !== machine.id) {
    throw new FarhandError("not_found", `${session} is not a session of ${machine.hostname}.`);
  }
  if (!question.session || fresh)
    await deliver(connection, "session.create", { session, kind: "ask", mode }, { signal });
  const attachments = await uploadFiles(connection, session, files);
  if (signal?.aborted) return { status: "cancelled", text: "", usage: NO_USAGE };
  const turn = question.turn ?? (fresh ? session : randomId());
  const message = { session, id: turn, text: prompt, typed, attachments, mode, timeout, login };
  const { seq } = await deliver(connection, "session.send", message, { signal });

  const result = deferred<TurnResult>();
  const report = new TurnReport(session, turn);
  let giveUp: ReturnType<typeof setTimeout> | undefined;
  const over = new AbortController();
  const lost = () =>
    new FarhandError(
      "lost",
      `Contact with ${machine.hostname} was lost, and the turn may still be running. "farhand sessions show ${session}" will tell.`,
    );
  const cancel = () =>
    retryUntilDone(() => connection.call("session.cancel", { session, turn }), over.signal).catch(
      result.reject,
    );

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
    return await (abandon ? untilAborted(result.promise, abandon) : result.promise);
  } finally {
    signal?.removeEventListener("abort", cancel);
    over.abort();
    clearTimeout(giveUp);
    follower.stop();
  }
}
