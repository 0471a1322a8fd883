import { type Deferred, deferred } from "../../base/async.ts";
import { type Failure, FarhandError, toFailure } from "../../base/errors.ts";
import { type Address, noLink, type RelayedCall } from "./bus.ts";
import type { Wire } from "./nats-wire.ts";

const PROBE_MS = 1_000;
/** How many probes in a row may go unanswered. */
const MAX_SILENT_PROBES = 15;

/** A probe asks whether the call with the same reply subject is still being worked on. */
type Request = { address: Address; call: RelayedCall } | "probe";
type Reply = { value: unknown } | { failure: Failure } | "working" | "unknown";

interface Pending {
  hub: string;
  answer: Deferred<unknown>;
  /** Ticks since it was sent, or since its hub last spoke of it. */
  silence: number;
  probed: boolean;
}

/**
 * Calls between hubs. A call can rightly take minutes, so it has no deadline. Its caller probes instead, and so learns
 * within seconds that the other hub has died, or that the call or its answer was lost.
 */
export class Calls {
  private readonly pending = new Map<string, Pending>();
  private readonly serving = new Set<string>();
  private readonly prober = setInterval(() => this.probe(), PROBE_MS).unref();
  private lastCall = 0;

  constructor(
    private readonly wire: Wire,
    private readonly hub: string,
    private readonly answerHere: (address: Address, call: RelayedCall) => Promise<unknown>,
  ) {
    wire.listen<Request>(`call.${hub}`, (request, { replyTo }) => request && this.serve(request, replyTo));
    wire.listen<Reply>(`reply.${hub}.*`, (reply, { subject }) => this.settle(subject, reply));
  }

  make(address: Address, call: RelayedCall): Promise<unknown> {
    const replyTo = `reply.${this.hub}.${++this.lastCall}`;
    const answer = deferred<unknown>();
    this.wire.send(`call.${address.hub}`, { address, call } satisfies Request, replyTo);
    this.pending.set(replyTo, { hub: address.hub, answer, silence: 0, probed: false });
    return answer.promise;
  }

  /** For when this hub has lost the bus. */
  abandon(): void {
    for (const replyTo of this.pending.keys()) this.settle(replyTo, "unknown");
  }

  close(): void {
    clearInterval(this.prober);
    this.abandon();
  }

  private serve(request: Request, replyTo: string): void {
    const reply = (message: Reply) => this.wire.send(replyTo, message);
    if (request === "probe") {
      reply(this.serving.has(replyTo) ? "working" : "unknown");
      return;
    }
    this.serving.add(replyTo);
    this.answerHere(request.address, request.call)
      .then((value) => reply({ value }))
      .catch((error) => reply({ failure: toFailure(error) }))
      .finally(() => this.serving.delete(replyTo));
  }

  private settle(replyTo: string, reply: Reply | undefined): void {
    const call = this.pending.get(replyTo);
    if (!call) return;
    call.silence = 0;
    if (reply === "working") return;
    this.pending.delete(replyTo);
    // Nobody took the call itself, so it is certain that it had no effect.
    if (reply === undefined && !call.probed) call.answer.reject(noLink());
    else if (reply === undefined || reply === "unknown")
      call.answer.reject(new FarhandError("lost", "Contact with the machine's hub was lost."));
    else if ("failure" in reply) call.answer.reject(FarhandError.from(reply.failure));
    else call.answer.resolve(reply.value);
  }

  private probe(): void {
    for (const [replyTo, call] of this.pending) {
      if (++call.silence > MAX_SILENT_PROBES) this.settle(replyTo, "unknown");
      else if (call.silence > 1) {
        call.probed = true;
        this.wire.send(`call.${call.hub}`, "probe" satisfies Request, replyTo);
      }
    }
  }
}
