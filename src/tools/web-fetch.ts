import { MIMEType } from "node:util";
import * as z from "zod";
import { clipOutput } from "../agent/clip.ts";
import { defineTool } from "../agent/tool.ts";
import { FarhandError } from "../protocol/errors.ts";
import { HttpUrl } from "../protocol/http.ts";
import { download } from "./download.ts";
import { showNuls, withRemark } from "./text.ts";

const MAX_REDIRECTS = 5;

export const webFetch = defineTool({
  name: "web_fetch",
  description: "Fetch a web page from this machine, as text.",
  input: z.object({ url: HttpUrl }),
  effects: ({ url }) => [{ kind: "web", target: new URL(url).href }],
  async run(input, { signal, permit }) {
    let url = new URL(input.url);
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const { response, bytes, cut } = await download(url, signal);
      const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!location) {
        const text = clipOutput(showNuls(await toText(bytes, response.headers.get("content-type"))));
        if (!response.ok)
          return { status: "error", output: withRemark(text, `The server answered ${response.status}`) };
        return cut ? withRemark(text, "Only the first 2 MB were read") : text;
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
  const text = new TextDecoder(params.get("charset") ?? "utf-8").decode(bytes);
  if (!essence.includes("html")) return text;
  const { convert } = await import("html-to-text");
  return convert(text, {
    wordwrap: false,
    limits: { maxDepth: 100 },
    selectors: [{ selector: "img", format: "skip" }],
  });
}
