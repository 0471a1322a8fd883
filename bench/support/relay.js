// The least that two hops can cost: `relay.js` passes frames on, and `relay.js RELAY MODEL` reads the model into it.
import { request } from "node:http";
import { createParser } from "eventsource-parser";
import { WebSocket, WebSocketServer } from "ws";

const [relay, model] = process.argv.slice(2);

if (relay) {
  const link = new WebSocket(relay).on("open", () => console.log("ready"));
  link.on("message", () => {
    const parser = createParser({
      onEvent: ({ data }) =>
        link.send(
          data === "[DONE]" ? "null" : JSON.stringify(JSON.parse(data).choices[0].delta.content ?? ""),
        ),
    });
    request(`${model}/chat/completions`, { method: "POST" }, (response) =>
      response.setEncoding("utf8").on("data", (text) => parser.feed(text)),
    ).end(JSON.stringify({ messages: [{ role: "user", content: "ping" }], tools: [] }));
  });
} else {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }, () =>
    console.log(`ws://127.0.0.1:${server.address().port}`),
  );
  server.on("connection", (socket) =>
    socket.on("message", (frame) => {
      for (const other of server.clients) if (other !== socket) other.send(frame);
    }),
  );
}
