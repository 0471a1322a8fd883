import { execFile } from "node:child_process";
import { constants } from "node:fs";
import { open, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { clipOutput, fitsModel } from "../../agent/clip.ts";
import { note } from "../../agent/context.ts";
import { type Attachment, formatBytes } from "../../protocol/attachments.ts";
import type { ContentPart } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { showNuls } from "../../tools/text.ts";

const SNIFFED_BYTES = 8_000;
const EXTRACT_SECONDS = 30;

/** The image formats that providers take, and PDF, each by how its files begin. */
const SIGNATURES = {
  "image/png": /^\x89PNG\r\n/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8[79]a/,
  "image/webp": /^RIFF.{4}WEBP/s,
  pdf: /^%PDF-/,
};

export type Format = keyof typeof SIGNATURES | "docx" | "text" | "binary";

export async function formatOf(path: string): Promise<Format> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(SNIFFED_BYTES)).finally(() => file.close());
  const start = buffer.toString("latin1", 0, bytesRead);
  const known = (Object.keys(SIGNATURES) as (keyof typeof SIGNATURES)[]).find((format) =>
    SIGNATURES[format].test(start),
  );
  if (known) return known;
  if (start.startsWith("PK") && /\.docx$/i.test(path)) return "docx";
  return start.includes("\0") && encodingOf(buffer) === "utf-8" ? "binary" : "text";
}

/** Windows programs export text as UTF-16, with a mark at its start. */
function encodingOf([first, second]: Buffer): string {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

async function readText(path: string): Promise<string> {
  const bytes = await readFile(path);
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

export type Content = Pick<Attachment, "kind" | "problem"> & { parts: ContentPart[] };

/** What a model is given of a file that has been saved among its session's own. */
export async function contentOf(path: string, name: string, bytes: number): Promise<Content> {
  const heading = `Attached: ${JSON.stringify(name)}, ${formatBytes(bytes)}, saved at ${path}`;
  const announce = (more = ""): ContentPart => ({ type: "text", text: note(`${heading}.${more}`) });
  const format = await formatOf(path);
  if (format === "binary") return { kind: "file", parts: [announce()] };
  if (format !== "text" && format !== "pdf" && format !== "docx")
    return { kind: "image", parts: [announce(), { type: "image", media_type: format, file: path }] };

  const extracted = format === "text" ? { text: await readText(path) } : await extract(format, path);
  if ("problem" in extracted)
    return { kind: "file", ...extracted, parts: [announce(` ${extracted.problem}`)] };
  const text = showNuls(extracted.text.replaceAll("\r\n", "\n"));
  const whole = format === "text" ? path : `${path}.txt`;
  if (whole !== path && !fitsModel(text)) await writeFile(whole, text, { mode: 0o600 });
  return { kind: "text", parts: [announce(), fileText(name, clipOutput(text, `All of it is in ${whole}.`))] };
}

export function fileText(name: string, text: string): ContentPart {
  return { type: "text", text: `<file name=${JSON.stringify(name)}>\n${text.replace(/\n$/, "")}\n</file>` };
}

/** In a process of its own, because a document can be made to exhaust its parser. */
async function extract(
  format: "pdf" | "docx",
  path: string,
): Promise<{ text: string } | { problem: string }> {
  const args = ["--max-old-space-size=512", join(import.meta.dirname, "extract.mjs"), format, path];
  const limits = { env: {}, timeout: EXTRACT_SECONDS * 1000, maxBuffer: LIMITS.savedOutputBytes };
  return promisify(execFile)(process.execPath, args, limits).then(
    ({ stdout }) => (stdout.trim() ? { text: stdout } : { problem: "It holds no text; it may be a scan." }),
    ({ code, stderr }) => ({
      problem: `Its text could not be read: ${code === 1 ? stderr.trim().split("\n").at(-1) : "it needs too much time or memory."}`,
    }),
  );
}
