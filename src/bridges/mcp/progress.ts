import type { ServerContext } from "@modelcontextprotocol/server";
import { plainText } from "../../present/text.ts";

const MAX_MESSAGE_LENGTH = 500;

/** Tells a client how its call is going, if it asked to be told. */
export class Progress {
  private readonly heartbeat: NodeJS.Timeout;
  private sent = 0;
  private latest = "Working.";

  constructor(
    private readonly request: ServerContext["mcpReq"],
    heartbeatMs: number,
  ) {
    // A client may give up on a call that stays silent, as one does while a card waits.
    this.heartbeat = setInterval(() => this.tell(this.latest), heartbeatMs);
  }

  tell(text: string): void {
    const progressToken = this.request._meta?.progressToken;
    this.latest = plainText(text).trim().slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
    if (progressToken === undefined || this.request.signal.aborted) return;
    const params = { progressToken, progress: ++this.sent, message: this.latest };
    // A failure means that the client has gone, which cancels the call.
    this.request.notify({ method: "notifications/progress", params }).catch(() => undefined);
  }

  end(): void {
    clearInterval(this.heartbeat);
  }
}
