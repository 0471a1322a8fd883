import { setImmediate } from "node:timers/promises";
import { FarhandError, parse } from "../../base/errors.ts";
import { parseObject } from "../../base/json.ts";
import { extendChain, sha256 } from "../../platform/hashes.ts";
import { AuditEntry, hashedPart } from "../../protocol/audit.ts";
import type { Params, Result } from "../../protocol/methods.ts";
import { abridged, type CallRange, foldCall, linkCalls, rowId } from "../../protocol/timeline.ts";
import { requireMachine } from "../machines/registry.ts";
import { deleteRows, findRow, updateRows } from "../store/rows.ts";
import { type Db, flag, type Tables } from "../store/tables.ts";
import { exclusively, unsynced } from "../store/transactions.ts";

// The copies of their audit logs that machines keep on the hub.

/** Of each machine's entries, the hub keeps the latest that fit, and each for this long after it came. */
export const KEPT = { bytes: 20_000_000, ms: 90 * 24 * 60 * 60 * 1000 };

export type Copy = Tables["audit_copies"];
type Received = AuditEntry & { remasked?: boolean };

/** A removed machine's id is free for anyone to enrol under. The proof keeps them from taking over its copy. */
export function copyIdOf({ workspace_id, id, proof_hash }: Tables["machines"]): string {
  return sha256(`${workspace_id} ${id} ${proof_hash}`).slice(0, 32);
}

/**
 * Adds entries to a machine's copy, and says where the copy stands. They can be read once they have led to the head that
 * the hub holds, which a long backlog does only with its last batch.
 */
export function extendCopy(
  database: Db,
  { workspace, id }: { workspace: string; id: string },
  { after, entries }: Params<"audit.copy">,
): Promise<Result<"audit.copy">> {
  const extend = async (db: Db) => {
    const machine = await requireMachine(db, workspace, id);
    const copy = await openCopy(db, machine);
    if (entries.length === 0 || after.entries < copy.checked) return { entries: copy.entries };

    const { head, received } = follow({ after, entries });
    const isLevel = head.entries >= machine.audit_entries;
    if (isLevel && head.hash !== machine.audit_hash)
      throw new FarhandError("conflict", "These entries are not the ones that the hub has recorded.");
    // After a break in the chain, nothing can vouch for the entries that were still waiting for their check.
    if (after.hash !== copy.hash)
      await db
        .deleteFrom("audit_entries")
        .where("copy_id", "=", copy.id)
        .where("n", ">", copy.checked)
        .execute();

    const bytes = await store(db, copy, received);
    const checked = isLevel ? { checked: head.entries, updated: Date.now() } : {};
    await updateRows(db, "audit_copies", { id: copy.id }, { ...head, bytes, ...checked });
    return { entries: head.entries };
  };
  return unsynced(database, (db) => exclusively(db, `machine ${id}`, extend));
}

/** Finds or makes a machine's copy. It notes the machine's names and owner, which are needed once the machine has gone. */
async function openCopy(db: Db, machine: Tables["machines"]): Promise<Copy> {
  const { workspace_id, hostname, name, labels, owner_id } = machine;
  const known = { hostname, name, labels, owner_id };
  const empty = { entries: 0, hash: "", checked: 0, bytes: 0, updated: Date.now() };
  return db
    .insertInto("audit_copies")
    .values({ id: copyIdOf(machine), workspace_id, machine_id: machine.id, ...known, ...empty })
    .onConflict((conflict) => conflict.column("id").doUpdateSet(known))
    .returningAll()
    .executeTakeFirstOrThrow();
}

/** Works out the head that a batch leads to, and reads the entries that it has the text of. */
function follow({ after, entries }: Params<"audit.copy">) {
  const received: Received[] = [];
  let head = after;
  for (const sent of entries) {
    head = extendChain(head, "line" in sent ? sha256(hashedPart(sent.line)) : sent.digest);
    const entry =
      "line" in sent
        ? parse(AuditEntry, parseObject(sent.line), "The audit entry")
        : sent.masked && { ...sent.masked, remasked: true };
    if (entry && (entry.n !== head.entries || entry.hash !== head.hash))
      throw new FarhandError("conflict", `Entry ${head.entries} does not follow the one before it.`);
    if (entry) received.push(entry);
  }
  return { head, received };
}

/** Stores entries, and drops the oldest that no longer fit. Gives how many bytes the copy has ever had. */
async function store(db: Db, copy: Copy, received: Received[]): Promise<number> {
  let { bytes } = copy;
  const rows = linkCalls(received).map(({ remasked, ...whole }): Tables["audit_entries"] => {
    const entry = abridged(whole);
    const text = JSON.stringify(entry);
    bytes += Buffer.byteLength(text);
    return {
      copy_id: copy.id,
      n: entry.n,
      first_n: entry.call,
      row_id: entry.call === entry.n && entry.decision !== "end" ? rowId(copy.machine_id, entry) : null,
      user_id: entry.user_id,
      user_name: entry.user.toLowerCase(),
      tool: entry.tool,
      entry: text,
      unchecked: flag(remasked),
      end_byte: bytes,
      received: Date.now(),
    };
  });
  if (rows.length > 0) await db.insertInto("audit_entries").values(rows).execute();
  await db
    .deleteFrom("audit_entries")
    .where("copy_id", "=", copy.id)
    .where("end_byte", "<=", bytes - KEPT.bytes)
    .execute();
  return bytes;
}

/** The calls in a copy. With `only`, they are that person's alone. */
export async function readCopy(db: Db, copy: Copy, range: CallRange, only: string | undefined) {
  const { after, before, user, tool, order, limit } = range;
  const checked = db
    .selectFrom("audit_entries")
    .select(["n", "first_n", "entry", "unchecked"])
    .where("copy_id", "=", copy.id)
    .where("n", "<=", copy.checked);
  let query = checked.where("row_id", ">", after ?? "").where("received", ">=", Date.now() - KEPT.ms);
  if (before !== undefined) query = query.where("row_id", "<", before);
  if (only !== undefined) query = query.where("user_id", "=", only);
  if (tool) query = query.where("tool", "=", tool);
  if (user)
    query = query.where((row) =>
      row.or([row("user_name", "=", user.toLowerCase()), row("user_id", "=", user)]),
    );
  const firsts = await query
    .orderBy("row_id", order === "oldest" ? "asc" : "desc")
    .limit(limit)
    .execute();
  if (firsts.length === 0) return [];

  const calls = new Map(firsts.map((first) => [first.n, { first, later: [] as typeof firsts }]));
  const entries = await checked.where("first_n", "in", [...calls.keys()]).execute();
  for (const row of entries.sort((a, b) => a.n - b.n))
    if (row.n > row.first_n) calls.get(row.first_n)?.later.push(row);
  const entryOf = ({ entry }: { entry: string }): AuditEntry => JSON.parse(entry);
  return [...calls.values()].map(({ first, later }) => ({
    ...foldCall(entryOf(first), later.map(entryOf)),
    from_copy: true,
    unchecked: [first, ...later].some((row) => row.unchecked === 1) || undefined,
  }));
}

/** Drops the entries that are past their time, and the copy of a machine that has gone once it is empty. */
export async function expireAuditCopies(db: Db, stopping: AbortSignal): Promise<void> {
  const cutoff = Date.now() - KEPT.ms;
  for (const { id, machine_id, updated } of await db.selectFrom("audit_copies").selectAll().execute()) {
    if (stopping.aborted) return;
    await db.deleteFrom("audit_entries").where("copy_id", "=", id).where("received", "<", cutoff).execute();
    if (updated < cutoff) {
      const machine = await findRow(db, "machines", { id: machine_id });
      if (!machine || copyIdOf(machine) !== id) await deleteRows(db, "audit_copies", { id });
    }
    // SQLite never yields by itself, and sockets are waiting.
    await setImmediate();
  }
}
