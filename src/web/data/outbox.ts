import * as z from "zod";
import { messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import { ClientSession, type LocalAttachment } from "../../client/session.ts";
import { Upload } from "../../protocol/events.ts";
import { Store } from "./store.ts";

const PendingMessage = z.object({
  id: z.string(),
  session: z.string(),
  text: z.string(),
  attachments: z.array(Upload).default([]),
  /** The session may not exist yet. */
  opens: z.boolean(),
  /** Absent: it is on its way. */
  problem: z.string().optional(),
});
export type PendingMessage = z.infer<typeof PendingMessage>;

/**
 * Messages that no transcript shows yet. They outlast a reload, and keep their id, so a retry can't run one twice.
 * A failed one waits for the person: a command for a server must not go off by itself an hour later.
 */
export class Outbox {
  readonly unsent: Store<PendingMessage[]>;
  private readonly storageKey: string;
  /** Attachments by message id. A reload loses them, and the machine then says which have not arrived whole. */
  private readonly files = new Map<string, readonly LocalAttachment[]>();
  /** One for each session, which keeps its messages in order. */
  private readonly senders = new Map<string, ClientSession>();

  constructor(
    private readonly connection: Connection,
    user: string,
  ) {
    this.storageKey = `outbox ${user}`;
    const saved = z
      .array(PendingMessage)
      .catch([])
      .parse(JSON.parse(sessionStorage.getItem(this.storageKey) ?? "[]"));
    const problem = "The page was reloaded before the machine confirmed this.";
    this.unsent = new Store<PendingMessage[]>(saved.map((message) => ({ problem, ...message })));
  }

  send(written: Pick<PendingMessage, "session" | "text" | "opens">, files: readonly LocalAttachment[]): void {
    const message = {
      ...written,
      id: randomId(),
      attachments: files.map(({ content: _content, ...upload }) => upload),
    };
    this.files.set(message.id, files);
    this.save([...this.unsent.get(), message]);
    this.post(message);
  }

  retry(message: PendingMessage): void {
    this.mark(message.id, undefined);
    this.post(message);
  }

  remove(id: string): void {
    this.files.delete(id);
    this.save(this.unsent.get().filter((message) => message.id !== id));
  }

  private post({ session, opens, id, text, attachments }: PendingMessage): void {
    const sender = this.senders.get(session) ?? new ClientSession({ connection: this.connection, session });
    this.senders.set(session, sender);
    const start = opens ? ({ kind: "direct" } as const) : undefined;
    sender
      .send({ id, text, attachments, files: this.files.get(id), start, typed: true, join: true })
      .catch((error) => this.mark(id, messageOf(error)));
  }

  private mark(id: string, problem: string | undefined): void {
    this.save(this.unsent.get().map((message) => (message.id === id ? { ...message, problem } : message)));
  }

  private save(unsent: PendingMessage[]): void {
    this.unsent.set(unsent);
    try {
      sessionStorage.setItem(this.storageKey, JSON.stringify(unsent));
    } catch (error) {
      // Past the browser's quota they are still sent and shown; only a reload would forget them.
      console.warn("Unsent messages could not be saved.", error);
    }
  }
}
