import type { Upload } from "../protocol/attachments.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Connection } from "./connection.ts";
import { deliver } from "./deliver.ts";

/** A file that a person has chosen for a message. */
export type Enclosure = Upload & { content: Blob };

/** Sends one piece at a time, so that no other stream on the link waits long. The machine says where to go on from. */
export async function uploadFiles(
  connection: Connection,
  session: string,
  files: readonly Enclosure[],
): Promise<Upload[]> {
  const uploads: Upload[] = [];
  for (const { content, ...upload } of files) {
    let offset = 0;
    do {
      const piece = new Uint8Array(
        await content.slice(offset, offset + LIMITS.uploadPieceBytes).arrayBuffer(),
      );
      const data = btoa(Array.from(piece, (byte) => String.fromCharCode(byte)).join(""));
      offset = (await deliver(connection, "upload.put", { session, upload, offset, data })).received;
    } while (offset < upload.bytes);
    uploads.push(upload);
  }
  return uploads;
}
