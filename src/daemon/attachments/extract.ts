import { readFile } from "node:fs/promises";
import mammoth from "mammoth";
import { messageOf } from "../../base/errors.ts";
import { htmlToText } from "../../tools/html.ts";
import { textOfPdf } from "./pdf.ts";

/* A program of its own: `extract pdf|docx FILE` prints a document's text. */

/** Converts by way of HTML, since mammoth's plain text drops line breaks, footnotes, links and the shape of tables. */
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

try {
  const [format, path = ""] = process.argv.slice(2);
  process.stdout.write(await (format === "docx" ? textOfDocx : textOfPdf)(await readFile(path)));
} catch (error) {
  process.stderr.write(`${messageOf(error).slice(0, 200)}\n`);
  process.exitCode = 1;
}
