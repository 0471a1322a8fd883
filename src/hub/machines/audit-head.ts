import { extendChain } from "../../platform/hashes.ts";
import type { Params } from "../../protocol/methods.ts";
import type { AuditHead } from "../../protocol/records.ts";
import { exclusively } from "../store/locks.ts";
import type { Db } from "../store/tables.ts";

export function auditHead(db: Db, machine: string): Promise<AuditHead> {
  const query = db.selectFrom("machines").select(["audit_entries as entries", "audit_hash as hash"]);
  return query.where("id", "=", machine).executeTakeFirstOrThrow();
}

/** The hub works the new head out from its own, so a machine can add to its history but never replace it. */
export function extendAuditHead(database: Db, machine: string, { after, digests }: Params<"audit.extend">) {
  return exclusively(database, `machine ${machine}`, async (db): Promise<AuditHead> => {
    const held = await auditHead(db, machine);
    // A machine that is new to this hub may have rotated its first entries away.
    const start = held.entries === 0 ? after : held;
    if (digests.length === 0 || start.entries !== after.entries) return held;
    const head = digests.reduce(extendChain, start);
    await db
      .updateTable("machines")
      .set({ audit_entries: head.entries, audit_hash: head.hash })
      .where("id", "=", machine)
      .execute();
    return head;
  });
}
