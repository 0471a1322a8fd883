import { checkAttachments, type Upload } from "../protocol/attachments.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Connection } from "./connection.ts";
import { deliver } from "./deliver.ts";

const BYTES_PER_CALL = 8_192;

/** A file that a person has chosen for a message. */
export type LocalAttachment = Upload & { content: Blob };

/** Sends one piece at a time, so that no other stream on the link waits long. The machine says where to go on from. */
export async function uploadFiles(
  connection: Connection,
  session: string,
  files: readonly LocalAttachment[],
): Promise<Upload[]> {
  checkAttachments(files);
  const uploads: Upload[] = [];
  // Once a piece has arrived, a link that is down between two pieces is waited for too.
  let sent = false;
  for (const { content, ...upload } of files) {
    let offset = 0;
    do {
      const piece = new Uint8Array(
        await content.slice(offset, offset + LIMITS.uploadPieceBytes).arrayBuffer(),
      );
      const params = { session, upload, offset, data: toBase64(piece) };
      offset = (await deliver(connection, "upload.put", params, { sent })).received;
      sent = true;
    } while (offset < upload.bytes);
    uploads.push(upload);
  }
  return uploads;
}

/** A browser has no Buffer, and a call takes only so many arguments. */
function toBase64(bytes: Uint8Array): string {
  let text = "";
  for (let at = 0; at < bytes.length; at += BYTES_PER_CALL)
    text += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + BYTES_PER_CALL));
  return btoa(text);
}
