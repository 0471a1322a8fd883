import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * The scripted model of every benchmark and contestant, in the chat-completions format.
 * `model.script` writes the reply to a person's message. A tool's result is answered with one word.
 */
export async function startModel() {
  let calls = 0;
  const server = createServer({ noDelay: true }, async (request, response) => {
    if (request.method === "GET") return void response.writeHead(404).end();
    const { messages, tools } = await json(request);
    const last = messages.at(-1);
    const send = (choice) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    let finish = "stop";
    const reply = {
      text: (content) => send({ delta: { content } }),
      call(name, input) {
        const call = { name, arguments: JSON.stringify(input) };
        send({
          delta: { tool_calls: [{ index: 0, id: `call_${++calls}`, type: "function", function: call }] },
        });
        finish = "tool_calls";
      },
    };
    response.writeHead(200, { "content-type": "text/event-stream" });
    // A request without tools is a contestant's own business, such as finding a title.
    if (last.role === "tool") model.onResult(last.content, reply);
    else if (tools) await model.script(reply, last.content);
    else reply.text("Benchmark");
    send({ delta: {}, finish_reason: finish });
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${server.address().port}/v1`;
  const model = {
    url,
    config: { model: "local/m", providers: { local: { type: "openai-compatible", base_url: url } } },
    script: (reply, _message) => reply.text("pong"),
    onResult: (_output, reply) => reply.text("done"),
  };
  return model;
}
