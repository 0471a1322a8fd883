import { deferred, untilAborted } from "../base/async.ts";
import { type Failure, FarhandError } from "../base/errors.ts";
import { machineOf, mintSessionId, randomId } from "../base/ids.ts";
import { SUBMIT_ANSWER } from "../protocol/answers.ts";
import type { EventOf, Lowered, SessionEvent, TurnStatus } from "../protocol/events.ts";
import type { Target } from "../protocol/fleet.ts";
import { NO_USAGE, type Usage } from "../protocol/model.ts";
import type { Mode } from "../protocol/policy.ts";
import { type Connection, PATIENCE_MS } from "./connection.ts";
import { Follower } from "./follower.ts";
import { ClientSession, type OutgoingMessage } from "./session.ts";

type PassedThrough = EventOf<
  "reset" | "retry" | "tool_start" | "tool_end" | "card" | "card_end" | "settings" | "compacted" | "report"
>;
type Untimed<Event> = Event extends unknown ? Omit<Event, "at"> : never;

interface TurnResult {
  status: TurnStatus;
  /** The final reply: what the model said after its last tool call but for its short answer, or the output of a typed command. */
  text: string;
  /** The short answer that the agent submitted, if it was asked for one. */
  answer?: string;
  usage: Usage;
}

/** An event of one turn. `--json` prints all but `output`, which is a piece of a running command's output. */
export type TurnEvent = { session: string; seq: number } & (
  | { type: "token" | "thinking" | "output"; item: string; text: string }
  | ({ type: "lowered"; mode: Mode } & Lowered)
  | Untimed<PassedThrough>
  | ({ type: "error" } & Failure)
  | ({ type: "done" } & TurnResult)
);

/** Picks one turn out of a session's events, and reports it with no piece of text missing or repeated. */
export class TurnReport {
  private readonly reportedLength = new Map<string, number>();
  private started = false;
  private typed = false;
  private reply = "";
  /** The reply goes on after a short answer, in a new paragraph. */
  private resumes = false;
  private answer?: string;

  constructor(
    private readonly session: string,
    private readonly turn: string,
  ) {}

  translate(event: SessionEvent): TurnEvent[] {
    const place = { session: this.session, seq: event.seq };
    if (event.type === "turn") this.started = event.id === this.turn;
    if (event.type === "withdrawn" && event.id === this.turn) {
      return [
        { type: "error", ...place, ...event.reason },
        { type: "done", ...place, status: "cancelled", text: "", usage: NO_USAGE },
      ];
    }
    if (!this.started) return [];

    switch (event.type) {
      case "turn":
        return event.lowered ? [{ type: "lowered", ...place, mode: event.mode, ...event.lowered }] : [];
      case "delta":
        if (event.kind === "output")
          return [{ type: "output", ...place, item: event.item, text: event.text }];
        return this.piece(event.seq, event.kind, event.item, event.text);
      case "text":
      case "thinking": {
        if (event.type === "text") this.addToReply(event.text);
        const rest = event.text.slice(this.reportedLength.get(event.item) ?? 0);
        return this.piece(event.seq, event.type, event.item, rest);
      }
      case "tool_start":
        this.typed = event.typed === true;
        this.resumes = event.tool === SUBMIT_ANSWER;
        if (!this.resumes) this.reply = "";
        return [this.pass(event)];
      case "tool_end":
        this.answer = event.answer ?? this.answer;
        if (this.typed) this.reply = event.output;
        return [this.pass(event)];
      case "report":
        if (!event.warning) this.reply = event.text;
        return [this.pass(event)];
      case "joined":
        this.reply = "";
        return [];
      case "reset":
      case "retry":
      case "card":
      case "card_end":
      case "settings":
      case "compacted":
        return [this.pass(event)];
      case "error":
        return [{ type: "error", ...place, kind: event.kind, message: event.message }];
      case "done": {
        this.started = false;
        const { status, usage } = event;
        const answer = this.answer !== undefined && { answer: this.answer };
        return [{ type: "done", ...place, status, text: this.reply, ...answer, usage }];
      }
      default:
        return [];
    }
  }

  private addToReply(text: string): void {
    this.reply += this.resumes && this.reply ? `\n\n${text}` : text;
    this.resumes = false;
  }

  private piece(seq: number, kind: "text" | "thinking", item: string, text: string): TurnEvent[] {
    if (text === "") return [];
    this.reportedLength.set(item, (this.reportedLength.get(item) ?? 0) + text.length);
    return [{ type: kind === "text" ? "token" : "thinking", session: this.session, seq, item, text }];
  }

  private pass({ at: _at, ...event }: PassedThrough): TurnEvent {
    return { ...event, session: this.session };
  }
}

export interface AskOptions
  extends Pick<OutgoingMessage, "typed" | "files" | "attachments" | "answer" | "mode" | "timeout" | "trail"> {
  /** A session that this creates is one machine's part of a fan-out. */
  fanOut?: boolean;
  prompt: string;
  /** Absent: a new session. */
  session?: string;
  /** Create `session` if need be. Asking under its id again only fetches the same turn. */
  fresh?: boolean;
  /** Asking under this id again only fetches the same turn. Absent: a new one. */
  turn?: string;
  /** Aborting stops the wait, and leaves the turn running. */
  abandon?: AbortSignal;
  /** For a local turn: the API key that it reaches other machines with. */
  login?: string;
  /** Aborting stops the turn on the machine; the call still ends with the turn's result. */
  signal?: AbortSignal;
  onEvent?(event: TurnEvent): void;
}

/** Runs one turn on a machine and follows it to its end, through any loss of the link or the hub. */
export async function ask(connection: Connection, machine: Target, options: AskOptions): Promise<TurnResult> {
  const { prompt, mode, timeout, signal, fresh, abandon, login, typed, files, attachments, answer, trail } =
    options;
  const session = new ClientSession({
    connection,
    session: options.session ?? mintSessionId(machine.id),
    login,
  });
  if (machineOf(session.id) !== machine.id) {
    throw new FarhandError("not_found", `${session.id} is not a session of ${machine.hostname}.`);
  }
  const start =
    !options.session || fresh ? ({ kind: "ask", mode, fan_out: options.fanOut } as const) : undefined;
  const turn = options.turn ?? (fresh ? session.id : randomId());
  const seq = await session.send(
    { id: turn, text: prompt, typed, files, attachments, answer, mode, timeout, start, trail },
    signal,
  );
  if (seq === undefined) return { status: "cancelled", text: "", usage: NO_USAGE };

  const result = deferred<TurnResult>();
  const report = new TurnReport(session.id, turn);
  let giveUp: ReturnType<typeof setTimeout> | undefined;
  const over = new AbortController();
  const lost = () =>
    new FarhandError(
      "lost",
      `Contact with ${machine.hostname} was lost, and the turn may still be running. "farhand sessions show ${session.id}" will tell.`,
    );
  const cancel = () => session.cancelWhenReachable(turn, over.signal).catch(result.reject);

  const follower = new Follower(connection, session.id, {
    after: seq - 1,
    onEvent(event) {
      for (const reported of report.translate(event)) {
        options.onEvent?.(reported);
        if (reported.type !== "done") continue;
        const { type: _type, session: _session, seq: _seq, ...ended } = reported;
        result.resolve(ended);
      }
    },
    onView({ state, problem }) {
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
