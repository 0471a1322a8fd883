import { isKind } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { deliver } from "../client/deliver.ts";
import { Follower, type SessionView } from "../client/follower.ts";
import { type LocalAttachment, uploadFiles } from "../client/upload.ts";
import type { Offer, Switch } from "../present/choices.ts";
import { checkMessage } from "../protocol/messages.ts";
import type { Transcript } from "../protocol/transcript.ts";
import type { Opened } from "./reach.ts";

/** The session that the terminal shows, and what can be done to it. */
export class Chat {
  /** Absent: the machine has not said yet. */
  offer?: Offer;
  shared = false;
  /** Messages that the machine has yet to confirm. */
  readonly sending = new Map<string, string>();
  /** The ids of messages that may have arrived, by their text, so that sending one again can't run it twice. */
  private readonly doubtful = new Map<string, string>();
  private readonly follower: Follower;
  private readonly stopListening: () => void;
  private order: Promise<unknown> = Promise.resolve();

  constructor(
    readonly opened: Opened,
    private readonly onChange: () => void,
  ) {
    this.follower = new Follower(opened.connection, opened.session, {
      useMirror: !opened.local,
      onView: ({ state }) => {
        if (state === "live" && !this.offer) void this.describe();
        onChange();
      },
    });
    // A daemon that has restarted knows of no share. If this fails too, the next connection tries again.
    this.stopListening = opened.connection.onStatus(
      ({ state }) => state === "open" && this.shared && this.share(true).catch(() => undefined),
    );
  }

  get view(): SessionView {
    return this.follower.view;
  }

  get transcript(): Transcript {
    return this.view.transcript;
  }

  /** Messages go one at a time, so that they arrive in the order written. */
  async send(text: string, files: readonly LocalAttachment[]): Promise<void> {
    checkMessage(text, files.length);
    const { connection, session, login } = this.opened;
    const id = this.doubtful.get(text) ?? randomId();
    const attempt = this.order.then(async () => {
      const attachments = await uploadFiles(connection, session, files);
      await deliver(connection, "session.send", {
        session,
        id,
        text,
        attachments,
        login,
        typed: true,
        join: true,
      });
    });
    this.order = attempt.catch(() => undefined);
    this.sending.set(id, text);
    try {
      await attempt;
      this.doubtful.delete(text);
    } catch (error) {
      if (isKind(error, "lost")) this.doubtful.set(text, id);
      throw error;
    } finally {
      this.sending.delete(id);
    }
  }

  cancel(turn: string) {
    return deliver(this.opened.connection, "session.cancel", { session: this.opened.session, turn });
  }

  configure(change: Switch) {
    return deliver(this.opened.connection, "session.configure", { ...this.command(), ...change });
  }

  rename(title: string) {
    return deliver(this.opened.connection, "session.rename", { ...this.command(), title });
  }

  async share(shared: boolean): Promise<void> {
    await deliver(this.opened.connection, "session.share", { session: this.opened.session, shared });
    this.shared = shared;
  }

  /** Waits for what is being sent. A session that was made here and never used is not kept. */
  async close(): Promise<void> {
    const { connection, session, fresh } = this.opened;
    await this.order;
    this.stopListening();
    this.follower.stop();
    // Each is only tidying, which a daemon that has gone away does not need.
    if (this.shared)
      await connection.call("session.share", { session, shared: false }).catch(() => undefined);
    if (fresh && !this.transcript.title && this.view.state === "live")
      await connection.call("session.delete", { session }).catch(() => undefined);
  }

  private command() {
    return { session: this.opened.session, id: randomId() };
  }

  /** A refusal is met again, with its reason, by whatever the person tries next. */
  private async describe(): Promise<void> {
    const { connection, session, machine } = this.opened;
    const offer = await connection
      .call("machine.describe", { machine: machine.id, session })
      .catch(() => undefined);
    this.offer = offer ?? this.offer;
    this.onChange();
  }
}
