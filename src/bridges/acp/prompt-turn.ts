import type { StopReason } from "@agentclientprotocol/sdk";
import { deferred, pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { deliver, retryUntilDone } from "../../client/deliver.ts";
import { TurnReport } from "../../client/turn-report.ts";
import { uploadFiles } from "../../client/upload.ts";
import { INTERRUPTED } from "../../present/events.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import type { Message } from "./prompt-content.ts";
import type { Route } from "./reach.ts";

/** How long a machine gets to confirm a stop, before the editor is let go. */
const GRACE_MS = 4_000;

/** One prompt of the editor's, from its sending to the end of its turn. */
export class PromptTurn {
  readonly id = randomId();
  private readonly report: TurnReport;
  private readonly end = deferred<StopReason>();
  private readonly over = new AbortController();
  private sent?: Promise<unknown>;
  private failure?: FarhandError;
  private cancelled = false;

  /** `closing` aborts when the session is no longer followed. */
  constructor(
    private readonly route: Route,
    private readonly closing: AbortSignal,
  ) {
    this.report = new TurnReport(route.session, this.id);
  }

  /** `unlocking` runs the sending, and again if the machine wanted its password. */
  run(message: Message, unlocking: (send: () => Promise<void>) => Promise<void>): Promise<StopReason> {
    this.sent = unlocking(() => this.send(message)).catch((error) => this.fail(error));
    return this.end.promise.finally(() => this.over.abort());
  }

  hear(event: SessionEvent): void {
    for (const told of this.report.translate(event)) {
      if (told.type === "error") this.failure = FarhandError.from(told);
      if (told.type !== "done") continue;
      if (told.status === "interrupted") this.fail(this.failure ?? new FarhandError("lost", INTERRUPTED));
      else if (told.status === "error" || (told.status === "cancelled" && this.failure))
        this.fail(this.failure ?? new FarhandError("internal", "The turn failed."));
      else this.end.resolve(told.status === "ok" && !this.cancelled ? "end_turn" : "cancelled");
    }
  }

  /** ACP has a cancelled prompt end as cancelled, whatever else went wrong. */
  fail(error: unknown): void {
    if (this.cancelled) this.end.resolve("cancelled");
    else this.end.reject(error);
  }

  /** Gives false if the machine has not confirmed it in time. The request then goes on until it gets through. */
  async cancel(): Promise<boolean> {
    this.cancelled = true;
    const { connection, session } = this.route;
    const stop = () => connection.call("session.cancel", { session, turn: this.id });
    // Sent before the message, it would stop nothing.
    this.sent?.then(() => retryUntilDone(stop, this.closing)).catch((error) => this.fail(error));
    await pause(GRACE_MS, this.over.signal);
    return this.over.signal.aborted;
  }

  private async send({ text, files }: Message): Promise<void> {
    const { connection, session, login } = this.route;
    const attachments = await uploadFiles(connection, session, files);
    if (this.cancelled) return this.end.resolve("cancelled");
    await deliver(connection, "session.send", {
      session,
      id: this.id,
      text,
      typed: true,
      attachments,
      login,
    });
  }
}
