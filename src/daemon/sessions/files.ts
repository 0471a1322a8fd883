import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Paths } from "../../config/paths.ts";
import { removeFromHistory } from "../../config/prompt-history.ts";
import type { SessionStore } from "./store.ts";

/** Where a session's saved output and attachments are kept. */
export function filesOf(session: string, paths: Paths): string {
  return join(paths.sessionFiles, session);
}

export function eraseSession(session: string, store: SessionStore, paths: Paths): void {
  for (const folder of [filesOf(session, paths), join(paths.undo, session)])
    rmSync(folder, { recursive: true, force: true });
  store.delete(session);
  try {
    removeFromHistory(paths.promptHistory, session);
  } catch {
    // Deleting is how a full disk gets room, so a history that can't be rewritten must not make it fail.
  }
}
