import { sql } from "kysely";
import { isNewer, VERSION } from "../../base/version.ts";
import { namesSeveral, resolveList } from "../../fleet/targets.ts";
import type { Nameable } from "../../fleet/targets-index.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Params, Result } from "../../protocol/methods.ts";
import type { Machine } from "../../protocol/records.ts";
import { partOf, type StampedList } from "../store/stamps.ts";
import { type Db, isoTime } from "../store/tables.ts";

/** Rises as a link opens and as it closes. The audit head is left out, since every command moves it. */
const STAMP = sql<number>`machines.created % 1000000007 + machines.revision + 2 * machines.epoch
  + case when machines.hub_id is null then 1 else 0 end`;

function machinesOf(db: Db, workspace: string) {
  return db.selectFrom("machines").where("workspace_id", "=", workspace);
}

function wholeRows(db: Db, workspace: string) {
  return machinesOf(db, workspace)
    .leftJoin("users", "users.id", "machines.owner_id")
    .leftJoin("hubs", "hubs.id", "machines.hub_id")
    .selectAll("machines")
    .select(["users.name as owner_name", "hubs.seen as hub_seen"]);
}

type WholeRow = Awaited<ReturnType<ReturnType<typeof wholeRows>["execute"]>>[number];

function toMachine({ id, hostname, name, os, arch, version, ...row }: WholeRow): Machine {
  return {
    id,
    hostname,
    name,
    online: row.hub_id !== null,
    labels: JSON.parse(row.labels),
    owner: row.owner_id === null ? null : { id: row.owner_id, name: row.owner_name ?? "" },
    os,
    arch,
    version,
    ...(version !== null && row.build !== OWN_BUILD && !isNewer(version, VERSION) && { behind: true }),
    // An online machine was seen when its hub last was, so that a machine's heartbeat costs no write.
    last_seen: row.last_seen === null ? null : isoTime(Math.max(row.last_seen, row.hub_seen ?? 0)),
    audit: { entries: row.audit_entries, hash: row.audit_hash },
  };
}

export async function listMachines(
  db: Db,
  workspace: string,
  { ids, keys, after, limit }: Params<"machines.list">,
): Promise<Machine[]> {
  if (ids?.length === 0 || keys?.length === 0) return [];
  let query = wholeRows(db, workspace).orderBy("hostname").orderBy("machines.id");
  if (ids) query = query.where("machines.id", "in", ids);
  if (keys) query = query.where("enrolled_with", "in", keys);
  if (after) query = query.where(sql<boolean>`(hostname, machines.id) > (${sql.join(after.split(","))})`);
  if (limit) query = query.limit(limit);
  return (await query.execute()).map(toMachine);
}

export function stampedMachines(db: Db, workspace: string): StampedList<Machine> {
  return {
    stamps: machinesOf(db, workspace).select(["id", STAMP.as("stamp")]),
    async read(keys) {
      const query = wholeRows(db, workspace).select(STAMP.as("stamp"));
      const rows = await query.where(partOf("machines.id"), "in", keys).execute();
      return rows.map((row) => ({ row: toMachine(row), stamp: row.stamp }));
    },
  };
}

/** The names of the machines that a list could mean. For one plain name, only of those that start as it does. */
export async function candidatesFor(db: Db, workspace: string, list: string): Promise<Nameable[]> {
  let query = machinesOf(db, workspace)
    .select(["id", "hostname", "name", "labels"])
    .orderBy("hostname")
    .orderBy("id");
  if (!namesSeveral(list)) {
    // SQL's own `lower` knows only ASCII, so the rest of the name is left to `resolveList`.
    const start = `${/^[\w .-]*/.exec(list.trim())?.[0].toLowerCase()}%`;
    query = query.where(
      sql<boolean>`(id like ${start} or lower(hostname) like ${start} or lower(name) like ${start})`,
    );
  }
  const needsLabels = list.includes("=");
  return (await query.execute()).map((row) => ({
    ...row,
    labels: needsLabels ? JSON.parse(row.labels) : {},
  }));
}

export async function resolveInWorkspace(
  db: Db,
  workspace: string,
  { list, among }: Params<"machines.resolve">,
): Promise<Result<"machines.resolve">> {
  const { machines, completions } = resolveList(await candidatesFor(db, workspace, list), list, among);
  const rest = machines.map(({ id }) => id);
  const ids = rest.splice(0, LIMITS.listedRows);
  const whole = new Map((await listMachines(db, workspace, { ids })).map((machine) => [machine.id, machine]));
  return { machines: ids.flatMap((id) => whole.get(id) ?? []), rest, completions };
}
