import * as z from "zod";
import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "./limits.ts";

/** A file that a window uploads for a message. The window chooses its id. */
export const Upload = z.object({
  id: z.string().regex(/^[0-9a-f]{8,64}$/),
  name: z.string().min(1).max(1_000),
  bytes: z.int().nonnegative(),
});
export type Upload = z.infer<typeof Upload>;

/** An upload as the machine took it: shown to the model as an `image` or as `text`, or only saved as a `file`. */
export const Attachment = Upload.extend({
  kind: z.enum(["image", "text", "file"]).catch("file"),
  /** Why no text could be had from a document. */
  problem: z.string().optional(),
});
export type Attachment = z.infer<typeof Attachment>;

/** An `@path` as it was typed. What the file holds stays on the machine. */
export const Mention = z.object({
  path: z.string(),
  /** Why it was left out. Absent: the model has it. */
  problem: z.string().optional(),
});
export type Mention = z.infer<typeof Mention>;

/** Windows call this before they read a file, and the machine calls it again. */
export function checkAttachments(files: readonly Pick<Upload, "name" | "bytes">[]): void {
  const refuse = (what: string) => {
    throw new FarhandError("too_large", `${what} Copy it to the machine some other way, and name the path.`);
  };
  const large = files.find(({ bytes }) => bytes > LIMITS.attachmentBytes);
  if (large) refuse(`${large.name} is ${formatBytes(large.bytes)}, and an attachment can be 10 MB.`);
  const total = files.reduce((sum, { bytes }) => sum + bytes, 0);
  if (total > LIMITS.messageAttachmentBytes)
    refuse(`That makes ${formatBytes(total)} of attachments, and a message can have 25 MB.`);
  if (files.length > LIMITS.attachmentsPerMessage)
    throw new FarhandError("too_large", `A message can have ${LIMITS.attachmentsPerMessage} attachments.`);
}

/** Rounds up, so that a file just past a limit never seems to be at it. */
export function formatBytes(bytes: number): string {
  if (bytes < 1_000) return `${bytes} B`;
  return bytes < 1_000_000 ? `${Math.ceil(bytes / 1_000)} kB` : `${Math.ceil(bytes / 100_000) / 10} MB`;
}
