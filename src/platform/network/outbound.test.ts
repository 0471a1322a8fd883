import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { fetchThroughAgent } from "./outbound.ts";

async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}/` };
}

test("a form is sent with its type and length, and a redirect is not followed", async () => {
  const { url } = await serve(async (request, response) => {
    const { "content-type": type, "content-length": length } = request.headers;
    response.writeHead(307, { location: "/elsewhere" }).end(`${type} ${length} ${await text(request)}`);
  });
  const answer = await fetchThroughAgent(url, { method: "POST", body: new URLSearchParams({ a: "é" }) });
  expect([answer.status, answer.headers.get("location")]).toEqual([307, "/elsewhere"]);
  expect(await answer.text()).toBe("application/x-www-form-urlencoded;charset=UTF-8 8 a=%C3%A9");
});

test("a compressed answer is unpacked, and one with no body has none", async () => {
  const { url } = await serve(({ url }, response) =>
    response.writeHead(url === "/" ? 200 : 204, { "content-encoding": "gzip" }).end(gzipSync("packed")),
  );
  expect(await (await fetchThroughAgent(url)).text()).toBe("packed");
  expect((await fetchThroughAgent(`${url}empty`)).body).toBeNull();
});

test("an answer that breaks off is an error, not a short body", async () => {
  const { server, url } = await serve((_request, response) => response.write("half"));
  const answer = await fetchThroughAgent(url);
  server.closeAllConnections();
  await expect(answer.text()).rejects.toThrow("aborted");
});

test.each(["abort", "cancel"])("to %s a body closes its connection", async (how) => {
  let closed;
  const { url } = await serve((_request, response) => {
    closed = once(response, "close");
    response.write("half");
  });
  const stop = new AbortController();
  const answer = await fetchThroughAgent(url, { signal: stop.signal });
  if (how === "cancel") await answer.body?.cancel();
  else {
    stop.abort(new Error("too late"));
    await expect(answer.text()).rejects.toThrow("too late");
  }
  await closed;
});

test("calls to one server share a connection", async () => {
  const { url } = await serve(({ socket }, response) => response.end(`${socket.remotePort}`));
  const port = async () => (await fetchThroughAgent(url)).text();
  expect(await port()).toBe(await port());
});
