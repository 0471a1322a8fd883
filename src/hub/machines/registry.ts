import { FarhandError } from "../../base/errors.ts";
import { LOCAL_PERSON } from "../../base/ids.ts";
import type { Enrolled, Enrolment } from "../../protocol/http.ts";
import type { Machine } from "../../protocol/records.ts";
import { type Acting, recordChange } from "../audit.ts";
import { type Credential, hashSecret, issueCredential, spendCredential } from "../auth/credentials.ts";
import { requireMember } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { exclusively } from "../store/locks.ts";
import { isoTime } from "../store/stamps.ts";
import type { Db, Tables } from "../store/tables.ts";

export async function listMachines(db: Db, workspace: string): Promise<Machine[]> {
  const rows = await db
    .selectFrom("machines")
    .leftJoin("users", "users.id", "machines.owner_id")
    .leftJoin("hubs", "hubs.id", "machines.hub_id")
    .selectAll("machines")
    .select(["users.name as owner_name", "hubs.seen as hub_seen"])
    .where("workspace_id", "=", workspace)
    .orderBy("hostname")
    .orderBy("machines.id")
    .execute();
  return rows.map(({ id, hostname, name, os, arch, version, ...row }) => ({
    id,
    hostname,
    name,
    online: row.hub_id !== null,
    labels: JSON.parse(row.labels),
    owner: row.owner_id === null ? null : { id: row.owner_id, name: row.owner_name ?? "" },
    os,
    arch,
    version,
    // A hub vouches for all its links at once, so that a heartbeat costs no write.
    last_seen: row.last_seen === null ? null : isoTime(Math.max(row.last_seen, row.hub_seen ?? 0)),
    audit: { entries: row.audit_entries, hash: row.audit_hash },
  }));
}

/** A machine of another workspace is not found, like one that doesn't exist. */
export async function requireMachine(db: Db, workspace: string, id: string): Promise<Tables["machines"]> {
  const query = db
    .selectFrom("machines")
    .selectAll()
    .where("id", "=", id)
    .where("workspace_id", "=", workspace);
  const machine = await query.executeTakeFirst();
  if (machine) return machine;
  throw new FarhandError("not_found", `There is no machine ${id} in this workspace.`);
}

/** Its owner or, if it is shared, the admins of its workspace. */
export async function approversOf(db: Db, id: string): Promise<string[]> {
  const machine = await db
    .selectFrom("machines")
    .select(["owner_id", "workspace_id"])
    .where("id", "=", id)
    .executeTakeFirst();
  if (!machine || machine.owner_id) return [machine?.owner_id ?? []].flat();
  const admins = await db
    .selectFrom("members")
    .innerJoin("users", "users.id", "members.user_id")
    .select("user_id")
    .where("workspace_id", "=", machine.workspace_id)
    .where((row) => row.or([row("members.admin", "=", 1), row("users.admin", "=", 1)]))
    .execute();
  return admins.map(({ user_id }) => user_id);
}

export function announceMachine({ bus }: HubContext, workspace: string, machine: string): void {
  bus.publish("workspace", workspace, { name: "machines.changed", params: { machine } });
}

/** Adds a machine, or takes it in again under the same id. Its earlier credential ends. */
export async function enrol(hub: HubContext & Acting, key: Credential, { id, proof, hostname }: Enrolment) {
  const { enrolled, ended } = await exclusively(hub.db, `machine ${id}`, async (db) => {
    const { user, workspace } = await requireMember(db, key);
    const known = await db
      .selectFrom("machines")
      .select(["proof_hash", "workspace_id"])
      .where("id", "=", id)
      .executeTakeFirst();
    if (known && known.proof_hash !== hashSecret(proof)) {
      throw new FarhandError("conflict", `Another machine is already enrolled with the id ${id}.`);
    }
    await spendCredential(db, key);
    if (known && known.workspace_id !== workspace.id) await dropTerminalChats(db, id);

    const owner = key.shared ? null : { id: user.id, name: user.name };
    const place = { workspace_id: workspace.id, owner_id: owner?.id ?? null, hostname };
    const fresh = { id, proof_hash: hashSecret(proof), labels: "{}", epoch: 0 };
    await db
      .insertInto("machines")
      .values({ ...place, ...fresh, audit_entries: 0, audit_hash: "", created: Date.now() })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(place))
      .execute();
    const ended = await db.deleteFrom("credentials").where("machine_id", "=", id).returning("id").execute();
    const credential = await issueCredential(db, { kind: "machine", workspace: workspace.id, machine: id });
    await recordChange({ db, actor: { ...hub.actor, name: user.name } }, "machine.enrol", hostname, {
      id,
      workspace: workspace.name,
      shared: !owner,
    });
    return { enrolled: { credential, owner, workspace } satisfies Enrolled, ended };
  });
  for (const credential of ended) hub.bus.publish("revoked", credential.id, null);
  announceMachine(hub, key.workspace_id, id);
  return enrolled;
}

/** They go with the machine, so the workspace that it leaves must not keep a copy that would go on growing. */
async function dropTerminalChats(db: Db, machine: string): Promise<void> {
  await db
    .deleteFrom("chats")
    .where((row) => row.and({ machine_id: machine, author_id: LOCAL_PERSON, deleted: 0 }))
    .execute();
}
