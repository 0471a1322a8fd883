import * as z from "zod";
import { Failure, FarhandError, parse } from "../base/errors.ts";
import { shapeOf } from "../base/json.ts";
import { LIMITS } from "./limits.ts";
import { CallerIdentity } from "./records.ts";

/** The protocol's version, which is raised only for a change that an older peer cannot ignore. */
export const PROTOCOL = {
  current: 2,
  oldest: 1,
  /** For a machine's link. Before 2 there were no leases, so work went on after its access had ended. */
  oldestLink: 2,
  /** The first release that speaks `oldestLink`. */
  oldestLinkRelease: "0.2.0",
} as const;

const Hello = z.object({
  type: z.literal("hello"),
  protocol: z.number(),
  /** The oldest protocol that the sender still speaks. Absent: only `protocol`. */
  oldest: z.number().optional(),
  capabilities: z.array(z.string()),
});
export type Hello = z.infer<typeof Hello>;

/** Nothing here reads a peer's capabilities. Release 0.1.0 requires the field, and streams only to a peer that names `deltas`. */
export const HELLO: Hello = {
  type: "hello",
  protocol: PROTOCOL.current,
  oldest: PROTOCOL.oldest,
  capabilities: ["deltas"],
};

const Call = z.object({
  type: z.literal("call"),
  id: z.number(),
  method: z.string(),
  params: z.unknown(),
  /** Added by the hub when it forwards. Absent: the call is the sender's own. */
  caller: CallerIdentity.optional(),
});
export type Call = z.infer<typeof Call>;

const Frame = z.discriminatedUnion("type", [
  Hello,
  Call,
  z.object({ type: z.literal("result"), id: z.number(), value: z.unknown() }),
  z.object({ type: z.literal("failure"), id: z.number(), error: Failure }),
  z.object({ type: z.literal("notice"), name: z.string(), params: z.unknown() }),
  z.object({ type: z.literal("ping") }),
  z.object({ type: z.literal("pong") }),
  /** Why the sender is about to close the socket. */
  z.object({ type: z.literal("bye"), error: Failure }),
  /** A slice of the JSON of a frame that is too large to send whole. */
  z.object({ type: z.literal("part"), text: z.string(), last: z.boolean() }),
]);
export type Frame = z.infer<typeof Frame>;

const KNOWN_TYPES = new Set<string>(Frame.options.map((option) => option.shape.type.value));
const AnyFrame = z.looseObject({ type: z.string() });

/** A UTF-16 unit of JSON takes at most three bytes, also when it is quoted again inside a part. */
const PART_LENGTH = Math.floor((LIMITS.frameBytes - 1024) / 3);

function tooLarge(how = `is over ${LIMITS.valueLength / 2 ** 20} MiB`): FarhandError {
  return new FarhandError("too_large", `A value on the link ${how}.`);
}

export function encode(frame: Frame): string[] {
  const json = JSON.stringify(frame);
  if (json.length <= PART_LENGTH) return [json];
  if (json.length > LIMITS.valueLength) throw tooLarge();
  const parts: string[] = [];
  for (let start = 0; start < json.length; start += PART_LENGTH) {
    const end = start + PART_LENGTH;
    parts.push(JSON.stringify({ type: "part", text: json.slice(start, end), last: end >= json.length }));
  }
  return parts;
}

export class FrameDecoder {
  private joined = "";
  private parts = 0;

  /** Gives nothing for a part that is not the last, or for a type that only a newer peer knows. */
  decode(json: string): Frame | undefined {
    const frame = parseFrame(json);
    if (frame?.type !== "part") return frame;
    this.joined += frame.text;
    if (this.joined.length > LIMITS.valueLength) throw tooLarge();
    if (++this.parts > LIMITS.partsPerValue) throw tooLarge(`has over ${LIMITS.partsPerValue} parts`);
    if (!frame.last) return undefined;
    const whole = this.joined;
    this.joined = "";
    this.parts = 0;
    return parseFrame(whole);
  }
}

function parseFrame(json: string): Frame | undefined {
  const { depth, values } = shapeOf(json);
  if (depth > LIMITS.frameDepth) throw tooLarge(`is nested over ${LIMITS.frameDepth} deep`);
  if (values > LIMITS.frameValues) throw tooLarge(`holds over ${LIMITS.frameValues} values`);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (cause) {
    throw new FarhandError("invalid", "A frame is not JSON.", { cause });
  }
  const { type } = parse(AnyFrame, value, "A frame");
  if (values > LIMITS.callValues && type !== "result" && type !== "notice")
    throw tooLarge(`holds over ${LIMITS.callValues} values, which only an answer or a notice may`);
  return KNOWN_TYPES.has(type) ? parse(Frame, value, `A ${type} frame`) : undefined;
}

export function checkProtocol({ protocol, oldest = protocol }: Hello): void {
  if (protocol >= PROTOCOL.oldest && oldest <= PROTOCOL.current) return;
  throw new FarhandError(
    "unsupported",
    `One side speaks protocol ${protocol} and the other ${PROTOCOL.current}. Upgrade the older Farhand.`,
  );
}

/** Turns away a link whose other end is too old. The message is for the machine's log. */
export function checkLinkProtocol({ protocol }: Hello, other: "hub" | "machine"): void {
  if (protocol >= PROTOCOL.oldestLink) return;
  throw new FarhandError(
    "unsupported",
    `The ${other}'s Farhand is too old for this link: it speaks protocol ${protocol}, and ${PROTOCOL.oldestLink} is needed. ` +
      `Upgrade Farhand on the ${other}, and then restart the daemon.`,
  );
}
