import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { REMINDER } from "../../src/agent/answer.ts";
import { deferred } from "../../src/base/async.ts";
import { faultIn } from "./provider-rules.ts";
import { formatOf } from "./wire-formats.ts";

/**
 * A model server on loopback that answers in whichever provider's format it is asked in.
 * Each method scripts the answer to one request. A request with no script fails the test, and so does one that a
 * real provider would refuse. `pages` is what it answers, by path, to a question about itself.
 */
export async function startScriptedModel() {
  const script = [];
  const requests = [];
  const faults = [];
  const pages = { "/v1/models": { data: [{ id: "scripted" }] } };
  let calls = 0;
  let standing;
  let scriptsReminders = false;

  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, "http://model");
    const format = formatOf(pathname);
    if (!format && (request.method === "GET" || pages[pathname])) {
      const page = typeof pages[pathname] === "function" ? pages[pathname]() : pages[pathname];
      return response.writeHead(page ? 200 : 404).end(JSON.stringify(page));
    }
    const body = await json(request).catch(() => undefined);
    // Its sender was killed half-way.
    if (!body) return response.destroy();
    const open = () => format(eventStream(response), body);
    const fault = format ? faultIn(pathname, request.headers, body) : "no such route";
    const latest = [body.messages ?? body.input ?? body.contents].flat().at(-1);
    if (!fault && !scriptsReminders && JSON.stringify(latest ?? "").includes(REMINDER)) {
      open().end();
      return response.end();
    }
    if (!standing) requests.push({ path: request.url, headers: request.headers, body });
    if (!fault && standing) return standing(body, open()).then(() => response.end());
    if (!fault && script.length > 0) return script.shift()(response, open, body);
    const message = fault ?? "unscripted request";
    faults.push(`${request.method} ${request.url}: ${message}`);
    response.writeHead(400).end(JSON.stringify({ error: { message } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
    expect(faults, "requests that a provider would refuse, or that the model had no script for").toEqual([]);
  });

  /** `calls` are pairs of a tool and its input. `finish` is the provider's own word for why the reply ended. */
  function step({ thinking = "", signature = "signed", text = "", calls: wanted = [], finish = undefined }) {
    script.push((response, open) => {
      const writer = open();
      if (thinking) writer.think(thinking, signature);
      // Cut by UTF-16 unit, so that some pieces end inside a character.
      for (const piece of text.match(/[\s\S]{1,7}/g) ?? []) writer.text(piece);
      for (const [tool, input] of wanted) writer.call({ id: `call_${++calls}`, tool, input });
      writer.end(finish);
      response.end();
    });
  }

  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    pages,
    step,
    reply: (text) => step({ text }),
    call: (tool, input) => step({ calls: [[tool, input]] }),

    /** A fan-out's short answer, and then its reply. */
    answer(answer, text) {
      step({ calls: [["submit_answer", { answer }]] });
      step({ text });
    },

    /** Until this is called, the model meets a reminder of its short answer with silence, and keeps no record of it. */
    scriptReminders() {
      scriptsReminders = true;
    },

    /** What the hub's form and `doctor` ask for. */
    passTrial() {
      step({ calls: [["time", {}]] });
      step({ text: "It is noon." });
    },

    /** The tool results in the latest request, if that was in the chat-completions format. */
    results: () =>
      requests.at(-1).body.messages.flatMap(({ role, content }) => (role === "tool" ? [content] : [])),

    /** `error` is a message, or the whole of the body's `error`. */
    fail(status, error, headers = {}) {
      script.push((response) =>
        response
          .writeHead(status, headers)
          .end(JSON.stringify({ error: typeof error === "string" ? { message: error } : error })),
      );
    },

    /** Sends these events exactly as they are. */
    stream(events) {
      script.push((response) => {
        const send = eventStream(response);
        for (const event of events) send(event, event.type);
        response.end();
      });
    },

    respond: (handler) => script.push(handler),

    /** Answers every request from now on, for a test that can't know their order. None is kept in `requests`. */
    always(answer) {
      standing = answer;
    },

    /** Streams some text, and then waits to be told how to go on. */
    holdAfter(text) {
      const held = deferred();
      script.push((response, open) => {
        const writer = open();
        writer.text(text);
        held.resolve({ response, writer, closed: once(response, "close") });
      });
      return {
        say: async (more) => (await held.promise).writer.text(more),
        async finish(rest) {
          const { response, writer } = await held.promise;
          writer.text(rest);
          writer.end();
          response.end();
        },
        /** Ends the answer with no word that the reply is over. */
        breakOff: async () => (await held.promise).response.end(),
        hungUp: async () => (await held.promise).closed,
      };
    },
  };
}

function eventStream(response) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  return (data, event) =>
    response.write(
      `${event ? `event: ${event}\n` : ""}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`,
    );
}
