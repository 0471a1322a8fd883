// PDF.js uses built-ins that Node 20 lacks.
import "core-js/stable/index.js";
import { readFile } from "node:fs/promises";
import mammoth from "mammoth";
import { extractText, getDocumentProxy } from "unpdf";
import { messageOf } from "../../protocol/errors.ts";

/* A program of its own: `extract pdf|docx FILE` prints a document's text. */

async function textOf(format: string | undefined, buffer: Buffer): Promise<string> {
  if (format === "docx") return (await mammoth.extractRawText({ buffer })).value;
  // Its warnings would go to stdout.
  const document = await getDocumentProxy(new Uint8Array(buffer), { verbosity: 0 });
  return (await extractText(document)).text.join("\n\n");
}

try {
  const [format, path = ""] = process.argv.slice(2);
  process.stdout.write(await textOf(format, await readFile(path)));
} catch (error) {
  process.stderr.write(`${messageOf(error).slice(0, 200)}\n`);
  process.exitCode = 1;
}
