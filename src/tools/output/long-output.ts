import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { clipOutput, fitsModel } from "../../agent/clip.ts";
import type { ToolContext } from "../../agent/tool.ts";
import { messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { makeParentFolder } from "../../platform/files.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { KEY_LENGTH } from "../../secrets/key-blocks.ts";
import type { Masker } from "../../secrets/masker.ts";

/** How much text beside a cut is hidden, since a secret there may have lost its name. */
const MARGIN = KEY_LENGTH;

/**
 * Masks as much of a text as a model could be given. The log masks every result, but only what a tool has left of it,
 * so a tool masks before it cuts.
 */
export function maskEnds(text: string, masker: Masker): string {
  const end = LIMITS.toolOutputBytes;
  return text.length <= 2 * end
    ? masker.mask(text)
    : maskAroundGap(text.slice(0, end), text.slice(-end), masker);
}

export function maskAroundGap(head: string, tail: string, masker: Masker): string {
  const [start] = masker.maskParts([head.slice(0, -MARGIN), head.slice(-MARGIN)]);
  const [, end] = masker.maskParts([tail.slice(0, MARGIN), tail.slice(MARGIN)]);
  return `${start}\n[Cut here: the output is too long.]\n${end}`;
}

/** Cuts text that is too long for a model, and saves the whole where the session can read and search it. */
export function clipAndSave(whole: string, { outputDirectory, masker }: ToolContext): string {
  const text = maskEnds(whole, masker);
  if (fitsModel(text) && fitsModel(whole)) return text;
  const file = join(outputDirectory, `${randomId().slice(0, 8)}.txt`);
  try {
    makeParentFolder(file);
    writeFileSync(file, whole, { mode: 0o600 });
  } catch (error) {
    return clipOutput(text, `It could not be saved: ${messageOf(error)}`);
  }
  return clipOutput(text, `All of it is in ${file}`);
}
