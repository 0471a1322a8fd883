import { writeFileSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from "yaml";
import * as z from "zod";
import { FarhandError } from "../base/errors.ts";
import { nearestWord } from "../base/spelling.ts";
import { makeParentFolder, readText } from "../platform/files.ts";

/** Every scalar stays text until a schema says what it is, so `~` is a home and `off` is a word. */
const YAML_OPTIONS = { schema: "failsafe", prettyErrors: false, merge: true } as const;

/** Text that comes along with a paste from a web page, and gives a syntax error that doesn't name it. */
const PASTED_IN = [
  ["```", "remove the ``` lines, which are Markdown and not YAML"],
  ["\u00a0", "this line has a no-break space. Type an ordinary one in its place."],
] as const;

/** Characters that an editor may hide or show as a line's end, although to YAML a comment goes on past them. */
const INVISIBLE = /(?![\t\n])[\p{Cc}\u2028\u2029]/u;

export const yesOrNo = shownAs(
  { enum: [true, false, "yes", "no", "on", "off"] },
  z.stringbool({ error: "expected true or false" }),
);

export const wholeNumber = shownAs(
  { type: "integer", minimum: 1 },
  z.string().regex(/^[1-9]\d{0,8}$/, "expected a whole number above 0, with no unit"),
).transform(Number);

/** Any single value, which an editor may take for a number or a boolean. */
export const scalar = shownAs({ type: ["string", "number", "boolean"] }, z.string());

export function oneOf<const Words extends readonly [string, ...string[]]>(words: Words) {
  return shownAs({ enum: [...words] }, z.string().toLowerCase()).pipe(
    z.enum(words, `expected one of ${words.join(", ")}`),
  );
}

/** A list, or a single entry without the brackets. */
export function listOf<T>(entry: z.ZodType<T>) {
  return z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(entry)).default([]);
}

/** Gives a schema another shape for editors, which read `600` as a number and `true` as a boolean, not as text. */
export function shownAs<Schema extends z.ZodType>(shape: object, schema: Schema): Schema {
  return schema.meta({ shape });
}

/** A file's JSON Schema, for editors. It has the usual spellings, and Farhand accepts a few more. */
export function jsonSchemaOf(schema: z.ZodType): object {
  const json = JSON.stringify(z.toJSONSchema(schema, { io: "input", target: "draft-7" }));
  return JSON.parse(json, (_key, node) => {
    if (node?.shape) return { ...node.shape, description: node.description };
    return node?.type === "array"
      ? {
          description: node.description,
          anyOf: [{ type: "array", items: node.items }, node.items, { type: "null" }],
        }
      : node;
  });
}

/** Parses a file that a person edits. A mistake is reported with its file, line and key. */
export function parseYaml<T>(path: string, saved: string, schema: z.ZodType<T>): T {
  const text = withUnixLines(saved);
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { ...YAML_OPTIONS, lineCounter });
  const errorAt = (offset: number, message: string) =>
    new FarhandError("config", `${path}:${Math.max(1, lineCounter.linePos(offset).line)}: ${message}`);

  const invisible = INVISIBLE.exec(text);
  if (invisible) throw errorAt(invisible.index, describeInvisible(invisible[0]));
  // A warning is about something that was passed over, such as a rule that starts with "!".
  const [syntaxError] = [...document.errors, ...document.warnings];
  if (syntaxError) {
    const pasted = PASTED_IN.find(([mark]) => text.includes(mark));
    throw pasted
      ? errorAt(text.indexOf(pasted[0]), pasted[1])
      : errorAt(syntaxError.pos[0], syntaxError.message);
  }

  const result = schema.safeParse(toValue(document, errorAt), { error: describeIssue });
  if (result.success) return result.data;
  // A misspelt key also makes the right one missing, and the misspelling is the more useful error.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  const keys = [
    ...(issue?.path ?? []),
    ...(issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : []),
  ];
  throw errorAt(offsetOf(document, keys), `${keys.length > 0 ? `${keys.join(".")}: ` : ""}${issue?.message}`);
}

/** Changes a file and keeps its comments. It is written only if it is valid both before and after. */
export function editYaml(
  path: string,
  schema: z.ZodType,
  edit: (document: Document) => void,
  text = readText(path) ?? "",
): void {
  parseYaml(path, text, schema);
  const document = parseDocument(withUnixLines(text), YAML_OPTIONS);
  if (!isMap(document.contents)) document.contents = null;
  edit(document);
  const edited = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  parseYaml(path, edited, schema);
  makeParentFolder(path);
  writeFileSync(path, edited, { mode: 0o600 });
}

/** The parser takes a lone CR for an ordinary character. */
function withUnixLines(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

function describeInvisible(character: string): string {
  if (character === "\0") return "this file is not UTF-8 text; it may be UTF-16. Save it as UTF-8.";
  const code = character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return `this line has the invisible character U+${code}. Remove it, or type a line break in its place.`;
}

function toValue(document: Document, errorAt: (offset: number, message: string) => Error): unknown {
  try {
    // A key with nothing after it is as good as absent.
    return (
      document.toJS({ reviver: (_key, value) => (value === "" || value === null ? undefined : value) }) ?? {}
    );
  } catch (error) {
    throw error instanceof ReferenceError ? errorAt(0, error.message) : error;
  }
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type") {
    if (issue.input === undefined) return "this is required";
    return issue.expected === "string" ? "expected a single value" : 'expected "key: value" lines';
  }
  if (issue.code === "invalid_key") return issue.issues[0]?.message;
  if (issue.code !== "unrecognized_keys" || !(issue.inst instanceof z.ZodObject)) return undefined;
  const known = Object.keys(issue.inst.shape);
  const nearest = nearestWord(issue.keys[0]?.toLowerCase() ?? "", known, 2);
  return nearest
    ? `unknown key. Did you mean "${nearest}"?`
    : `unknown key. The keys here are ${known.join(", ")}.`;
}

/** Where a key is written, or else the nearest key above it that is. */
function offsetOf(document: Document, keys: PropertyKey[]): number {
  if (keys.length === 0) return 0;
  const parent = document.getIn(keys.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && key.value === keys.at(-1))?.key
    : document.getIn(keys, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, keys.slice(0, -1));
}
