import { MIMEType } from "node:util";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod";
import { clipOutput } from "../agent/clip.ts";
import { defineTool } from "../agent/tool.ts";
import { FarhandError, rootCause } from "../base/errors.ts";
import type { Config } from "../config/config.ts";
import { HttpUrl } from "../protocol/http.ts";
import { htmlToText } from "./html.ts";
import { clipAndSave } from "./output/long-output.ts";
import { showNuls, withRemarks } from "./output/text.ts";

const MAX_BYTES = 2_000_000;
const TIMEOUT_MS = 30_000;
const MAX_REDIRECTS = 5;
const MAX_RESULTS = 10;

export const webFetch = defineTool({
  name: "web_fetch",
  description: "Fetch a web page from this machine, as text.",
  input: z.object({ url: HttpUrl }),
  effects: ({ url }) => [{ kind: "web", target: new URL(url).href }],
  async run(input, context) {
    const { signal, permit } = context;
    let url = new URL(input.url);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const { response, bytes, cut } = await download(url, signal);
      const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!location) {
        const page = await toText(bytes, response.headers.get("content-type")).catch((error) => {
          // An error's status matters more than a body that can't be shown.
          if (response.ok) throw error;
          return "";
        });
        const output = withRemarks(clipAndSave(showNuls(page), context), [
          page.includes("\uFFFD") &&
            "Each \uFFFD may stand for bytes that are not in the charset that the server named",
          cut && "Only the first 2 MB were read",
          (!response.ok || !page) && `The server answered ${response.status}${page ? "" : ", with no text"}`,
        ]);
        return { status: response.ok ? "ok" : "error", output };
      }
      url = new URL(location, url);
      if (!/^https?:$/.test(url.protocol))
        throw new FarhandError("invalid", `It redirects to ${url.protocol}, which is not the web.`);
      await permit({ kind: "web", target: url.href });
    }
    throw new FarhandError("invalid", `It redirects more than ${MAX_REDIRECTS} times.`);
  },
});

async function toText(bytes: Uint8Array, contentType: string | null): Promise<string> {
  const { essence, params } = new MIMEType(contentType ?? "text/plain");
  if (!/^text\/|json|xml|yaml|javascript/.test(essence))
    throw new FarhandError("invalid", `It is ${essence}, which is not text.`);
  const charset = params.get("charset") ?? "utf-8";
  // Node 20 decodes Windows-1252, the web's commonest legacy charset, as Latin-1, which loses € and quotes.
  const text =
    normalizeEncoding(charset) === "windows-1252"
      ? legacyHookDecode(bytes, charset)
      : new TextDecoder(charset).decode(bytes);
  return essence.includes("html") ? htmlToText(text) : text;
}

const Hit = z.object({
  title: z.string(),
  url: z.string(),
  content: z.string().nullish(),
  description: z.string().nullish(),
});
/** The answer of SearXNG or of Brave. */
const SearchAnswer = z.object({
  results: z.array(Hit).optional(),
  web: z.object({ results: z.array(Hit) }).optional(),
});

const SearchInput = z.object({ query: z.string().min(1).max(400) });

export function webSearch({
  type,
  base_url = "https://api.search.brave.com",
  api_key_env,
}: NonNullable<Config["search"]>) {
  return defineTool({
    name: "web_search",
    description: "Search the web. Use web_fetch to read a result.",
    input: SearchInput,
    effects: ({ query }) => [{ kind: "web", target: query }],
    async run({ query }, { signal }) {
      const key = api_key_env && process.env[api_key_env];
      if (api_key_env && !key)
        throw new FarhandError(
          "config",
          `The search service needs ${api_key_env} in the daemon's environment.`,
        );
      const base = base_url.replace(/\/+$/, "");
      const url = new URL(
        type === "brave"
          ? `${base.replace(/\/res\/v1$/, "")}/res/v1/web/search`
          : `${base}/search?format=json`,
      );
      url.searchParams.set("q", query);
      const headers = {
        accept: "application/json",
        ...(key && type === "brave" && { "x-subscription-token": key }),
      };

      const { response, bytes } = await download(url, signal, headers);
      if (!response.ok) {
        const hint =
          type === "searxng" && response.status === 403
            ? " Add json to search.formats in its settings.yml."
            : "";
        throw new FarhandError("config", `The search service answered ${response.status}.${hint}`);
      }
      const { results, web } = SearchAnswer.parse(JSON.parse(bytes.toString()));
      const hits = (results ?? web?.results ?? []).slice(0, MAX_RESULTS);
      const blocks = hits.map(({ title, url, content, description }) =>
        [title, url, content ?? description ?? ""].join("\n"),
      );
      return clipOutput(blocks.join("\n\n").replace(/<\/?strong>/g, "")) || "Nothing found.";
    },
  });
}

/** One GET, bounded in size and time. It follows no redirect, because the gate judged this URL alone. */
async function download(url: URL, signal: AbortSignal, headers: Record<string, string> = {}) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error("no whole answer came within 30 s")), TIMEOUT_MS);
  const stop = () => late.abort(signal.reason);
  signal.addEventListener("abort", stop);
  try {
    const response = await fetch(url, { headers, redirect: "manual", signal: late.signal });
    const pieces: Uint8Array[] = [];
    let size = 0;
    for await (const piece of response.body ?? []) {
      pieces.push(piece);
      size += piece.length;
      if (size > MAX_BYTES) break;
    }
    return { response, bytes: Buffer.concat(pieces).subarray(0, MAX_BYTES), cut: size > MAX_BYTES };
  } catch (error) {
    signal.throwIfAborted();
    const why = rootCause(error);
    throw new FarhandError("offline", `Could not fetch from ${url.origin}: ${why}.`, { cause: error });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}
