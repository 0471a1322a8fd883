import { expect, test } from "vitest";
import * as z from "zod";
import { fitSchema } from "./tool-schema.ts";

const LOCAL = { type: "openai-compatible" };

const SCHEMA = z.toJSONSchema(
  z.object({
    command: z.string().regex(/\S/).or(z.literal("")).nullish().describe("What to run."),
    level: z.enum(["", "low"]),
    lines: z.int().min(1).nullable(),
  }),
  { io: "input" },
);

test("what a local server can't take is left out, and no valid value with it", () => {
  expect(fitSchema(SCHEMA, LOCAL)).toEqual({
    type: "object",
    properties: {
      command: { type: "string", description: "What to run." },
      level: { type: "string", description: 'One of ["","low"].' },
      lines: { anyOf: [{ type: "integer", minimum: 1 }, { type: "null" }] },
    },
    required: ["level", "lines"],
  });
});

test("a provider that takes constraints is given them", () => {
  const { command, level } = fitSchema(SCHEMA, { type: "anthropic" }).properties;
  expect([command.anyOf[0].pattern, level.enum]).toEqual(["\\S", ["", "low"]]);
});

test.for(["properties", "anyOf", "allOf"])(
  "references that double through %s at each level stay small",
  (keyword) => {
    const levels = Array.from({ length: 60 }, (_, level) => {
      const next = { $ref: `#/$defs/${level + 1}` };
      return { [keyword]: keyword === "properties" ? { a: next, b: next } : [next, next] };
    });
    const fitted = fitSchema({ properties: { top: { $ref: "#/$defs/0" } }, $defs: { ...levels } }, LOCAL);
    expect(JSON.stringify(fitted).length).toBeLessThan(100_000);
  },
);

test("a choice of objects at the top becomes one object that allows each of them", () => {
  const choice = z.discriminatedUnion("action", [
    z.object({ action: z.literal("add"), note: z.string() }),
    z.object({ action: z.literal("list") }),
  ]);
  expect(fitSchema(z.toJSONSchema(choice), LOCAL)).toEqual({
    type: "object",
    properties: {
      action: { anyOf: ["add", "list"].map((word) => ({ type: "string", enum: [word] })) },
      note: { type: "string" },
    },
    required: ["action"],
  });
});
