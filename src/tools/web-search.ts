import * as z from "zod";
import { clipOutput } from "../agent/clip.ts";
import { defineTool } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import type { Config } from "../config/config.ts";
import { download } from "./download.ts";

const MAX_RESULTS = 10;

const Hit = z.object({
  title: z.string(),
  url: z.string(),
  content: z.string().nullish(),
  description: z.string().nullish(),
});
/** SearXNG's, or Brave's. */
const Answer = z.object({
  results: z.array(Hit).optional(),
  web: z.object({ results: z.array(Hit) }).optional(),
});

const Input = z.object({ query: z.string().min(1).max(400) });

export function webSearch({
  type,
  base_url = "https://api.search.brave.com",
  api_key_env,
}: NonNullable<Config["search"]>) {
  return defineTool({
    name: "web_search",
    description: "Search the web. Use web_fetch to read a result.",
    input: Input,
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
      const { results, web } = Answer.parse(JSON.parse(bytes.toString()));
      const hits = (results ?? web?.results ?? []).slice(0, MAX_RESULTS);
      const blocks = hits.map(({ title, url, content, description }) =>
        [title, url, content ?? description ?? ""].join("\n"),
      );
      return clipOutput(blocks.join("\n\n").replace(/<\/?strong>/g, "")) || "Nothing found.";
    },
  });
}
