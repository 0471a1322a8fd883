import fc from "fast-check";
import { expect, test } from "vitest";
import { mintSessionId } from "../base/ids.ts";
import { advance, EMPTY_TRANSCRIPT, fold, openCards } from "./transcript.ts";

const session = mintSessionId("00000000-0000-0000-0000-000000000000");
const author = { id: "u", name: "ops" };
const usage = { input: 3, output: 2 };
const SEEDED = { seed: 20_261, numRuns: 300 };

const pieces = fc.array(fc.string({ unit: "grapheme", minLength: 1, maxLength: 3 }), { maxLength: 4 });
const deltas = (item, kind, texts) => texts.map((text) => ({ type: "delta", item, kind, text }));

/** Each gives the events of one thing that can happen in a turn. */
const happenings = {
  text: (id, texts) => [...deltas(id, "text", texts), { type: "text", item: id, text: texts.join("") }],
  thinking: (id, texts) => [
    ...deltas(id, "thinking", texts),
    { type: "thinking", item: id, text: texts.join("") },
  ],
  retried: (id, texts) => [
    ...deltas(id, "text", texts),
    { type: "reset", item: id },
    { type: "retry", attempt: 1, delay_ms: 5, message: "busy" },
  ],
  twoCalls: (id, texts) => [
    { type: "tool_start", id: `${id}a`, tool: "execute_command", input: {} },
    { type: "tool_start", id: `${id}b`, tool: "execute_command", input: {} },
    { type: "step", usage },
    { type: "card", id, kind: "approval", call: `${id}b`, tool: "execute_command", reason: "", timeout: 9 },
    ...texts.flatMap((text) => [
      ...deltas(`${id}a`, "output", [text]),
      ...deltas(`${id}b`, "output", [text]),
    ]),
    { type: "card_end", id, outcome: "allowed", by: author },
    { type: "tool_end", id: `${id}b`, status: "ok", output: "b" },
    { type: "tool_end", id: `${id}a`, status: "error", output: "a" },
  ],
  joined: (id, texts) => [
    { type: "message", id, text: "more", author },
    ...happenings.text(`${id}t`, texts),
    { type: "joined", id },
  ],
  withdrawn: (id) => [
    { type: "message", id, text: "never mind", author },
    { type: "withdrawn", id, reason: { kind: "denied", message: "no" } },
  ],
  fromTheFuture: () => [{ type: "hologram", colour: "teal" }],
};

const turns = fc.array(
  fc.array(fc.tuple(fc.constantFrom(...Object.values(happenings)), pieces), { maxLength: 5 }),
  {
    minLength: 1,
    maxLength: 3,
  },
);

/** A log as a daemon writes it, which may end anywhere. */
const logs = fc.tuple(turns, fc.nat(12)).map(([all, unwritten]) => {
  const events = all.flatMap((turn, t) => [
    { type: "message", id: `m${t}`, text: "go", author },
    { type: "turn", id: `m${t}`, mode: "edit" },
    ...turn.flatMap(([happen, texts], h) => happen(`i${t}.${h}`, texts)),
    { type: "done", turn: `m${t}`, status: "ok", usage },
  ]);
  const first = { type: "session", kind: "direct", directory: "/", mode: "edit", author };
  return numbered([first, ...events.slice(0, Math.max(0, events.length - unwritten))]);
});

function numbered(events) {
  return events.map((event, index) => ({ ...event, seq: index + 1, at: -index }));
}

function spanOf(events, after, through) {
  return { session, after, through, events: events.filter(({ seq }) => seq > after && seq <= through) };
}

/** The log as it is stored once it has grown to `head`: a finished item's deltas are gone. */
function storedAt(log, head) {
  const written = log.slice(0, head);
  const finished = written.filter(({ type }) => ["text", "thinking", "reset", "tool_end"].includes(type));
  return written.filter(
    ({ type, item }) => type !== "delta" || !finished.some((end) => (end.item ?? end.id) === item),
  );
}

const whole = (log) => advance(EMPTY_TRANSCRIPT, spanOf(log, 0, log.length));

test("any way of splitting, repeating, losing and resuming a log folds to the same transcript", () => {
  const move = fc.record({
    kind: fc.constantFrom("live", "lost", "repeat", "resume"),
    a: fc.nat(),
    b: fc.nat(),
  });
  fc.assert(
    fc.property(logs, fc.array(move, { maxLength: 40 }), (log, moves) => {
      let window = EMPTY_TRANSCRIPT;
      let head = 0;
      const resume = (through) => advance(window, spanOf(storedAt(log, head), window.seq, through));
      for (const { kind, a, b } of moves) {
        const before = head;
        if (kind === "live" || kind === "lost") head = Math.min(log.length, head + 1 + (a % 4));
        const [from, to] = [a % (head + 1), b % (head + 1)].sort((x, y) => x - y);
        if (kind === "live") window = advance(window, spanOf(log, before, head)) ?? resume(head);
        if (kind === "repeat") window = advance(window, spanOf(log, from, to)) ?? window;
        if (kind === "resume") window = resume(Math.max(window.seq, to));
        if (window.seq === head) expect(window).toEqual(whole(log.slice(0, head)));
      }
      head = log.length;
      expect(resume(head)).toEqual(whole(log));
    }),
    SEEDED,
  );
});

test("a copy with no deltas differs only in its unfinished items", () => {
  fc.assert(
    fc.property(logs, (log) => {
      const mirrored = spanOf(
        log.filter(({ type }) => type !== "delta"),
        0,
        log.length,
      );
      expect(advance(EMPTY_TRANSCRIPT, mirrored)).toEqual({ ...whole(log), drafts: [] });
    }),
    SEEDED,
  );
});

test("folding never changes an earlier transcript", () => {
  fc.assert(
    fc.property(logs, fc.nat(), (log, cut) => {
      const earlier = whole(log.slice(0, cut % log.length));
      const copy = structuredClone(earlier);
      advance(earlier, spanOf(log, 0, log.length));
      expect(earlier).toEqual(copy);
    }),
    SEEDED,
  );
});

test("a span that does not follow on is refused", () => {
  expect(advance(EMPTY_TRANSCRIPT, spanOf(numbered(happenings.text("a", ["x", "y"])), 1, 3))).toBeUndefined();
});

test("a turn under way shows its queue, its open card and each call's output", () => {
  const log = numbered([
    { type: "message", id: "m1", text: "go", author },
    { type: "turn", id: "m1", mode: "edit" },
    { type: "message", id: "m2", text: "later", author },
    ...happenings.retried("r", ["void"]),
    ...happenings.twoCalls("c", ["1", "2"]).slice(0, -3),
  ]);
  const transcript = fold(EMPTY_TRANSCRIPT, log);
  expect(transcript).toMatchObject({
    turn: { id: "m1" },
    queue: [{ text: "later" }],
    items: [
      { text: "go" },
      { type: "retry" },
      { status: "running" },
      { status: "running" },
      { type: "card" },
    ],
    drafts: [
      { item: "ca", text: "12" },
      { item: "cb", text: "12" },
    ],
    usage,
  });
  expect(openCards(transcript)).toMatchObject([{ call: "cb" }]);
});
