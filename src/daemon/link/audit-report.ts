import { unwatchFile, watchFile } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { pause } from "../../base/async.ts";
import { isKind } from "../../base/errors.ts";
import { extendChain } from "../../platform/hashes.ts";
import type { Log } from "../../platform/log.ts";
import {
  type AuditEntry,
  COPIED_AT_ONCE,
  COPIED_LINE_LENGTH,
  type CopiedEntry,
} from "../../protocol/audit.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { AuditHead } from "../../protocol/records.ts";
import { abridged } from "../../protocol/timeline.ts";
import { SessionAccess } from "../api/session-access.ts";
import { masked, NO_ENTRIES, readLines } from "../audit/entries.ts";
import type { SessionServices } from "../sessions/services.ts";

/** How long new audit entries are gathered, so that those of one step go in one report. */
const GATHER_MS = 500;
const CONFIG_POLL_MS = 1_000;
/** A batch for the copy stops growing here, so that a backlog doesn't hold up the link. */
const BATCH_LENGTH = 256_000;

type Dependencies = SessionServices & { log: Log };

/** Keeps the hub's head of the audit chain level with the machine's, and its copy if it has one, for the life of one link. */
export function reportAudit(deps: Dependencies, peer: Peer, workspace: string): void {
  const { audit, machine, log } = deps;
  const closed = new AbortController();
  let held: AuditHead | undefined;
  let copied: number | undefined;
  let [due, busy] = [false, false];

  /** Gives whether the hub then has this head. */
  async function extendTo(head: AuditHead): Promise<boolean> {
    held ??= await peer.call("audit.extend", { after: NO_ENTRIES, digests: [] });
    while (held.entries < head.entries) {
      const before: number = held.entries;
      const links = audit.linksAfter(before).filter(({ after }) => after.entries < head.entries);
      const after: AuditHead = links[0]?.after ?? held;
      held = await peer.call("audit.extend", { after, digests: links.map(({ digest }) => digest) });
      if (held.entries === before) break;
    }
    return held.hash === head.hash;
  }

  async function copyTo(head: AuditHead): Promise<void> {
    copied ??= (await peer.call("audit.copy", { after: NO_ENTRIES, entries: [] })).entries;
    while (copied < head.entries && machine.config().remote.audit_copy) {
      const before: number = copied;
      copied = (await peer.call("audit.copy", batchOf(deps, workspace, before, head))).entries;
      if (copied === before) break;
    }
  }

  /** It stays `busy` once the two logs differ, since no later report could mend that. */
  async function catchUp(): Promise<void> {
    while (due) {
      await pause(GATHER_MS, closed.signal);
      due = false;
      // The hub must hear of no entry that a power cut could still take back.
      const head = audit.sync();
      if (!(await extendTo(head))) {
        const advice = '"farhand permissions audit --verify" says more.';
        return log.warn(`The audit log is not the one that the hub has recorded. ${advice}`);
      }
      if (machine.config().remote.audit_copy) await copyTo(head);
    }
    busy = false;
  }

  function report(): void {
    due = true;
    if (busy || closed.signal.aborted) return;
    busy = true;
    catchUp().catch((error) => {
      busy = false;
      // A mistake in config.yaml is told to whoever calls next.
      if (!closed.signal.aborted && !isKind(error, "offline", "lost", "unsupported", "config"))
        log.error("Could not report the audit log", error);
    });
  }

  audit.onAppend = report;
  // A copy that is switched on starts at once, and not with the next entry.
  watchFile(machine.paths.config, { interval: CONFIG_POLL_MS, persistent: false }, report);
  void peer.closed.then(() => {
    closed.abort();
    unwatchFile(machine.paths.config, report);
  });
  report();
}

/** The next entries after the first `copied`, as far as they form an unbroken chain. A damaged line is passed over. */
function batchOf(
  deps: Dependencies,
  workspace: string,
  copied: number,
  head: AuditHead,
): Params<"audit.copy"> {
  const { machine } = deps;
  const access = new SessionAccess(deps);
  const approver = { person: { id: "", name: "" }, role: "other", approver: true, workspace } as const;

  /** The hub gets only what the machine's approvers could read through it. */
  function toSend(entry: AuditEntry, line: string, digest: string): CopiedEntry {
    if (!access.mayKnowOf({ session: entry.session, person: entry.user_id }, approver)) return { digest };
    const safe = entry.call === undefined ? masked(entry, machine.masker) : entry;
    const isWhole = line.length <= COPIED_LINE_LENGTH && isDeepStrictEqual(safe, entry);
    return isWhole ? { line } : { digest, masked: abridged(safe) };
  }

  const batch = { after: NO_ENTRIES, entries: [] as CopiedEntry[] };
  let last: string | undefined;
  let length = 0;
  for (const { entry, text, digest } of readLines(machine.paths.audit, copied + 1)) {
    if (!entry) continue;
    const after = { entries: entry.n - 1, hash: entry.previous };
    if (extendChain(after, digest).hash !== entry.hash) continue;
    if (entry.n > head.entries || (last !== undefined && last !== entry.previous)) break;
    if (last === undefined) batch.after = after;
    batch.entries.push(toSend(entry, text, digest));
    last = entry.hash;
    length += text.length;
    if (batch.entries.length === COPIED_AT_ONCE || length >= BATCH_LENGTH) break;
  }
  return batch;
}
