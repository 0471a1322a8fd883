import * as z from "zod";
import { messageOf } from "../../base/errors.ts";
import { machineOf, randomId } from "../../base/ids.ts";
import { type Connection, deliver } from "../../client/connection.ts";
import { ClientSession } from "../../client/session.ts";
import { Upload } from "../../protocol/events.ts";
import { forgetOthersDrafts, readSaved, writeSaved } from "./drafts.ts";
import { dropFiles, loadFile } from "./saved-files.ts";
import { Store } from "./store.ts";

const SavedMessage = z.object({
  id: z.string(),
  session: z.string(),
  text: z.string(),
  attachments: z.array(Upload),
  /** The session may not exist yet. */
  opens: z.boolean(),
  /** When it was written, which orders the messages after a reload. */
  at: z.number(),
  /** Absent: it is on its way, or has arrived. */
  problem: z.string().optional(),
});
export type PendingMessage = z.infer<typeof SavedMessage> & { arrived?: boolean };

const UNCONFIRMED = "The machine had not confirmed this when this page was opened.";
const HELD_BACK = "This was not sent, since you stopped the turn.";

/** Makes a person's first direct chat with a machine. Gives its id, which is another if one of their windows was quicker. */
export async function openDirectChat(connection: Connection, session: string): Promise<string> {
  const { instead } = await deliver(connection, "session.create", { session, kind: "direct", first: true });
  return instead ?? session;
}

/**
 * Messages that no transcript shows yet. They outlast the tab, and keep their id, so a retry can't run one twice.
 * A failed one waits for the person: a command for a server must not go off by itself an hour later.
 */
export class Outbox {
  readonly unsent: Store<PendingMessage[]>;
  private readonly prefix: string;
  /** The latest message to each machine. The next waits for it, so that they arrive in the order written. */
  private readonly lastPosted = new Map<string, Promise<void>>();
  /** By message id, for those that this tab is sending. */
  private readonly posting = new Map<string, AbortController>();

  constructor(
    private readonly connection: Connection,
    user: string,
  ) {
    forgetOthersDrafts(user);
    this.prefix = `unsent ${user} `;
    const saved = Object.keys(localStorage).flatMap((key) => this.read(key) ?? []);
    this.unsent = new Store<PendingMessage[]>(
      saved.sort((a, b) => a.at - b.at).map((message) => ({ problem: UNCONFIRMED, ...message })),
    );
    window.addEventListener("storage", ({ key }) => key?.startsWith(this.prefix) && this.followOtherTab(key));
  }

  send(written: Pick<PendingMessage, "session" | "text" | "opens" | "attachments">): void {
    const message = { ...written, id: randomId(), at: Date.now() };
    this.unsent.set([...this.unsent.get(), message]);
    this.retry(message);
  }

  retry(message: PendingMessage): void {
    const { id, session, opens } = message;
    const stop = new AbortController();
    this.posting.set(id, stop);
    this.change(id, { problem: undefined });
    // An opening message may end up in another session than it names.
    const line = opens ? machineOf(session) : session;
    const posted = Promise.all([this.lastPosted.get(line), this.lastPosted.get(machineOf(session))])
      .then(() => this.post(message, stop.signal))
      .catch((error) => this.change(id, { problem: messageOf(error) }))
      .finally(() => this.posting.delete(id));
    this.lastPosted.set(line, posted);
  }

  /** Keeps these messages from leaving, if they have not left yet. */
  holdBack(messages: readonly PendingMessage[]): void {
    for (const { id } of messages) this.posting.get(id)?.abort();
  }

  /** Takes a message out, and leaves its files for the draft that it goes back to. */
  take(id: string): void {
    this.unsent.set(this.unsent.get().filter((message) => message.id !== id));
    writeSaved(this.prefix + id, undefined);
  }

  remove({ id, attachments }: PendingMessage): void {
    this.take(id);
    dropFiles(attachments);
  }

  private async post(message: PendingMessage, signal: AbortSignal): Promise<void> {
    const { connection } = this;
    const { id, text, attachments, opens } = message;
    const session = opens ? await openDirectChat(connection, message.session) : message.session;
    if (session !== message.session) this.change(id, { session });
    const files = await Promise.all(attachments.map(loadFile));
    const sender = new ClientSession({ connection, session });
    const seq = await sender.send({ id, text, files, typed: true, join: true }, signal);
    this.change(id, seq === undefined ? { problem: HELD_BACK } : { arrived: true });
    if (seq !== undefined) dropFiles(attachments);
  }

  private change(id: string, part: Partial<PendingMessage>): void {
    const all = this.unsent.get().map((message) => (message.id === id ? { ...message, ...part } : message));
    this.unsent.set(all);
    const changed = all.find((message) => message.id === id);
    if (changed) writeSaved(this.prefix + id, changed.arrived ? undefined : changed);
  }

  /** Shows what has failed in another tab, and drops what that tab has retried, edited, discarded or seen arrive. */
  private followOtherTab(key: string): void {
    const id = key.slice(this.prefix.length);
    const saved = this.read(key);
    const rest = this.unsent.get().filter((message) => message.id !== id);
    this.unsent.set(saved?.problem === undefined ? rest : [...rest, saved]);
  }

  private read(key: string): PendingMessage | undefined {
    return key.startsWith(this.prefix) ? readSaved(key, SavedMessage) : undefined;
  }
}
