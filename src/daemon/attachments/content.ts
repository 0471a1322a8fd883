import { execFile } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { clipOutput, fitsModel } from "../../agent/clip.ts";
import { type ImageReader, note } from "../../agent/context.ts";
import { type Attachment, formatBytes } from "../../protocol/attachments.ts";
import type { ContentPart, LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Masker } from "../../secrets/masker.ts";
import { formatOfFile } from "../../tools/files/format.ts";
import { maskEnds } from "../../tools/output/long-output.ts";
import { decodeFile, NOT_UTF8, withRemark } from "../../tools/output/text.ts";

const EXTRACT_SECONDS = 30;

type Content = Pick<Attachment, "kind" | "problem"> & { parts: ContentPart[] };

/** What a model is given of a file that has been saved among its session's own. */
export async function contentOf(path: string, name: string, bytes: number, masker: Masker): Promise<Content> {
  const heading = `Attached: ${JSON.stringify(name)}, ${formatBytes(bytes)}, saved at ${path}`;
  const announce = (more = ""): ContentPart => ({ type: "text", text: note(`${heading}.${more}`) });
  const format = await formatOfFile(path);
  if (format.type === "binary") return { kind: "file", parts: [announce(` It is ${format.description}`)] };
  const { type } = format;
  if (type !== "text" && type !== "pdf" && type !== "docx")
    return { kind: "image", parts: [announce(), { type: "image", media_type: type, file: path }] };

  const extracted = type === "text" ? { bytes: await readFile(path) } : await extract(type, path);
  if ("problem" in extracted)
    return { kind: "file", ...extracted, parts: [announce(` ${extracted.problem}`)] };
  const { text, lossy } = decodeFile(extracted.bytes);
  const whole = type === "text" ? path : `${path}.txt`;
  const masked = maskEnds(text, masker);
  if (whole !== path && !(fitsModel(text) && fitsModel(masked)))
    await writeFile(whole, text, { mode: 0o600 });
  const clipped = clipOutput(masked, `All of it is in ${whole}.`);
  return {
    kind: "text",
    parts: [announce(), fileText(name, lossy ? withRemark(clipped, NOT_UTF8) : clipped)],
  };
}

export function fileText(name: string, text: string): ContentPart {
  return { type: "text", text: `<file name=${JSON.stringify(name)}>\n${text.replace(/\n$/, "")}\n</file>` };
}

/** Extracts a document's text in a process of its own, because a document can be made to exhaust its parser. */
async function extract(
  format: "pdf" | "docx",
  path: string,
): Promise<{ bytes: Buffer } | { problem: string }> {
  const args = [
    "--max-old-space-size=512",
    "--wasm-max-mem-pages=8192",
    join(import.meta.dirname, "extract.mjs"),
    format,
    path,
  ];
  const limits = { env: {}, timeout: EXTRACT_SECONDS * 1000, maxBuffer: LIMITS.savedOutputBytes };
  return promisify(execFile)(process.execPath, args, limits).then(
    ({ stdout }) =>
      stdout.trim() ? { bytes: Buffer.from(stdout) } : { problem: "It holds no text; it may be a scan." },
    ({ code, stderr }) => ({
      problem: `Its text could not be read: ${code === 1 ? stderr.trim().split("\n").at(-1) : "it needs too much time or memory."}`,
    }),
  );
}

/** Reads only the latest images, as many as one message could hold, since every request carries its images again. */
export function imageReader(history: readonly LoggedEvent[]): ImageReader {
  const shown = new Set<string>();
  let bytes = 0;
  for (const part of history.flatMap(({ machineOnly }) => machineOnly?.content ?? []).reverse()) {
    const found = part.type === "image" && statSync(part.file, { throwIfNoEntry: false });
    if (!found) continue;
    bytes += found.size;
    if (bytes <= LIMITS.messageAttachmentBytes) shown.add(part.file);
  }
  return (file) => (shown.has(file) ? readFileSync(file, "base64") : undefined);
}
