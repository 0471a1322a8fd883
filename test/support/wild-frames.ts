import fc from "fast-check";
import * as z from "zod";
import { anOffer } from "./streams.ts";

/** Any of these may reach a real shell or name a directory, so none is random, and none does anything. */
const TEXTS = [
  ...["", " ", "a", "b", "exec", "true", "!true", "!", "/undo", "/redo", "/compact", "/review", "/nothing"],
  ...["\0", "!\0", "@\0", "@a", "\ud800", "!'", "\u001b[2J", "~", "__proto__", "constructor", "local/\0"],
  ...["x".repeat(300), "é".repeat(70_000), `!${"$(".repeat(3_000)}`, "@a ".repeat(500), "{a,".repeat(300)],
];
const NUMBERS = [0, -1, 1, 2, 24, 80, 0.5, 1e-300, 2 ** 31, 2 ** 32, 2 ** 53 - 1, 1e308];

const anyText = fc.constantFrom(...TEXTS);
const anyValue = fc.anything({
  key: anyText,
  values: [anyText, fc.constantFrom(...NUMBERS, true, null)],
  maxDepth: 2,
});

/** Values that mostly fit a JSON Schema, at its edges. `known` gives real ones for some fields, so that a call gets far. */
function fitting(schema, known) {
  if (schema.properties?.window) return fc.constant(null).map(anOffer);
  if (schema.anyOf) return fc.oneof(...schema.anyOf.map((option) => fitting(option, known)));
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.type === "boolean") return fc.boolean();
  if (schema.type === "array") return fc.array(fitting(schema.items, known), { maxLength: 2 });
  if (!schema.properties) {
    const fits = z.fromJSONSchema(schema);
    const values = [...TEXTS, ...NUMBERS, null].filter((value) => fits.safeParse(value).success);
    return values.length > 0 ? fc.constantFrom(...values) : anyValue;
  }
  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const usual = known[name] ? fc.constantFrom(...known[name]) : fitting(field, known);
    return [name, fc.oneof({ arbitrary: usual, weight: 20 }, { arbitrary: anyValue, weight: 1 })];
  });
  return fc.record(Object.fromEntries(fields), { requiredKeys: schema.required ?? [] });
}

/** Well-formed calls to the methods of a table, with wild values. */
export function wildCalls(methods, known) {
  return fc.oneof(
    ...Object.entries(methods).map(([method, { params }]) =>
      fc.record({
        method: fc.constant(method),
        params: fitting(z.toJSONSchema(params, { io: "input" }), known),
      }),
    ),
  );
}

const anyFrame = fc
  .record(
    {
      type: fc.constantFrom("hello", "call", "result", "failure", "notice", "ping", "pong", "bye", "part"),
      id: fc.constantFrom(...NUMBERS),
      method: fc.oneof(anyText, fc.constantFrom("session.send", "mirror.read", "link.open")),
      name: fc.constantFrom("session.events", "session.deleted"),
      last: fc.boolean(),
      ...Object.fromEntries(["params", "value", "error", "caller", "text"].map((name) => [name, anyValue])),
    },
    { requiredKeys: ["type"] },
  )
  .map((frame) => JSON.stringify(frame));

/** What a socket might be sent that is no proper frame: text, or bytes. */
export const malformedFrames = fc.oneof(
  { arbitrary: anyFrame, weight: 4 },
  fc.tuple(anyFrame, fc.nat(200)).map(([json, length]) => json.slice(0, length)),
  anyValue.map((value) => JSON.stringify(value)),
  fc.uint8Array(),
  fc.uint8Array({ minLength: 18, maxLength: 40, max: 7 }).map((header) => header.fill(0, 10, 16)),
  fc.constantFrom("[".repeat(200_000), '{"a":'.repeat(40_000), "x".repeat(300_000)),
);
