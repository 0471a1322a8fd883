import { setTimeout } from "node:timers/promises";
import { isKind } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { AuditHead } from "../../protocol/records.ts";
import { NO_ENTRIES } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";

/** The entries of one step go in one report. */
const GATHER_MS = 500;

/** Keeps the hub's head of the audit chain level with the machine's, for the life of one link. */
export function reportAudit(audit: AuditLog, peer: Peer, log: Log): void {
  let held: AuditHead | undefined;
  let busy = false;

  async function catchUp(): Promise<void> {
    await setTimeout(GATHER_MS, undefined, { ref: false });
    held ??= await peer.call("audit.extend", { after: NO_ENTRIES, digests: [] });
    while (held.entries < audit.head.entries) {
      const links = audit.linksAfter(held.entries);
      const before: number = held.entries;
      const after: AuditHead = links[0]?.after ?? held;
      held = await peer.call("audit.extend", { after, digests: links.map(({ digest }) => digest) });
      if (held.entries === before) break;
    }
    if (held.hash === audit.head.hash) busy = false;
    else
      log.warn(
        'The audit log is not the one that the hub has recorded. "farhand permissions audit --verify" says more.',
      );
  }

  audit.onAppend = () => {
    if (busy) return;
    busy = true;
    catchUp().catch((error) => {
      busy = false;
      if (!isKind(error, "offline", "lost", "unsupported"))
        log.error("Could not report the audit log", error);
    });
  };
  audit.onAppend();
}
