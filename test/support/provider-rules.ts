import { createHash } from "node:crypto";

/**
 * What the real providers refuse, each in about its own words. The chat-completions format has many servers behind
 * it, and a request must suit them all, unless a rule goes by the model's name.
 */
export function faultIn(path, headers, body) {
  const rules = path.endsWith("/chat/completions")
    ? chatCompletions(body)
    : path.endsWith("/messages")
      ? anthropic(body, headers)
      : path.endsWith("/responses")
        ? openAiResponses(body)
        : google(body, path);
  return rules.next().value;
}

function* chatCompletions({ model, messages, tools, max_tokens }) {
  if (tools?.length === 0) yield "[] is too short - 'tools'";
  if (max_tokens && /^(gpt-[5-9]|o\d)/.test(model)) yield "Unsupported parameter: 'max_tokens'";
  yield* toolRules((tools ?? []).map(({ function: { name, parameters } }) => [name, parameters]));
  for (const node of (tools ?? []).flatMap((tool) => [...nodesOf(tool.function.parameters)])) {
    // llama.cpp makes a grammar of each schema.
    if (node.pattern && !/^\^.*\$$/.test(node.pattern)) yield "Pattern must start with '^' and end with '$'";
    if (Math.max(node.maxLength ?? 0, node.maxItems ?? 0) >= 2_000) yield "Failed to parse grammar";
    if (node.enum?.includes("")) yield "enum: cannot be empty";
  }

  let open = [];
  for (const [index, message] of messages.entries()) {
    const { role, content, tool_calls, tool_call_id } = message;
    const previous = messages[index - 1]?.role ?? "system";
    if (role === "tool" && !open.includes(tool_call_id)) yield `Unexpected tool call id ${tool_call_id}`;
    if (role !== "tool" && open.length > 0) yield `These tool_call_ids have no response: ${open}`;
    open =
      role === "tool" ? open.filter((id) => id !== tool_call_id) : (tool_calls ?? []).map(({ id }) => id);
    // Mistral, and the chat templates of its models and of Gemma.
    const mayFollow = {
      system: [],
      user: ["system", "assistant"],
      assistant: ["user", "tool"],
      tool: ["assistant", "tool"],
    };
    if (index > 0 && !mayFollow[role].includes(previous))
      yield `Unexpected role '${role}' after role '${previous}'`;
    if (role === "assistant" && !content?.length && !tool_calls)
      yield "Assistant message must have content or tool_calls";
    if (role === "assistant" && tools && /deepseek/.test(model) && message.reasoning_content === undefined)
      yield "The `reasoning_content` in the thinking mode must be passed back to the API.";
    for (const call of tool_calls ?? []) {
      if (/stral/.test(model) && !/^[a-zA-Z\d]{9}$/.test(call.id))
        yield `Tool call id ${call.id} must have a length of 9`;
      if (!/^\{.*\}$/s.test(call.function.arguments)) yield "Failed to parse tool call arguments as JSON";
    }
  }
  if (open.length > 0 || messages.at(-1).role === "assistant") yield "Expected last role User or Tool";
  yield* cacheRules(messages);
}

function* anthropic(body, headers) {
  const { model, system = [], messages, tools = [], thinking, max_tokens } = body;
  if (!max_tokens) yield "max_tokens: Field required";
  if (thinking?.type === "adaptive" && /claude-(3|[a-z]+-4-[0-5])/.test(model))
    yield "adaptive thinking is not supported on this model";
  if (thinking?.block_binding && !headers["anthropic-beta"]?.includes("thinking-binding-controls"))
    yield "thinking.block_binding: Extra inputs are not permitted";
  yield* toolRules(tools.map(({ name, input_schema }) => [name, input_schema]));
  yield* cacheRules([{ content: system }, ...messages]);
  if (messages.at(-1).role !== "user") yield "The conversation must end with a user message.";
  const idsIn = (message, type, key) =>
    message?.content.flatMap((block) => (block.type === type ? block[key] : [])) ?? [];
  for (const [index, { content }] of messages.entries()) {
    if (
      String(idsIn(messages[index - 1], "tool_use", "id")) !==
      String(idsIn(messages[index], "tool_result", "tool_use_id"))
    )
      yield `messages.${index}: each tool_use must have a tool_result in the next message`;
    if (content.length === 0) yield `messages.${index}: all messages must have non-empty content`;
    for (const block of content) {
      if (block.type === "text" && !block.text.trim())
        yield "text content blocks must contain non-whitespace text";
      if (block.type === "tool_use" && !/^[\w-]+$/.test(block.id))
        yield "tool_use.id: String should match pattern";
      if (block.type !== "thinking") continue;
      const bound = bindingOf({ ...body, messages: messages.slice(0, index) });
      const stale = !block.signature?.endsWith(bound);
      if (stale && thinking?.block_binding?.prefix_mismatch_behavior !== "drop_block")
        yield `messages.${index}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`;
    }
  }
}

/** What the latest Claude models add to a signature: a digest of all that came before the thought. */
export function bindingOf({ model = "", system, tools, messages }) {
  if (!/^claude-(sonnet|opus)-5-5/.test(model)) return "";
  const before = JSON.stringify([system, tools, messages], (key, value) =>
    key === "cache_control" ? undefined : value,
  );
  return `@${createHash("sha256").update(before).digest("hex").slice(0, 12)}`;
}

function* openAiResponses({ model, input, tools = [], reasoning, prompt_cache_key = "" }) {
  if (reasoning && !/^(gpt-[5-9]|o\d)/.test(model)) yield "Unsupported parameter: 'reasoning'";
  if (prompt_cache_key.length > 64) yield "Invalid 'prompt_cache_key': string too long.";
  yield* toolRules(tools.map(({ name, parameters }) => [name, parameters]));
  const idsOf = (wanted) => input.flatMap(({ type, call_id }) => (type === wanted ? call_id : [])).sort();
  if (String(idsOf("function_call")) !== String(idsOf("function_call_output")))
    yield "No tool output found for function call";
  if (
    input.some(
      (item) => item.type === "item_reference" || (item.type === "reasoning" && !item.encrypted_content),
    )
  )
    yield "Item not found. Items are not persisted when `store` is set to false.";
}

function* google({ contents, tools = [], generationConfig }, path) {
  const { thinkingLevel, includeThoughts } = generationConfig?.thinkingConfig ?? {};
  if (thinkingLevel && /gemini-2/.test(path)) yield "Thinking level is not supported for this model.";
  if (includeThoughts && /gemini-2\.0|gemma/.test(path)) yield "Thinking is not enabled for this model";
  for (const { name, parameters } of tools.flatMap(({ functionDeclarations }) => functionDeclarations)) {
    if (!/^[a-zA-Z_][\w.:-]{0,63}$/.test(name)) yield `Invalid function name: ${name}`;
    for (const node of nodesOf(parameters)) {
      if (node.enum?.includes("")) yield `${name}: enum: cannot be empty`;
      if (node.enum && node.type !== "string") yield `${name}: enum: only allowed for STRING type`;
      if (node.type === "array" && !node.items) yield `${name}: items: missing field`;
      if (!node.type && !node.anyOf) yield `${name}: schema didn't specify the schema type field`;
      if (node.required?.some((field) => !node.properties?.[field]))
        yield `${name}: required: property is not defined`;
      if (node.format && !["enum", "date-time"].includes(node.format)) yield `${name}: format: not supported`;
      if (node.anyOf && Object.keys(node).some((key) => key !== "anyOf" && key !== "nullable"))
        yield `${name}: when using any_of, it must be the only field set`;
    }
  }
  const count = (content, kind) => content?.parts.filter((part) => part[kind]).length ?? 0;
  for (const [index, content] of contents.entries()) {
    if (content.parts.length === 0) yield "contents.parts must not be empty.";
    if (count(content, "functionResponse") !== count(contents[index - 1], "functionCall"))
      yield "The number of function response parts must equal the number of function call parts";
    const call = content.parts.find((part) => part.functionCall);
    if (call && /gemini-(3|flash-latest)/.test(path) && !call.thoughtSignature)
      yield "Function call is missing a thought_signature";
  }
}

/** What OpenAI and Anthropic ask of every tool. */
function* toolRules(tools) {
  if (new Set(tools.map(([name]) => name)).size < tools.length) yield "Tool names must be unique.";
  for (const [name, schema] of tools) {
    if (!/^[\w-]{1,64}$/.test(name)) yield `Invalid tool name: ${name}`;
    if (schema.type !== "object" || !schema.properties || schema.anyOf || schema.oneOf || schema.allOf)
      yield `${name}: the schema must be an object with properties, and no oneOf, allOf or anyOf at the top level`;
    for (const node of nodesOf(schema))
      if (node.type === "array" && !node.items) yield `${name}: array schema missing items`;
  }
}

function* cacheRules(messages) {
  const marked = messages.flatMap(({ content }) => content).filter((block) => block?.cache_control);
  if (marked.length > 4) yield "A maximum of 4 blocks with cache_control may be provided.";
  if (marked.some((block) => block.text === "")) yield "cache_control cannot be set for empty text blocks";
}

function* nodesOf(schema) {
  if (typeof schema !== "object" || schema === null) return;
  yield schema;
  const { properties = {}, $defs = {}, items, additionalProperties, anyOf, oneOf, allOf } = schema;
  const inner = [
    Object.values(properties),
    Object.values($defs),
    items,
    additionalProperties,
    anyOf,
    oneOf,
    allOf,
  ];
  for (const node of inner.flat()) yield* nodesOf(node);
}
