import { FarhandError, isKind } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { closeFrame, type StreamFrame } from "../../protocol/stream-frames.ts";
import type { CallContext } from "../auth/principal.ts";
import { type Address, type Bus, toClient, toMachine } from "../bus/bus.ts";

interface Route {
  address: Address;
  /** The stream's id between the hub and the machine. The hub chooses it, so that no client can name another's. */
  inner: string;
  /** Throws if the call that opened the stream would now be refused. */
  recheck(context: CallContext): Promise<unknown>;
  stopListening(): void;
}

/** The streams of one client. The hub passes their frames on, and keeps nothing that a stream would need in order to resume. */
export class StreamRoutes {
  private readonly routes = new Map<string, Route>();
  private closed = false;

  constructor(
    private readonly bus: Bus,
    private readonly deliver: (frame: StreamFrame) => void,
  ) {}

  get size(): number {
    return this.routes.size;
  }

  /** Makes a route for a call that has been authorised, and keeps it if the machine takes the call under the id given. */
  async open<T>(
    id: string,
    { address, recheck }: Pick<Route, "address" | "recheck">,
    forward: (inner: string) => Promise<T>,
  ): Promise<T> {
    if (this.closed) throw new FarhandError("lost", "The client has gone.");
    if (this.routes.has(id)) throw new FarhandError("conflict", `The stream ${id} is open already.`);
    if (this.routes.size >= LIMITS.streamsPerClient)
      throw new FarhandError(
        "too_large",
        `A client can have ${LIMITS.streamsPerClient} streams open at once.`,
      );
    const inner = randomId();
    const stopListening = this.bus.onFrames(toClient(address.machine, inner), (frame) => {
      if (frame.kind === "close") this.forget(id);
      this.deliver({ ...frame, stream: id });
    });
    this.routes.set(id, { address, inner, recheck, stopListening });
    try {
      return await forward(inner);
    } catch (error) {
      this.pass(closeFrame(id));
      throw error;
    }
  }

  /** Passes on a frame from the client. */
  pass(frame: StreamFrame): void {
    const route = this.routes.get(frame.stream);
    if (!route) return;
    if (frame.kind === "close") this.forget(frame.stream);
    this.bus.sendFrame(toMachine(route.address), { ...frame, stream: route.inner });
  }

  /** Closes each stream whose person has lost the right to it. */
  async review(context: CallContext): Promise<void> {
    for (const [id, { recheck }] of [...this.routes]) {
      await recheck(context).catch((error) => {
        if (!isKind(error, "denied", "auth", "not_found")) throw error;
        this.pass(closeFrame(id));
        this.deliver(closeFrame(id, error));
      });
    }
  }

  close(): void {
    this.closed = true;
    for (const id of this.routes.keys()) this.pass(closeFrame(id));
  }

  private forget(id: string): void {
    this.routes.get(id)?.stopListening();
    this.routes.delete(id);
  }
}
