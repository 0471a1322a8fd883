import { bindingOf } from "./provider-rules.ts";

/**
 * Each provider's streaming format, as a writer with the same four steps.
 * `send(data, event)` emits one server-sent event.
 */
export const USAGE = { input: 11, output: 7 };

export function formatOf(path) {
  if (path.endsWith("/chat/completions")) return chatCompletions;
  if (path.endsWith("/messages")) return anthropic;
  if (path.endsWith("/responses")) return openAiResponses;
  if (path.includes(":streamGenerateContent")) return google;
  return undefined;
}

/** A call's input that is a string is sent as it is, as arguments that were cut off. */
function halves(input) {
  const json = typeof input === "string" ? input : JSON.stringify(input);
  return [json.slice(0, json.length >> 1), json.slice(json.length >> 1)];
}

function chatCompletions(send) {
  const delta = (delta, finish_reason = null) => send({ choices: [{ index: 0, delta, finish_reason }] });
  let calls = 0;
  delta({ role: "assistant", content: "" });
  return {
    think: (text) => delta({ reasoning_content: text }),
    text: (content) => delta({ content }),
    call({ id, tool, input }) {
      const index = calls++;
      delta({ tool_calls: [{ index, id, type: "function", function: { name: tool, arguments: "" } }] });
      for (const half of halves(input)) delta({ tool_calls: [{ index, function: { arguments: half } }] });
    },
    end(reason = calls > 0 ? "tool_calls" : "stop") {
      delta({}, reason);
      send({ choices: [], usage: { prompt_tokens: USAGE.input, completion_tokens: USAGE.output } });
      send("[DONE]");
    },
  };
}

function anthropic(send, body) {
  const event = (type, fields = {}) => send({ type, ...fields }, type);
  let index = -1;
  let open;
  const start = (content_block) => {
    if (open) event("content_block_stop", { index });
    open = content_block.type;
    event("content_block_start", { index: ++index, content_block });
  };
  const delta = (delta) => event("content_block_delta", { index, delta });
  event("message_start", {
    message: { id: "msg_1", role: "assistant", usage: { input_tokens: USAGE.input } },
  });
  return {
    think(thinking, signature) {
      start({ type: "thinking", thinking: "" });
      delta({ type: "thinking_delta", thinking });
      delta({ type: "signature_delta", signature: signature + bindingOf(body) });
    },
    text(text) {
      if (open !== "text") start({ type: "text", text: "" });
      delta({ type: "text_delta", text });
    },
    call({ id, tool, input }) {
      start({ type: "tool_use", id, name: tool, input: {} });
      for (const partial_json of halves(input)) delta({ type: "input_json_delta", partial_json });
    },
    end(stop_reason = open === "tool_use" ? "tool_use" : "end_turn") {
      if (open) event("content_block_stop", { index });
      event("message_delta", { delta: { stop_reason }, usage: { output_tokens: USAGE.output } });
      event("message_stop");
    },
  };
}

function openAiResponses(send) {
  const event = (name, fields) => send({ type: `response.${name}`, ...fields }, `response.${name}`);
  let output_index = -1;
  let message;
  const done = (item) => event("output_item.done", { output_index, item });
  const add = (item) => {
    if (message) done(message);
    message = item.type === "message" ? item : undefined;
    event("output_item.added", { output_index: ++output_index, item });
  };
  event("created", { response: { id: "resp_1", created_at: 1, model: "scripted" } });
  return {
    think(delta, encrypted_content) {
      const part = { item_id: "rs_1", output_index: output_index + 1, summary_index: 0 };
      add({ type: "reasoning", id: "rs_1" });
      event("reasoning_summary_part.added", part);
      event("reasoning_summary_text.delta", { ...part, delta });
      event("reasoning_summary_part.done", part);
      done({ type: "reasoning", id: "rs_1", encrypted_content });
    },
    text(delta) {
      if (!message) add({ type: "message", id: "msg_1" });
      event("output_text.delta", { item_id: "msg_1", output_index, delta });
    },
    call({ id, tool, input }) {
      const item = { type: "function_call", id: `fc_${id}`, call_id: id, name: tool, arguments: "" };
      add(item);
      for (const delta of halves(input)) {
        event("function_call_arguments.delta", { item_id: item.id, output_index, delta });
      }
      done({ ...item, arguments: halves(input).join(""), status: "completed" });
    },
    end(reason = undefined) {
      if (message) done(message);
      const usage = { input_tokens: USAGE.input, output_tokens: USAGE.output };
      event(reason ? "incomplete" : "completed", {
        response: { usage, incomplete_details: reason && { reason } },
      });
    },
  };
}

function google(send) {
  const part = (part) => send({ candidates: [{ content: { role: "model", parts: [part] } }] });
  let thoughtSignature;
  return {
    think(text, signature) {
      part({ text, thought: true });
      thoughtSignature = signature;
    },
    text: (text) => part({ text }),
    call: ({ tool, input }) => part({ functionCall: { name: tool, args: input }, thoughtSignature }),
    end(finishReason = "STOP") {
      const usageMetadata = { promptTokenCount: USAGE.input, candidatesTokenCount: USAGE.output };
      send({ candidates: [{ content: { role: "model", parts: [] }, finishReason }], usageMetadata });
    },
  };
}
