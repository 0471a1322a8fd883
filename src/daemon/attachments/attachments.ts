import { execFile } from "node:child_process";
import { appendFileSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { clipOutput, fitsModel } from "../../agent/clip.ts";
import { type ImageReader, note } from "../../agent/context.ts";
import { FarhandError } from "../../base/errors.ts";
import { makeParentFolder } from "../../platform/files.ts";
import type { Attachment, ContentPart, LoggedEvent, Upload } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkAttachments, formatBytes } from "../../protocol/messages.ts";
import type { Sink } from "../../protocol/stream.ts";
import type { Masker } from "../../secrets/masker.ts";
import { formatOfFile } from "../../tools/files/format.ts";
import { maskEnds } from "../../tools/output/long-output.ts";
import { decodeFile, NOT_UTF8, withRemark } from "../../tools/output/text.ts";
import { sizeOf } from "../machine/disk.ts";
import type { Reserve } from "../store/reserve.ts";

/** How many characters of an upload's name are kept. At four bytes each, they fit in a file's name. */
const NAME_CHARACTERS = 50;
const EXTRACT_SECONDS = 30;

/** Where an upload is saved among its session's files. The end of its name is kept, for the extension. */
export function uploadPath(ownFiles: string, { id, name }: Upload): string {
  const safe = [...name.replace(/[^\p{L}\p{N}._-]+/gu, "_")].slice(-NAME_CHARACTERS).join("");
  return join(ownFiles, "uploads", `${id}-${safe}`);
}

/** Where an upload's bytes go, and how many of them are there already. */
export function uploadSink(ownFiles: string, upload: Upload, reserve: Reserve): { sink: Sink; held: number } {
  checkAttachments([upload]);
  const path = uploadPath(ownFiles, upload);
  const requireRoom = () => {
    if (!reserve.review()) throw reserve.fullError;
  };
  requireRoom();
  if (!existsSync(path) && bytesIn(join(ownFiles, "uploads")) + upload.bytes > LIMITS.sessionUploadBytes)
    throw new FarhandError("too_large", "This session has 1 GB of uploads. Start another.");
  makeParentFolder(path);
  const sink: Sink = {
    write(bytes, offset) {
      if (offset + bytes.length > upload.bytes)
        throw new FarhandError("invalid", `${upload.name} is longer than was announced.`);
      requireRoom();
      // A stream that was lost can still deliver after the next has begun, so only what is new is added.
      const held = sizeOf(path);
      if (held < offset) throw new FarhandError("not_found", `${upload.name} was removed as it arrived.`);
      appendFileSync(path, bytes.subarray(held - offset), { mode: 0o600 });
    },
    end: () => appendFileSync(path, "", { mode: 0o600, flush: true }),
  };
  return { sink, held: sizeOf(path) };
}

export function wholeUpload(ownFiles: string, upload: Upload): string {
  const path = uploadPath(ownFiles, upload);
  if (existsSync(path) && sizeOf(path) === upload.bytes) return path;
  throw new FarhandError("not_found", `${upload.name} has not arrived whole. Attach it again.`);
}

function bytesIn(folder: string): number {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.reduce((sum, name) => sum + sizeOf(join(folder, name)), 0);
}

type Content = Pick<Attachment, "kind" | "problem"> & { parts: ContentPart[] };

/** What a model is given of a file that has been saved among its session's own. */
export async function contentOf(path: string, { name, bytes }: Upload, masker: Masker): Promise<Content> {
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
