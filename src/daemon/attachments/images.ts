import { readFileSync, statSync } from "node:fs";
import type { ImageReader } from "../../agent/context.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { LIMITS } from "../../protocol/limits.ts";

/** Every request carries its images again, so only the latest that one message could hold are shown. */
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
