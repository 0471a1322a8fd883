import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { toolBench } from "../../test/support/tool-bench.ts";
import { LIMITS } from "../protocol/limits.ts";

async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("a page becomes text, and each redirect passes the gate", async () => {
  const url = await serve((request, response) => {
    if (request.url === "/") return response.writeHead(302, { location: "/page" }).end();
    response.setHeader("content-type", "text/html; charset=iso-8859-1");
    response.end(Buffer.from("<script>secret()</script><p>caf\xe9 &amp; <b>more</b></p>", "latin1"));
  });
  const asked = [];
  expect(
    await toolBench().output("web_fetch", { url }, { permit: (effect) => asked.push(effect.target) }),
  ).toBe("café & more");
  expect(asked).toEqual([`${url}/page`]);
  await expect(
    toolBench().run("web_fetch", { url }, { permit: () => Promise.reject(new Error("denied")) }),
  ).rejects.toThrow("denied");
});

test("a table keeps its cells, and Windows-1252 its euro sign", async () => {
  const url = await serve((_request, response) => {
    response.setHeader("content-type", "text/html; charset=windows-1252");
    response.end(Buffer.from("<table><tr><td>12<td>34<tr><td>5\x80<td><s>6</s></table>", "latin1"));
  });
  expect(await toolBench().output("web_fetch", { url })).toBe("| 12 | 34\n| 5€ | ~~6~~");
});

test("a failure's status is given whatever its body is", async () => {
  const url = await serve((_request, response) =>
    response.writeHead(502, { "content-type": "image/png" }).end("x"),
  );
  expect(await toolBench().run("web_fetch", { url })).toEqual({
    status: "error",
    output: "[The server answered 502, with no text]",
  });
});

test("the middle of a long page can be searched", async () => {
  const url = await serve((_request, response) =>
    response.end(`${"hay\n".repeat(5_000)}needle${"\nhay".repeat(5_000)}`),
  );
  const context = toolBench();
  const [, path] = /All of it is in (\S+)]/.exec(await context.output("web_fetch", { url }));
  expect(await context.output("grep", { pattern: "needle", path })).toBe(`${path}:5001:needle`);
});

test("an endless page is cut, and what is not text or not the web is refused", async () => {
  const url = await serve((request, response) => {
    if (request.url === "/image") return response.setHeader("content-type", "image/png").end("x");
    const more = () => response.write("line\n".repeat(20_000), (error) => error || more());
    more();
  });
  const output = await toolBench().output("web_fetch", { url });
  expect(output).toContain("Only the first 2 MB");
  expect(output.length).toBeLessThan(LIMITS.toolOutputBytes);
  await expect(toolBench().run("web_fetch", { url: `${url}/image` })).rejects.toThrow("image/png");
  await expect(toolBench().run("web_fetch", { url: "file:///etc/hosts" })).rejects.toThrow("http://");
});

test.for([
  ["searxng", "/search?format=json&q=a%26b+c", { results: [{ title: "T", url: "u", content: "found" }] }],
  [
    "brave",
    "/res/v1/web/search?q=a%26b+c",
    { web: { results: [{ title: "T", url: "u", description: "<strong>found</strong>" }] } },
  ],
])("%s is searched", async ([type, path, answer]) => {
  vi.stubEnv("SEARCH_KEY", "key");
  onTestFinished(() => vi.unstubAllEnvs());
  const seen = [];
  const base_url = await serve((request, response) => {
    seen.push([request.url, request.headers["x-subscription-token"]]);
    response.end(JSON.stringify(answer));
  });
  expect(
    await toolBench({}, { type, base_url, api_key_env: "SEARCH_KEY" }).output("web_search", {
      query: "a&b c",
    }),
  ).toBe("T\nu\nfound");
  expect(seen).toEqual([[path, type === "brave" ? "key" : undefined]]);
});
