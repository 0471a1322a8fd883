// PDF.js uses built-ins that Node 20 lacks.
import "core-js/stable/index.js";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import mammoth from "mammoth";
import { extractText, getDocumentProxy } from "unpdf";
import * as z from "zod/mini";
import { messageOf } from "../../protocol/errors.ts";
import { htmlToText } from "../../tools/html.ts";

/* A program of its own: `extract pdf|docx FILE` prints a document's text. */

/** What PDF.js tells of a form field, a link or a comment. None of these is part of a page's text. */
const Annotation = z.partial(
  z.object({
    fieldName: z.string(),
    fieldValue: z.nullable(z.union([z.string(), z.array(z.string())])),
    url: z.string(),
    contentsObj: z.object({ str: z.string() }),
  }),
);

/** By way of HTML, since mammoth's plain text drops line breaks, footnotes, links and the shape of tables. */
async function textOfDocx(buffer: Buffer): Promise<string> {
  const { value } = await mammoth.convertToHtml(
    { buffer },
    {
      styleMap: ["comment-reference => sup"],
      convertImage: mammoth.images.imgElement(async () => ({ src: "" })),
    },
  );
  return htmlToText(value.replace(/ <a href="#\w+-ref-\d+">↑<\/a>/g, ""));
}

async function textOfPdf(buffer: Buffer): Promise<string> {
  const document = await getDocumentProxy(new Uint8Array(buffer), {
    // Its warnings would go to stdout.
    verbosity: 0,
    // Without these tables, Chinese, Japanese and Korean text is dropped.
    cMapUrl: join(import.meta.dirname, "cmaps/"),
    cMapPacked: true,
  });
  const pages: string[] = [];
  for (const [index, text] of (await extractText(document)).text.entries()) {
    const annotations = await (await document.getPage(index + 1)).getAnnotations();
    // Each button of a radio group repeats the group's value.
    pages.push([text, ...new Set(annotations.flatMap(describe))].join("\n").trim());
  }
  if (pages.every((text) => text === "")) return "";
  return pages
    .map((text, index) => text || `[Page ${index + 1} holds no text; it may be a scan]`)
    .join("\n\n");
}

function describe(annotation: unknown): string[] {
  const { fieldName, fieldValue, url, contentsObj } = Annotation.safeParse(annotation).data ?? {};
  if (fieldName) return [`[Form field ${fieldName}: ${[fieldValue].flat().join(", ") || "(empty)"}]`];
  if (url) return [`[Link: ${url}]`];
  return contentsObj?.str ? [`[Comment: ${contentsObj.str}]`] : [];
}

try {
  const [format, path = ""] = process.argv.slice(2);
  process.stdout.write(await (format === "docx" ? textOfDocx : textOfPdf)(await readFile(path)));
} catch (error) {
  process.stderr.write(`${messageOf(error).slice(0, 200)}\n`);
  process.exitCode = 1;
}
