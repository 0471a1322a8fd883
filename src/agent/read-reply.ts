import { isObject, parseObject } from "../base/json.ts";
import { replyText } from "../models/model.ts";
import type { ModelReply, ModelRequest, ReplyPart } from "../protocol/model.ts";

type Tools = ModelRequest["tools"];

interface Schema {
  type?: string | string[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  items?: Schema;
}

/** How the common chat templates open a tool call. A server that knows the template never lets these through. */
const CALL_MARKUP = /<tool_call>\s*[{<\w]|\[TOOL_CALLS\]\s*[[\w]|<\|tool_call|<function=\w|<invoke name=/;
const CODE = /(`{3,}|~{3,})[\s\S]*?(\1|$)|`[^`\n]*`/g;

/**
 * Corrects small slips in a call: `Read_File` becomes `read_file`, and `"2"` becomes 2 where the tool takes no text.
 * It runs before the call is stored, so that the gate, the cards and the audit all see the call that runs.
 */
export function normaliseCall(part: ReplyPart, tools: Tools): ReplyPart {
  if (part.type !== "tool_call") return part;
  const alike = tools.filter(({ name }) => lettersOf(name) === lettersOf(part.tool));
  const tool = alike.length === 1 ? alike[0] : alike.find(({ name }) => name === part.tool);
  if (!tool) return part;
  // Arguments that are text were not a whole object, or were too large to be one.
  const input = typeof part.input === "string" ? part.input : withTypes(part.input, tool.input_schema);
  return { ...part, tool: tool.name, input };
}

/** Whether a reply has a tool call written out as its text, and no real one. Quoted code doesn't count. */
export function hasCallAsText({ content, finish }: ModelReply, tools: Tools): boolean {
  if (finish !== "stop" || tools.length === 0 || content.some(({ type }) => type === "tool_call"))
    return false;
  const text = replyText(content);
  const bare: { name?: unknown; arguments?: unknown; parameters?: unknown } | undefined = parseObject(text);
  if (bare) return Boolean(bare.arguments ?? bare.parameters) && tools.some(({ name }) => name === bare.name);
  const markup = CALL_MARKUP.exec(text.replace(CODE, ""));
  // A sentence about such markup names no tool right after it.
  const named = markup?.input.slice(markup.index, markup.index + 200) ?? "";
  return (
    /"name"\s*:/.test(named) || tools.some(({ name }) => named.includes(name) && /[{<]/.test(named.slice(1)))
  );
}

function lettersOf(name: string): string {
  return name
    .replace(/^(functions|default_api)[.:]/, "")
    .replace(/[\s_-]/g, "")
    .toLowerCase();
}

function withTypes(value: unknown, schema: Schema | undefined): unknown {
  const choices = choicesIn(schema);
  const types = choices.flatMap(({ type }) => type ?? "string");
  if (typeof value === "string") return types.includes("string") ? value : (readAs(types, value) ?? value);
  if (Array.isArray(value)) {
    const items = choices.find((choice) => choice.items)?.items;
    return value.map((item) => withTypes(item, items));
  }
  const fields = choices.filter((choice) => choice.properties);
  if (!isObject(value) || fields.length !== 1) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [name, withTypes(field, fields[0]?.properties?.[name])]),
  );
}

function choicesIn(schema: Schema | undefined): Schema[] {
  const alternatives = schema?.anyOf ?? schema?.oneOf;
  return Array.isArray(alternatives) ? alternatives.flatMap(choicesIn) : [schema ?? {}];
}

function readAs(types: string[], given: string): unknown {
  const text = given.trim();
  if (types.includes("boolean") && /^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  // Past fifteen digits, a number would not be the one that was written.
  const numeric = types.includes("number") || types.includes("integer");
  if (numeric && /^-?\d{1,15}(\.\d+)?$/.test(text)) return Number(text);
  if (!types.includes("array")) return undefined;
  const { list }: { list?: unknown } = parseObject(`{"list":${text}}`) ?? {};
  return Array.isArray(list) && list.every((item) => typeof item !== "object") ? list : undefined;
}
