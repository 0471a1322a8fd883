import { untilAborted } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { Connection } from "../../client/connection.ts";
import type { Socket } from "../../protocol/peer.ts";
import { dialHub } from "./api.ts";
import { Store } from "./store.ts";

const ANSWER_MS = 5_000;
/** A browser would wait minutes for a socket that nothing answers, and so miss the hub's return. */
const DIAL_MS = 15_000;

/**
 * The connection to the hub, and whether anything comes over it. A silent link stays open until its heartbeats run out,
 * since it may only be slow, but the page must stop looking live long before that.
 */
export class Contact {
  /** Present while the hub is out of reach or silent: when it was last heard. */
  readonly lostSince = new Store<number | undefined>(undefined);
  readonly connection = new Connection({ dial: (signal) => this.dial(signal) });
  private heard = Date.now();
  private awaiting?: ReturnType<typeof setTimeout>;

  constructor() {
    this.connection.onStatus(({ state }) => (state === "open" ? this.hear() : this.lose()));
  }

  /** Says that the hub is being asked something. If nothing at all comes soon, contact counts as lost. */
  expectAnswer(): void {
    this.awaiting ??= setTimeout(() => this.lose(), ANSWER_MS);
  }

  private async dial(closing: AbortSignal): Promise<Socket> {
    const late = new AbortController();
    const timer = setTimeout(
      () => late.abort(new FarhandError("offline", "The hub did not answer.")),
      DIAL_MS,
    );
    const signal = AbortSignal.any([closing, late.signal]);
    const socket = await untilAborted(dialHub(signal), signal).finally(() => clearTimeout(timer));
    socket.addEventListener("message", () => this.connection.status.state === "open" && this.hear());
    return socket;
  }

  private hear(): void {
    this.heard = Date.now();
    clearTimeout(this.awaiting);
    this.awaiting = undefined;
    if (this.lostSince.get() !== undefined) this.lostSince.set(undefined);
  }

  private lose(): void {
    this.lostSince.set(this.heard);
  }
}
