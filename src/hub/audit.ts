import type { HubAuditEntry } from "../protocol/routes/admin.ts";
import type { Parsed } from "../protocol/routes/table.ts";
import type { Bus } from "./relay/bus.ts";
import { isoTime, newEntry } from "./store/stamps.ts";
import type { Db } from "./store/tables.ts";

/** Someone at work on the hub, through a route or from its shell. */
export interface Acting {
  db: Db;
  bus: Bus;
  actor: { name: string; address?: string };
}

type Deed = Pick<HubAuditEntry, "kind" | "action" | "target"> & { detail?: object; once?: string };

/** Never give it a secret or a chat's text: every admin can read the log. */
export async function record(
  { db, actor }: Pick<Acting, "db" | "actor">,
  { detail = {}, once, ...deed }: Deed,
): Promise<void> {
  await db
    .insertInto("audit")
    .values({
      ...newEntry(),
      ...deed,
      actor: actor.name,
      address: actor.address ?? null,
      detail: JSON.stringify(detail),
      once: once ?? null,
    })
    .onConflict((conflict) => conflict.column("once").doNothing())
    .execute();
}

export function recordChange(
  acting: Pick<Acting, "db" | "actor">,
  action: string,
  target: string,
  detail?: object,
): Promise<void> {
  return record(acting, { kind: "change", action, target, detail });
}

export async function readAudit(
  db: Db,
  { before, limit, kind }: Parsed<"audit.list">,
): Promise<HubAuditEntry[]> {
  let query = db.selectFrom("audit").selectAll().orderBy("id", "desc").limit(limit);
  if (before) query = query.where("id", "<", before);
  if (kind) query = query.where("kind", "=", kind);
  return (await query.execute()).map(({ once: _once, at, detail, ...row }) => ({
    ...row,
    at: isoTime(at),
    detail: JSON.parse(detail),
  }));
}
