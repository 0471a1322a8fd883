import * as z from "zod";
import { messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import { deliver } from "../../client/deliver.ts";
import { type LocalAttachment, uploadFiles } from "../../client/upload.ts";
import { Upload } from "../../protocol/attachments.ts";
import { Store } from "../live/store.ts";

const Letter = z.object({
  id: z.string(),
  session: z.string(),
  text: z.string(),
  attachments: z.array(Upload).default([]),
  /** The session may not exist yet. */
  opens: z.boolean(),
  /** Absent: it is on its way. */
  problem: z.string().optional(),
});
export type Letter = z.infer<typeof Letter>;

/**
 * Messages that no transcript shows yet. They outlast a reload, and keep their id, so a retry can't run one twice.
 * A failed one waits for the person: an order to a server must not go off by itself an hour later.
 */
export class Outbox {
  readonly letters: Store<Letter[]>;
  private readonly storageKey: string;
  /** By letter. A reload loses them, and then the machine says which have not arrived whole. */
  private readonly files = new Map<string, readonly LocalAttachment[]>();
  private readonly sending = new Map<string, Promise<void>>();

  constructor(
    private readonly connection: Connection,
    user: string,
  ) {
    this.storageKey = `outbox ${user}`;
    const saved = z
      .array(Letter)
      .catch([])
      .parse(JSON.parse(sessionStorage.getItem(this.storageKey) ?? "[]"));
    const problem = "The page was reloaded before the machine confirmed this.";
    this.letters = new Store<Letter[]>(saved.map((letter) => ({ problem, ...letter })));
  }

  send(message: Pick<Letter, "session" | "text" | "opens">, files: readonly LocalAttachment[]): void {
    const letter = {
      ...message,
      id: randomId(),
      attachments: files.map(({ content: _content, ...upload }) => upload),
    };
    this.files.set(letter.id, files);
    this.save([...this.letters.get(), letter]);
    this.post(letter);
  }

  retry(letter: Letter): void {
    this.mark(letter.id, undefined);
    this.post(letter);
  }

  remove(id: string): void {
    this.files.delete(id);
    this.save(this.letters.get().filter((letter) => letter.id !== id));
  }

  /** One at a time for each session, so that they arrive in the order written. */
  private post({ id, session, text, attachments, opens }: Letter): void {
    const attempt = async () => {
      if (opens) await deliver(this.connection, "session.create", { session, kind: "direct" });
      await uploadFiles(this.connection, session, this.files.get(id) ?? []);
      await deliver(this.connection, "session.send", {
        session,
        id,
        text,
        attachments,
        typed: true,
        join: true,
      });
    };
    const earlier = this.sending.get(session) ?? Promise.resolve();
    this.sending.set(
      session,
      earlier.then(attempt).catch((error) => this.mark(id, messageOf(error))),
    );
  }

  private mark(id: string, problem: string | undefined): void {
    this.save(this.letters.get().map((letter) => (letter.id === id ? { ...letter, problem } : letter)));
  }

  private save(letters: Letter[]): void {
    this.letters.set(letters);
    try {
      sessionStorage.setItem(this.storageKey, JSON.stringify(letters));
    } catch (error) {
      // Past the browser's quota they are still sent and shown; only a reload would forget them.
      console.warn("Unsent messages could not be saved.", error);
    }
  }
}
