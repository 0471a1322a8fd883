import { MIMEType } from "node:util";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding-lite.js";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import { HttpUrl } from "../protocol/http.ts";
import { download } from "./download.ts";
import { htmlToText } from "./html.ts";
import { clipAndSave } from "./output/long-output.ts";
import { showNuls, withRemark } from "./output/text.ts";

const MAX_REDIRECTS = 5;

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
        const output = [
          page.includes("\uFFFD") &&
            "Each \uFFFD may stand for bytes that are not in the charset that the server named",
          cut && "Only the first 2 MB were read",
          (!response.ok || !page) && `The server answered ${response.status}${page ? "" : ", with no text"}`,
        ]
          .filter((remark) => typeof remark === "string")
          .reduce(withRemark, clipAndSave(showNuls(page), context));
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
