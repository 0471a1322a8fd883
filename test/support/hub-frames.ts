import fc from "fast-check";
import { LOCAL_PERSON, mintSessionId } from "../../src/base/ids.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { MACHINE_METHODS } from "../../src/protocol/machine-methods.ts";
import { HUB_METHODS, LINK_METHODS, NOTICES } from "../../src/protocol/methods.ts";

const METHODS = { ...HUB_METHODS, ...MACHINE_METHODS, ...LINK_METHODS };

const junk = fc.jsonValue({ maxDepth: 2, stringUnit: "binary" });
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom(
    "",
    "\0",
    "a\0b",
    "\ud800",
    "%_!",
    "__proto__",
    "constructor",
    "a b.*.>",
    "é".repeat(9_000),
  ),
);
const number = fc.oneof(
  { weight: 6, arbitrary: fc.nat(4) },
  fc.constantFrom(-1, 0.5, 2 ** 31, 2 ** 53 - 1, 1e308),
);
const mostly = (arbitrary) => fc.oneof({ weight: 24, arbitrary }, junk);
const shaped = (fields) =>
  fc.record(Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, mostly(value)])));
const few = (arbitrary) => fc.array(arbitrary, { maxLength: 3 });

/** Frames that are mostly right, and name real things, so that they get past the parser and reach the database. */
export function framesFor(machine, user, { seed, count }) {
  const session = fc.nat(30).map((digits) => mintSessionId(machine, String(digits)));
  const author = fc.record({ id: fc.constantFrom(user, LOCAL_PERSON, "\0"), name: text });
  const start = fc.record({
    type: fc.constant("session"),
    seq: fc.constant(1),
    at: number,
    kind: fc.constantFrom("direct", "agent"),
    directory: text,
    mode: fc.constant("auto"),
    author,
  });
  const type = fc.constantFrom("title", "text", "message", "turn", "done", "delta", "novel");
  const event = shaped({
    type,
    seq: fc.integer({ min: 1, max: 4 }),
    at: number,
    title: text,
    text,
    item: text,
    id: text,
  });
  const events = fc.tuple(start, few(event)).map(([first, rest]) => [first, ...rest]);
  const span = { session, after: fc.oneof(fc.constant(0), number), through: number, events };
  const audience = fc.record({ approvers: fc.boolean(), sharer: text });
  const known = {
    ...span,
    machine: fc.constant(machine),
    seq: number,
    access: fc.constantFrom("watch", "drive", null),
    kind: fc.constant("direct"),
    labels: fc.dictionary(text, text, { maxKeys: 2 }),
    digests: few(fc.constant("0".repeat(64))),
  };
  const paramsOf = (name, { shape }) =>
    shaped({
      ...Object.fromEntries(Object.keys(shape).map((field) => [field, known[field] ?? text])),
      ...(name === "audit.extend" && { after: shaped({ entries: number, hash: text }) }),
    });
  const frame = (type, fields) => fc.record({ type: fc.constant(type), ...fields }).map(JSON.stringify);
  const callsTo = (table) =>
    fc.oneof(
      ...Object.entries(table)
        // It would end the credential that the rest are sent with.
        .filter(([name]) => name !== "machines.remove")
        .map(([name, { params }]) =>
          frame("call", { id: fc.nat(), method: fc.constant(name), params: paramsOf(name, params) }),
        ),
    );
  const noticeOf = (name) =>
    frame("notice", { name: fc.constant(name), params: paramsOf(name, NOTICES[name]) });
  const nested = `${"[".repeat(20_000)}${"]".repeat(20_000)}`;
  const malformed = fc.oneof(
    text,
    junk.map(JSON.stringify),
    fc.uint8Array(),
    callsTo(METHODS).map((whole) => whole.slice(0, whole.length / 2)),
    frame("call", { id: junk, method: text, params: junk, caller: junk }),
    frame("part", { text, last: fc.boolean() }),
    frame("hello", { protocol: number, capabilities: junk }),
    frame("result", { id: number, value: junk }),
    frame("bye", { error: junk }),
    fc
      .oneof(callsTo(METHODS), noticeOf("session.events"))
      .map((whole) => whole.replace(/"(at|machine)":/, `"deep":${nested},$&`)),
    fc.constant("x".repeat(LIMITS.frameBytes + 1)),
  );
  const answer = fc.oneof(
    junk,
    fc.constant([]),
    shaped({ ...span, more: fc.boolean() }),
    few(shaped({ session, seq: number, deleted: fc.boolean(), audience })),
    few(shaped({ session, card: text, kind: text, person: fc.constant(user), approvers: fc.boolean() })),
  );
  const sent = (from, weight, arbitrary) => ({
    weight,
    arbitrary: fc.record({ from: fc.constant(from), frame: arbitrary }),
  });
  return {
    answers: fc.sample(answer, { seed, numRuns: 1_000 }),
    frames: fc.sample(
      fc.oneof(
        sent("window", 6, callsTo(HUB_METHODS)),
        sent("window", 6, callsTo(MACHINE_METHODS)),
        sent("window", 2, malformed),
        sent("machine", 6, noticeOf("session.events")),
        sent("machine", 2, fc.oneof(...Object.keys(NOTICES).map(noticeOf), callsTo(LINK_METHODS))),
        sent("machine", 1, malformed),
      ),
      { seed, numRuns: count },
    ),
  };
}
