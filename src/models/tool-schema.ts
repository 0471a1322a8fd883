import { isObject } from "../base/json.ts";
import type { Endpoint } from "./model.ts";

type Schema = Record<string, unknown>;

/** Keywords that every provider takes. */
const PORTABLE = ["description", "default", "minimum", "maximum"];
/** Gemini refuses some of these. Local servers compile a schema to a grammar, which patterns and long bounds break. */
const CONSTRAINTS = [
  "pattern",
  "format",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "exclusiveMinimum",
  "exclusiveMaximum",
];
const ANYTHING = ["string", "number", "boolean", "object"];
const TYPES = [...ANYTHING, "integer", "array", "null"];
/** References are written out in place, which can multiply a schema's size. Past these, a value is left undescribed. */
const MAX_VISITS = 1_000;
const MAX_TRAIL = 30;
const MAX_CHOICES = 100;
const MAX_CACHED = 500;

/** Fitting a whole toolbox would delay each call's first token by milliseconds. */
const cache = new Map<string, Schema>();

/**
 * A tool's input schema, in the part of JSON Schema that the provider takes. One schema that it dislikes would fail
 * every request. What is left out is still enforced when the tool is called.
 */
export function fitSchema(root: Schema, { type }: Pick<Endpoint, "type">): Schema {
  const full = type === "anthropic" || type === "openai";
  const key = JSON.stringify([full, root]);
  if (cache.size > MAX_CACHED) cache.clear();
  const fitted = cache.get(key) ?? fitWhole(root, full);
  cache.set(key, fitted);
  return fitted;
}

/** `full`: the provider takes constraints too. */
function fitWhole(root: Schema, full: boolean): Schema {
  const kept = full ? [...PORTABLE, ...CONSTRAINTS] : PORTABLE;
  const source = { root, visits: 0 };

  /** `trail` holds the schemas that this one is inside of. `optional`: the model can leave the value out. */
  function fit(given: unknown, trail: unknown[], optional = false): Schema {
    const choices = choicesIn(given, source, trail)
      // Gemini wants a type for everything.
      .flatMap((choice) =>
        full || choice.type ? [choice] : ANYTHING.map((type): Schema => ({ ...choice, type })),
      )
      .filter((choice) => full || !optional || choice.type !== "null")
      .map((choice) => fitOne(choice, [...trail, given, choice.origin]));
    // A plain type covers its own special cases, as a string does the empty string.
    const plain = ({ enum: values, properties, items }: Schema) => !values && !properties && !items;
    const distinct = choices.filter((choice) => {
      const wider = full ? undefined : choices.find((other) => other.type === choice.type && plain(other));
      return !wider || wider === choice;
    });
    // Gemini takes nothing beside `anyOf`, so each choice carries the description.
    return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? { type: "null" });
  }

  function fitOne(choice: Schema, trail: unknown[]): Schema {
    const { type, properties, required, items, prefixItems, additionalProperties } = choice;
    const said = Object.entries(choice).filter(([key, value]) => kept.includes(key) && !isNoise(value));
    const fitted: Schema = { ...(type ? { type } : {}), ...Object.fromEntries(said) };
    if (type === "array") {
      const each = prefixItems ?? items;
      return { ...fitted, items: fit(Array.isArray(each) ? { anyOf: each } : each, trail) };
    }
    if (type !== "object") return withValues(fitted, choice.enum, full);
    const fields = Object.entries(isObject(properties) ? properties : {});
    const needed = fields.map(([name]) => name).filter((name) => listOf(required).includes(name));
    const described = fields.map(([name, field]) => [name, fit(field, trail, !needed.includes(name))]);
    return {
      ...fitted,
      ...(properties ? { properties: Object.fromEntries(described) } : {}),
      ...(needed.length > 0 && { required: needed }),
      ...(isObject(additionalProperties) && { additionalProperties: fit(additionalProperties, trail) }),
    };
  }

  // No provider takes a choice at the top, so there the choices become one object.
  const tops = choicesIn(root, source, []);
  const fields = tops.flatMap(({ properties }) => Object.entries(isObject(properties) ? properties : {}));
  const anyOf = (wanted: string) => fields.flatMap(([name, field]) => (name === wanted ? [field] : []));
  const top = {
    ...tops[0],
    type: "object",
    properties: Object.fromEntries(fields.map(([name]) => [name, { anyOf: anyOf(name) }])),
    required: listOf(tops[0]?.required).filter((name) =>
      tops.every(({ required }) => listOf(required).includes(name)),
    ),
  };
  return fitOne(top, [root]);
}

/** The alternatives that a schema allows, each with one type at most, and with no reference or combinator at its top. */
function choicesIn(given: unknown, source: { root: Schema; visits: number }, trail: unknown[]): Schema[] {
  if (!isObject(given)) return [{}];
  const { $ref, allOf, anyOf, oneOf, ...own } = given;
  if (trail.includes(given) || trail.length > MAX_TRAIL || ++source.visits > MAX_VISITS)
    return [{ type: typeOf(own) }];
  const inner = (part: unknown) => choicesIn(part, source, [...trail, given]);
  const parts = [...(typeof $ref === "string" ? [follow($ref, source.root)] : []), ...listOf(allOf)].map(
    inner,
  );
  const alternatives = [...listOf(anyOf), ...listOf(oneOf)].flatMap(inner);
  const values = "const" in own ? { enum: [own.const] } : {};
  return [...parts, alternatives, [{ origin: given, ...own, ...values }]]
    .filter((choices) => choices.length > 0)
    .reduce((left, right) => left.flatMap((a) => right.map((b) => merge(a, b))).slice(0, MAX_CHOICES))
    .flatMap((choice) =>
      [choice.type].flat().map((type) => ({ ...choice, type: typeOf({ ...choice, type }) })),
    );
}

function merge(a: Schema, b: Schema): Schema {
  const properties = (a.properties || b.properties) && Object.assign({}, a.properties, b.properties);
  const required = [...listOf(a.required), ...listOf(b.required)];
  return { ...a, ...b, type: a.type ?? b.type, origin: a.origin, properties, required };
}

/** A schema may leave its type to be guessed from its other keywords. */
function typeOf({ type, properties, items, enum: values }: Schema): string | undefined {
  if (typeof type === "string" && TYPES.includes(type)) return type;
  if (properties) return "object";
  if (items) return "array";
  const given = listOf(values).filter((value) => value !== null);
  return given.length > 0 ? TYPES.find((name) => given.every((value) => typeof value === name)) : undefined;
}

/** Gemini takes only words in an `enum`, and no empty one. Other values are named in the description. */
function withValues(fitted: Schema, given: unknown, full: boolean): Schema {
  const values = listOf(given).filter((value) => value !== null);
  if (values.length === 0 || fitted.type === "null") return fitted;
  const words =
    fitted.type === "string" && values.every((value) => typeof value === "string" && value !== "");
  if (full || words) return { ...fitted, enum: values };
  return { ...fitted, description: `${fitted.description ?? ""} One of ${JSON.stringify(values)}.`.trim() };
}

function follow(reference: string, root: Schema): unknown {
  const [start, ...steps] = reference.split("/");
  if (start !== "#") return undefined;
  return steps.reduce<unknown>(
    (node, step) => Reflect.get(Object(node), step.replaceAll("~1", "/").replaceAll("~0", "~")),
    root,
  );
}

/** zod bounds every integer by the largest that is safe, which tells a model nothing. */
function isNoise(value: unknown): boolean {
  return value === null || (typeof value === "number" && Math.abs(value) >= Number.MAX_SAFE_INTEGER);
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
