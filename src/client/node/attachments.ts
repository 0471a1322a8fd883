import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { absolutePath } from "../../config/paths.ts";
import type { Upload } from "../../protocol/events.ts";
import { checkAttachments } from "../../protocol/messages.ts";

/** Reads this computer's files for a message, after checking that they fit beside those that it has `already`. */
export function readLocalAttachments(paths: readonly string[], already: readonly Upload[] = []) {
  const files = paths.map((given) => {
    const path = absolutePath(given);
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found?.isFile()) throw new FarhandError("not_found", `There is no file ${path} to attach.`);
    return { path, name: basename(path), bytes: found.size };
  });
  checkAttachments([...already, ...files]);
  return files.map(({ path, name }) => attachmentOf(name, readFileSync(path)));
}

export function attachmentOf(name: string, bytes: Buffer) {
  return { id: randomId(), name, bytes: bytes.length, content: new Blob([bytes]) };
}
