import type { DaemonParts } from "../methods.ts";
import { eraseSession } from "./files.ts";
import type { SessionRow } from "./summary.ts";

/** Deletes a session in which nothing runs, and tells its windows and the hub. */
export function deleteSession(
  { machine, store, subscriptions, listing }: DaemonParts,
  row: SessionRow,
): void {
  eraseSession(row.id, store, machine.paths);
  subscriptions.publishDeletion(row);
  listing.unshare(row.id);
}
