import type { DaemonParts } from "../methods.ts";
import type { Terminal } from "../terminals/terminal.ts";
import { eraseSession } from "./files.ts";
import type { SessionRow } from "./summary.ts";

/** A chat's running shells. A direct chat's passes to its successor, and a named one in its directory is no chat's. */
export function terminalsOf({ terminals, store }: DaemonParts, row: SessionRow): Terminal[] {
  const entries =
    row.kind === "direct"
      ? terminals
          .ofChat(row.directory)
          .filter(({ person, name }) => person === row.author && !name && !store.hasSuccessor(row))
      : terminals.ofChat(row.id);
  return entries.map(({ terminal }) => terminal);
}

/** Deletes a session in which nothing runs, and tells its windows and the hub. */
export function deleteSession(
  { machine, store, subscriptions, listing }: DaemonParts,
  row: SessionRow,
): void {
  eraseSession(row.id, store, machine.paths);
  subscriptions.publishDeletion(row);
  listing.unshare(row.id);
}
