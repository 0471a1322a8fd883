import { isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import type { Upload } from "../protocol/events.ts";
import { LANES } from "../protocol/files.ts";
import type { Target } from "../protocol/fleet.ts";
import type { LentModels } from "../protocol/http.ts";
import { checkAttachments, checkMessage } from "../protocol/messages.ts";
import type { Params } from "../protocol/methods.ts";
import type { Named, SessionSummary } from "../protocol/records.ts";
import type { Source } from "../protocol/stream.ts";
import { MAX_PIECE_BYTES } from "../protocol/stream-frames.ts";
import { type Connection, deliver, Trail } from "./connection.ts";
import { together, withStream } from "./stream.ts";

/** A session, and the connection that leads to its machine. */
export interface SessionRoute {
  session: string;
  machine: Target & Named;
  connection: Connection;
  /** The session is on this machine, and `connection` is the daemon's own socket. */
  local: boolean;
  /** For a local session: the API key that its turns reach other machines with. */
  login?: string;
  /** This client created the session. */
  fresh: boolean;
}

/** How a long-lived client, such as the terminal chat or the ACP agent, finds sessions and the hub. */
export interface SessionLocator {
  /** Starts an agent's chat. With no `directory`, it starts in the first of the machine's roots. */
  create(machine: Target, start: Omit<SessionStart, "kind">): Promise<SessionRoute>;
  open(session: string): Promise<SessionRoute>;
  /** The sessions that have a title, here and on the hub, the latest first. */
  list(): Promise<(SessionSummary & { hostname: string })[]>;
  /** Throws if nobody is signed in. */
  hub(): Promise<Connection>;
  /** Absent: nobody is signed in, or the hub is out of reach. */
  lentModels(): Promise<LentModels | undefined>;
  /** The URL at which a browser shows a session. */
  pageOf(session: string): string;
}

type SessionStart = Omit<Params<"session.create">, "session">;
export type SettingsChange = Omit<Params<"session.configure">, "session" | "id">;

/** A file that a person has chosen for a message. */
export type LocalAttachment = Upload & { content: Blob };

export interface OutgoingMessage extends Omit<Params<"session.send">, "session" | "id" | "login" | "age"> {
  /** Sending under the same id again never runs the message twice. Absent: the session picks one. */
  id?: string;
  /** Uploaded first. They are the message's `attachments`, unless it names those itself. */
  files?: readonly LocalAttachment[];
  /** Present: the session may not exist yet, and is created first. */
  start?: SessionStart;
  /** Present: a machine that may have lost its record of the message does not take it again. */
  trail?: Trail;
}

/** The commands that a client sends to one session. `Follower` reads what comes of them. */
export class ClientSession {
  /** The text of each message that the machine has yet to confirm, by id. */
  readonly unconfirmed = new Map<string, string>();
  /** The ids of messages that may have arrived, by text, so that sending the text again can't run it twice. */
  private readonly maybeSent = new Map<string, string>();
  private lastSend: Promise<unknown> = Promise.resolve();
  private readonly connection: Connection;
  private readonly login?: string;
  readonly id: string;

  constructor({ connection, session, login }: Pick<SessionRoute, "connection" | "session" | "login">) {
    this.connection = connection;
    this.id = session;
    this.login = login;
  }

  /** Does nothing if the session exists. */
  async create(start: SessionStart, signal?: AbortSignal): Promise<void> {
    await deliver(this.connection, "session.create", { ...start, session: this.id }, { signal });
  }

  /**
   * Sends a message after those before it, so that they arrive in the order written.
   * Gives the `seq` of its event, or `undefined` if `signal` aborted before it was sent.
   */
  async send(message: OutgoingMessage, signal?: AbortSignal): Promise<number | undefined> {
    const { text, files, attachments } = message;
    checkMessage(text, (attachments ?? files)?.length);
    const id = message.id ?? this.maybeSent.get(text) ?? randomId();
    const sending = this.lastSend.then(() => this.transmit({ ...message, id }, signal));
    // The caller hears of a failure, which must not hold up the next message.
    this.lastSend = sending.catch(() => undefined);
    this.unconfirmed.set(id, text);
    try {
      const seq = await sending;
      this.maybeSent.delete(text);
      return seq;
    } catch (error) {
      if (isKind(error, "lost")) this.maybeSent.set(text, id);
      throw error;
    } finally {
      this.unconfirmed.delete(id);
    }
  }

  /** Resolves once every message so far has been confirmed or has failed. */
  async settled(): Promise<void> {
    await this.lastSend;
  }

  /** Stops a running turn, or withdraws a queued message. Fails at once if the machine is offline. */
  async cancel(turn: string): Promise<void> {
    await deliver(this.connection, "session.cancel", { session: this.id, turn });
  }

  /** As `cancel`, but waits out any outage until `giveUp` aborts. That is safe, since it names the turn to stop. */
  async cancelWhenReachable(turn: string, giveUp: AbortSignal): Promise<void> {
    const waiting = { signal: giveUp, sent: true, patienceMs: Infinity };
    await deliver(this.connection, "session.cancel", { session: this.id, turn }, waiting).catch((error) => {
      if (!giveUp.aborted) throw error;
    });
  }

  /** Gives the `seq` of the `settings` event. */
  async configure(change: SettingsChange): Promise<number> {
    const params = { ...change, session: this.id, id: randomId() };
    return (await deliver(this.connection, "session.configure", params)).seq;
  }

  async rename(title: string): Promise<void> {
    await deliver(this.connection, "session.rename", { session: this.id, id: randomId(), title });
  }

  private async transmit(
    { start, files = [], trail, ...message }: OutgoingMessage & { id: string },
    signal?: AbortSignal,
  ): Promise<number | undefined> {
    const { connection, id: session, login } = this;
    if (start && !trail?.onlyAsks) await this.create(start, signal);
    if (files.length > 0) await connection.revival(signal);
    const uploads = await uploadFiles(connection, session, files);
    if (signal?.aborted && !trail?.mayHaveArrived) return undefined;
    const params = { ...message, attachments: message.attachments ?? uploads, session, login };
    return (await deliver(connection, "session.send", params, { signal, trail })).seq;
  }
}

/** Uploads each file on a stream. After a loss, the machine says where to go on. */
export async function uploadFiles(
  connection: Connection,
  session: string,
  files: readonly LocalAttachment[],
): Promise<Upload[]> {
  checkAttachments(files);
  const uploads: Upload[] = [];
  for (const { content, ...upload } of files) {
    await withStream(
      connection,
      (stream, open) =>
        together(stream, [
          stream.send(LANES.files, sourceOf(content)),
          open("upload.put", { session, upload }),
        ]),
      // Once a file has arrived, a link that is down between two files is waited for too.
      { sent: uploads.length > 0 },
    );
    uploads.push(upload);
  }
  return uploads;
}

function sourceOf(content: Blob): Source {
  return {
    async read(offset) {
      const piece = await content.slice(offset, offset + MAX_PIECE_BYTES).arrayBuffer();
      return piece.byteLength > 0 ? new Uint8Array(piece) : undefined;
    },
  };
}

/** `queued`: the hub has the change, and passes it on when the machine is next in reach. */
export type Applied = "done" | "queued";

export function renameChat(hub: Connection, session: string, title: string): Promise<Applied> {
  return applyOrQueue(hub, "rename", { session, id: randomId(), title });
}

export function deleteChat(hub: Connection, session: string): Promise<Applied> {
  return applyOrQueue(hub, "delete", { session });
}

/** Changes the hub's copy if the machine is out of reach, or has lost the session, as after a restored disk. */
async function applyOrQueue(
  hub: Connection,
  change: "rename" | "delete",
  params: Params<"session.rename" | "session.delete">,
): Promise<Applied> {
  const trail = new Trail(Date.now());
  try {
    await hub.call(`session.${change}`, params);
    return "done";
  } catch (error) {
    if (!isKind(error, "offline", "lost", "not_found")) throw error;
    // If it was the client's own connection that broke, the hub is out of reach until that is back.
    await deliver(hub, `chats.${change}`, params, { trail, sent: error.kind === "lost" });
    return "queued";
  }
}
