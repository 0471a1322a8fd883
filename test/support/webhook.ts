import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";

/** A chat service's incoming webhook. It gives the statuses in `answers` first, and keeps the texts that it accepts. */
export async function startWebhook() {
  const [texts, answers] = [[], []];
  const server = createServer(async (request, response) => {
    const { text } = await json(request);
    const status = answers.shift() ?? 200;
    if (status === 200) texts.push(text);
    response.writeHead(status).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return {
    host,
    url: `http://${host}/services/made-up-path`,
    texts,
    answers,
    /** Waits until it has this many, and gives the last. */
    has: (count) =>
      expect
        .poll(() => texts)
        .toHaveLength(count)
        .then(() => texts.at(-1)),
  };
}
