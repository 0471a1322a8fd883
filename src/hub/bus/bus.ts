import { EventEmitter } from "node:events";
import { type Failure, FarhandError } from "../../base/errors.ts";
import type { Notice, NoticeName } from "../../protocol/methods.ts";
import type { CallerIdentity } from "../../protocol/records.ts";
import type { StreamFrame } from "../../protocol/stream-frames.ts";

export type Broadcast = { [N in NoticeName]: { name: N; params: Notice<N> } }[NoticeName];

/** What travels on each family of subjects. The second half of a subject is an id. */
export interface Topics {
  /** These three are notices for the clients that follow a session, are in a workspace, or are one user's. */
  session: Broadcast;
  workspace: Broadcast;
  user: Broadcast;
  /** A machine has linked, with this epoch. */
  linked: number;
  /** A rename or a deletion waits for a machine. */
  orders: null;
  /** Fewer people may now see this session. */
  narrowed: null;
  /** This user is no longer an admin, so their clients must ask again for what they follow. */
  demoted: null;
  /** A credential has ended. */
  revoked: null;
  /** Some leases may have ended. Its id is `EVERYONE`. */
  leases: null;
  /** A run of the hub with this id is to start or stop or, with a `machine`, that one's wait for its password is over. */
  runs: { run: string; machine: string; refusal?: Failure } | null;
  /** A hub was off the bus for a while, so any of the above may have been lost. Its id is `EVERYONE`. */
  gap: null;
}

export const EVERYONE = "all";

export interface RelayedCall {
  method: string;
  params: unknown;
  /** Absent: the call is the hub's own. */
  caller?: CallerIdentity;
  /** The id of the stream that the call opens. */
  stream?: string;
}

/** One link of one machine. */
export interface Address {
  /** The hub that holds it. */
  hub: string;
  machine: string;
  epoch: number;
}

/** Carries everything between sockets. A published message can be lost, so nothing may depend on one alone. */
export interface Bus {
  readonly isConnected: boolean;
  publish<T extends keyof Topics>(topic: T, id: string, message: Topics[T]): void;
  /** Gives a function that ends the subscription, to be called once. */
  subscribe<T extends keyof Topics>(topic: T, id: string, listener: (message: Topics[T]) => void): () => void;
  /** Fails with `offline` if the call reached nothing, and with `lost` if it may have. */
  request(address: Address, call: RelayedCall): Promise<unknown>;
  serve(address: Address, handler: (call: RelayedCall) => Promise<unknown>): () => void;
  /** Sends a stream's frame to the one listener of a subject. Frames keep their order, and any can be lost. */
  sendFrame(subject: string, frame: StreamFrame): void;
  onFrames(subject: string, listener: (frame: StreamFrame) => void): () => void;
  close(): Promise<void>;
}

/** The subject of the frames for one link. */
export const toMachine = ({ machine, epoch }: Address) => `down.${machine}.${epoch}`;

/** The subject of the frames for one stream's client. It names the machine, which can so reach only its own streams. */
export const toClient = (machine: string, stream: string) => `up.${machine}.${stream}`;

export function noLink(): FarhandError {
  return new FarhandError("offline", "The machine has no link.");
}

export class BusDown extends FarhandError {
  constructor() {
    super("offline", "The machine is linked to another hub, and this one can't reach NATS right now.");
  }
}

export function inProcessBus(): Bus {
  const emitter = new EventEmitter().setMaxListeners(0);
  const handlers = new Map<string, (call: RelayedCall) => Promise<unknown>>();
  const keyOf = ({ machine, epoch }: Address) => `${machine}.${epoch}`;
  return {
    isConnected: true,
    close: async () => undefined,
    publish: (topic, id, message) => emitter.emit(`${topic}.${id}`, message),
    subscribe(topic, id, listener) {
      emitter.on(`${topic}.${id}`, listener);
      return () => emitter.off(`${topic}.${id}`, listener);
    },
    sendFrame: (subject, frame) => emitter.emit(subject, frame),
    onFrames(subject, listener) {
      emitter.on(subject, listener);
      return () => emitter.off(subject, listener);
    },
    async request(address, call) {
      const handler = handlers.get(keyOf(address));
      if (!handler) throw noLink();
      return handler(call);
    },
    serve(address, handler) {
      handlers.set(keyOf(address), handler);
      return () => handlers.delete(keyOf(address));
    },
  };
}
