import { expect, test } from "vitest";
import { hasCallAsText, normaliseCall } from "./read-reply.ts";

const properties = {
  count: { anyOf: [{ type: "integer" }, { type: "null" }] },
  id: { type: ["string", "number"] },
  all: { type: "boolean" },
  hosts: { type: "array", items: { type: "string" } },
  edits: { type: "array", items: { type: "object", properties: { line: { type: "number" } } } },
};
const tools = ["read_file", "notes_add", "notes__add"].map((name) => ({
  name,
  input_schema: { properties },
}));
const meant = (tool, input = {}) => normaliseCall({ type: "tool_call", id: "a", tool, input }, tools);

test.for([
  ["ReadFile", "read_file"],
  ["functions.read-file", "read_file"],
  ["notes__add", "notes__add"],
  ["NotesAdd", "NotesAdd"],
  ["read", "read"],
])("the tool %s is taken for %s", ([given, name]) => {
  expect(meant(given).tool).toBe(name);
});

test("text becomes the type that a field takes", () => {
  expect(
    meant("read_file", { count: " 2", all: "False", hosts: '["a"]', edits: [{ line: "3" }] }).input,
  ).toEqual({
    count: 2,
    all: false,
    hosts: ["a"],
    edits: [{ line: 3 }],
  });
});

test.for([
  { id: "007" },
  { count: "" },
  { count: "12345678901234567890" },
  { all: "no" },
  { hosts: "a" },
  { other: "1" },
])("%j is left as it is", (input) => {
  expect(meant("read_file", input).input).toEqual(input);
});

test.for([
  ['I will look.\n<tool_call>\n{"name": "invented", "arguments": {}}\n</tool_call>', true],
  ["<tool_call>\n<function=read_file>\n<parameter=path>a</parameter>", true],
  ["<tool_call>read_file\n<arg_key>path</arg_key>", true],
  ["[TOOL_CALLS]read_file[ARGS]{}", true],
  ['{"name": "read_file", "parameters": {"path": "a"}}', true],
  ['Qwen writes:\n```\n<tool_call>{"name": "read_file"}</tool_call>\n```', false],
  ['Qwen writes:\n~~~\n<tool_call>{"name": "read_file"}</tool_call>\n~~~', false],
  ['The page:\n````md\n```\n<tool_call>{"name": "read_file"}</tool_call>\n```\n````', false],
  ["A <tool_call> tag would name read_file first.", false],
  ['{"name": "nginx", "arguments": ["-t"]}', false],
])("%j is a call written as text: %s", ([text, expected]) => {
  expect(hasCallAsText({ content: [{ type: "text", text }], finish: "stop" }, tools)).toBe(expected);
});
