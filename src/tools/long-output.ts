import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { clipOutput, fitsModel } from "../agent/clip.ts";
import { makeParentFolder } from "../platform/files.ts";
import { messageOf } from "../protocol/errors.ts";
import { randomId } from "../protocol/ids.ts";

/** Cuts text that is too long for a model, and saves the whole where the session can read and search it. */
export function clipAndSave(text: string, outputDirectory: string): string {
  if (fitsModel(text)) return text;
  const file = join(outputDirectory, `${randomId().slice(0, 8)}.txt`);
  try {
    makeParentFolder(file);
    writeFileSync(file, text, { mode: 0o600 });
  } catch (error) {
    return clipOutput(text, `It could not be saved: ${messageOf(error)}`);
  }
  return clipOutput(text, `All of it is in ${file}`);
}
