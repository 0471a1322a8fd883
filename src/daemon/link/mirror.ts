import { pause } from "../../base/async.ts";
import { FarhandError, isKind } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import { withoutDeltas } from "../../protocol/events.ts";
import type { Handlers, MIRROR_METHODS } from "../../protocol/methods.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { AuditHead } from "../../protocol/records.ts";
import { NO_ENTRIES } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import { isForApprover } from "../cards/answers.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { SessionRow } from "../store/session-row.ts";

/** How long new audit entries are gathered, so that those of one step go in one report. */
const GATHER_MS = 500;

/** Lets the hub copy the sessions that were started through it and the visible terminal sessions, and no others. */
export function mirrorMethods(
  { store, visibility, sessions }: SessionServices,
  workspace: string,
): Omit<Handlers<typeof MIRROR_METHODS>, "link.upgrade"> {
  const isMirrored = (row: SessionRow) =>
    row.workspace === workspace || visibility.audienceOf(row) !== undefined;
  return {
    "link.ping": () => ({}),

    "mirror.heads"({ after = "" }) {
      let rows = store.mirrorable(workspace, after);
      while (rows.length > 0 && !rows.some(isMirrored))
        rows = store.mirrorable(workspace, rows.at(-1)?.id ?? "");
      return rows.filter(isMirrored).map((row) => ({
        session: row.id,
        seq: row.head,
        deleted: row.deleted === 1,
        audience: visibility.audienceOf(row),
      }));
    },

    "mirror.cards": () =>
      sessions
        .all()
        .filter(({ row }) => isMirrored(row))
        .flatMap(({ row, cards }) => {
          const audience = visibility.audienceOf(row);
          const drivers = {
            person: audience ? audience.sharer : row.author,
            approvers: audience?.approvers ?? false,
          };
          // A relayed card is reported by the machine that raised it.
          return cards.all
            .filter(({ kind }) => kind !== "relayed")
            .map((card) => ({
              session: row.id,
              card: card.id,
              kind: card.kind,
              ...(isForApprover(card) && !audience ? { approvers: true } : drivers),
            }));
        }),

    "mirror.read"({ session, after, anchor }) {
      const row = store.find(session);
      if (!row || !isMirrored(row) || row.deleted) {
        throw new FarhandError("not_found", `There is no session ${session}.`);
      }
      // A restored disk can grow a different log of the same length, so the position alone proves nothing.
      if (anchor && store.timeOf(session, anchor.seq) !== anchor.at) {
        throw new FarhandError(
          "conflict",
          `The machine's log of ${session} is not the one that the hub copied.`,
        );
      }
      return withoutDeltas(store.page(row, after));
    },
  };
}

/** Keeps the hub's head of the audit chain level with the machine's, for the life of one link. */
export function reportAudit(audit: AuditLog, peer: Peer, log: Log): void {
  let held: AuditHead | undefined;
  let busy = false;
  const closed = new AbortController();
  void peer.closed.then(() => closed.abort());

  async function catchUp(): Promise<void> {
    await pause(GATHER_MS, closed.signal);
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
