import { appendFileSync, existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { makeParentFolder } from "../../platform/files.ts";
import { checkAttachments, type Upload } from "../../protocol/attachments.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params } from "../../protocol/methods.ts";

/** At four bytes each, this many fit in a file's name. */
const NAME_CHARACTERS = 50;

/** Where an upload is saved among its session's files. The end of its name is kept, for the extension. */
export function uploadPath(ownFiles: string, { id, name }: Upload): string {
  const safe = [...name.replace(/[^\p{L}\p{N}._-]+/gu, "_")].slice(-NAME_CHARACTERS).join("");
  return join(ownFiles, "uploads", `${id}-${safe}`);
}

/** Adds a piece if it is the next one, so that a repeat changes nothing. Gives the file's length. */
export function storePiece(
  ownFiles: string,
  { upload, offset, data }: Omit<Params<"upload.put">, "session">,
): number {
  checkAttachments([upload]);
  const path = uploadPath(ownFiles, upload);
  if (!existsSync(path) && bytesIn(join(ownFiles, "uploads")) + upload.bytes > LIMITS.sessionUploadBytes)
    throw new FarhandError("too_large", "This session has 1 GB of uploads. Start another.");
  const held = sizeOf(path);
  if (offset !== held) return held;
  const piece = Buffer.from(data, "base64");
  const received = held + piece.length;
  if (received > upload.bytes)
    throw new FarhandError("invalid", `${upload.name} is longer than was announced.`);
  makeParentFolder(path);
  appendFileSync(path, piece, { mode: 0o600, flush: received === upload.bytes });
  return received;
}

export function wholeUpload(ownFiles: string, upload: Upload): string {
  const path = uploadPath(ownFiles, upload);
  if (existsSync(path) && sizeOf(path) === upload.bytes) return path;
  throw new FarhandError("not_found", `${upload.name} has not arrived whole. Attach it again.`);
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

function bytesIn(folder: string): number {
  return existsSync(folder)
    ? readdirSync(folder).reduce((sum, name) => sum + sizeOf(join(folder, name)), 0)
    : 0;
}
