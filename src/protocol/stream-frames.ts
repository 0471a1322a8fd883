import * as z from "zod";
import { Failure, FarhandError, parse, toFailure } from "../base/errors.ts";
import { LIMITS } from "./limits.ts";

/** How a call asks for a stream. The call is authorised, and what then flows on the stream is not checked again piece by piece. */
export const StreamOffer = z.object(
  {
    /** Chosen by the client, afresh for each attempt. */
    id: z.string().regex(/^[0-9a-f]{16}$/),
    /** How many bytes of a lane may be on their way, sent and not yet taken. */
    window: z.int().min(1).max(LIMITS.streamWindowBytes),
    /** By lane, how many bytes the client has from earlier attempts. Absent: none. */
    from: z.array(z.int().nonnegative()).max(8).optional(),
  },
  "this method carries its bytes on a stream. If Farhand made the call, upgrade it on the computer that you call from",
);
export type StreamOffer = z.infer<typeof StreamOffer>;

const KINDS = [
  /** Bytes of a lane, from `offset` on. With none, it says how far the sender has got, so that a loss shows. */
  "data",
  /** The lane has no bytes past `offset`. */
  "end",
  /** The reader has dealt with a lane's bytes up to `offset`. */
  "taken",
  /** The reader has dealt with a lane's end too. */
  "finished",
  /** Asks the other end to say again where each lane stands. */
  "ping",
  /** The stream is over. The bytes are a failure as JSON, or there are none. */
  "close",
  /** Of one socket and no stream: this many bytes of `data` and `end` frames have arrived on it. */
  "arrived",
] as const;

/** One binary WebSocket message. A stream has numbered lanes, and each carries bytes one way. */
export interface StreamFrame {
  kind: (typeof KINDS)[number];
  stream: string;
  lane: number;
  offset: number;
  bytes: Uint8Array;
  /** The message that it came in. If it is passed on whole, that is given a new header, which saves a copy. */
  message?: Uint8Array;
}

/** The kind and the lane take a byte each, and the stream's id and the offset eight each. */
export const HEADER_BYTES = 18;
export const MAX_PIECE_BYTES = LIMITS.frameBytes - HEADER_BYTES;
export const NO_BYTES = new Uint8Array();

export function encodeStreamFrame({
  kind,
  stream,
  lane,
  offset,
  bytes,
  message: came,
}: StreamFrame): Uint8Array<ArrayBuffer> {
  const length = HEADER_BYTES + bytes.length;
  const message = came?.length === length ? came : new Uint8Array(length);
  const header = new DataView(message.buffer, message.byteOffset);
  header.setUint8(0, KINDS.indexOf(kind));
  header.setUint8(1, lane);
  header.setBigUint64(2, BigInt(`0x${stream}`));
  header.setBigUint64(10, BigInt(offset));
  if (message !== came) message.set(bytes, HEADER_BYTES);
  return message as Uint8Array<ArrayBuffer>;
}

/** Gives nothing for a kind that only a newer peer knows. */
export function decodeStreamFrame(message: Uint8Array): StreamFrame | undefined {
  if (message.length < HEADER_BYTES)
    throw new FarhandError("invalid", "A binary frame is shorter than its header.");
  const header = new DataView(message.buffer, message.byteOffset, HEADER_BYTES);
  const kind = KINDS[header.getUint8(0)];
  const offset = Number(header.getBigUint64(10));
  if (!Number.isSafeInteger(offset + message.length))
    throw new FarhandError("invalid", "A binary frame's offset is too large.");
  const stream = header.getBigUint64(2).toString(16).padStart(16, "0");
  return (
    kind && { kind, stream, lane: header.getUint8(1), offset, bytes: message.subarray(HEADER_BYTES), message }
  );
}

export function closeFrame(stream: string, error?: unknown): StreamFrame {
  const bytes = error === undefined ? NO_BYTES : new TextEncoder().encode(JSON.stringify(toFailure(error)));
  return { kind: "close", stream, lane: 0, offset: 0, bytes };
}

/** Every stream ends with one, and a new error costs a stack trace. */
export const PLAIN_CLOSE = new FarhandError("lost", "The stream was closed.");

/** Why the sender of a `close` frame closed its stream. */
export function reasonIn({ bytes }: StreamFrame): FarhandError {
  if (bytes.length === 0) return PLAIN_CLOSE;
  try {
    return FarhandError.from(
      parse(Failure, JSON.parse(new TextDecoder().decode(bytes)), "A stream's failure"),
    );
  } catch {
    return PLAIN_CLOSE;
  }
}
