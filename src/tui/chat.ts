import { deliver } from "../client/connection.ts";
import { Follower, type SessionView } from "../client/follower.ts";
import { ClientSession, type SessionRoute } from "../client/session.ts";
import type { Offer } from "../present/settings.ts";
import type { Transcript } from "../protocol/transcript.ts";

/** The session that the terminal shows: its transcript, what its machine offers, and whether it is shared. */
export class Chat {
  readonly session: ClientSession;
  /** Absent: the machine has not said yet. */
  offer?: Offer;
  shared = false;
  private readonly follower: Follower;
  private readonly stopListening: () => void;

  constructor(
    readonly route: SessionRoute,
    onChange: () => void,
  ) {
    this.session = new ClientSession(route);
    this.follower = new Follower(route.connection, route.session, {
      useMirror: !route.local,
      onView: ({ state }) => {
        // If the machine refuses, whatever the person tries next is refused too, and shows the reason.
        if (state === "live" && !this.offer) this.describe().then(onChange, onChange);
        onChange();
      },
    });
    // A restarted daemon has forgotten the share. If sharing again fails, the next connection retries.
    this.stopListening = route.connection.onStatus(
      ({ state }) => state === "open" && this.shared && this.share(true).catch(() => undefined),
    );
  }

  get view(): SessionView {
    return this.follower.view;
  }

  get transcript(): Transcript {
    return this.view.transcript;
  }

  async describe(): Promise<Offer> {
    const { connection, session, machine } = this.route;
    this.offer = await connection.call("machine.describe", { machine: machine.id, session });
    return this.offer;
  }

  async share(shared: boolean): Promise<void> {
    await deliver(this.route.connection, "session.share", { session: this.route.session, shared });
    this.shared = shared;
  }

  /** Waits for messages that are being sent, and deletes a session that was created here and never used. */
  async close(): Promise<void> {
    const { connection, session, fresh } = this.route;
    await this.session.settled();
    this.stopListening();
    this.follower.stop();
    // Both calls only tidy up, which a daemon that has gone away does not need.
    if (this.shared)
      await connection.call("session.share", { session, shared: false }).catch(() => undefined);
    if (fresh && !this.transcript.title && this.view.state === "live")
      await connection.call("session.delete", { session }).catch(() => undefined);
  }
}
