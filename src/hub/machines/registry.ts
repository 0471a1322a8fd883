import { FarhandError, FieldError } from "../../base/errors.ts";
import { LOCAL_PERSON, mintSessionId } from "../../base/ids.ts";
import { extendChain } from "../../platform/hashes.ts";
import type { Enrolment } from "../../protocol/http.ts";
import type { Params } from "../../protocol/methods.ts";
import type { AuditHead } from "../../protocol/records.ts";
import { type Actor, recordChange } from "../auth/audit.ts";
import { hashSecret, issueCredential, spendCredential } from "../auth/credentials.ts";
import type { CallContext, Origin } from "../auth/principal.ts";
import { type Member, requireMember } from "../auth/users.ts";
import type { HubContext } from "../context/context.ts";
import { deleteRows, findRow, findRows, updateRows } from "../store/rows.ts";
import { newRevision } from "../store/stamps.ts";
import type { Db, Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { candidatesFor } from "./listing.ts";
import { changingNames, clashOf, settleNames } from "./namesakes.ts";

const MAX_LABELS = 64;

/** A machine of another workspace is not found, like one that doesn't exist. */
export async function requireMachine(db: Db, workspace: string, id: string): Promise<Tables["machines"]> {
  const machine = await findRow(db, "machines", { id, workspace_id: workspace });
  if (machine) return machine;
  throw new FarhandError("not_found", `There is no machine ${id} in this workspace.`);
}

/** The ids of a machine's approvers: its owner or, if it is shared, the admins of its workspace. */
export async function approversOf(db: Db, id: string): Promise<string[]> {
  const machine = await findRow(db, "machines", { id });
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

export function announceMachine({ bus }: Pick<HubContext, "bus">, workspace: string, machine: string): void {
  bus.publish("workspace", workspace, { name: "machines.changed", params: { machine } });
}

/** Adds a machine, or takes it in again under the same id. Its earlier credential ends. */
export async function enrol(
  hub: HubContext & { actor: Actor & Origin },
  { id, proof, hostname, labels }: Enrolment,
) {
  const key = hub.actor.credential;
  const { enrolled, ended } = await changingNames(hub.db, key.workspace_id, id, async (db) => {
    const { user, workspace } = await requireMember(db, key);
    const known = await findRow(db, "machines", { id });
    if (known && known.proof_hash !== hashSecret(proof)) {
      throw new FarhandError("conflict", `Another machine is already enrolled with the id ${id}.`);
    }
    await spendCredential(db, key);
    // Terminal sessions move with their machine, so the workspace that it leaves must not keep copies that would grow.
    if (known && known.workspace_id !== workspace.id)
      await db
        .deleteFrom("chats")
        .where((row) => row.and({ machine_id: id, author_id: LOCAL_PERSON, deleted: 0 }))
        .where("id", "like", mintSessionId(id, "%"))
        .execute();

    const owner = key.shared ? null : { id: user.id, name: user.name };
    const place = {
      workspace_id: workspace.id,
      owner_id: owner?.id ?? null,
      hostname,
      labels: withLabels(known?.labels ?? "{}", labels),
      enrolled_with: key.id,
      revision: newRevision(),
    };
    const fresh = { id, proof_hash: hashSecret(proof), epoch: 0 };
    await db
      .insertInto("machines")
      .values({ ...place, ...fresh, audit_entries: 0, audit_hash: "", created: Date.now() })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(place))
      .execute();
    const placed = { ...place, id, name: known?.name ?? null };
    await settleNames(db, known, placed);
    const clash = await clashOf(db, placed);
    const ended = await db.deleteFrom("credentials").where("machine_id", "=", id).returning("id").execute();
    const credential = await issueCredential(db, { kind: "machine", workspace: workspace.id, machine: id });
    await recordChange({ db, actor: { ...hub.actor, name: user.name } }, "machine.enrol", hostname, {
      id,
      workspace: workspace.name,
      shared: !owner,
    });
    return { enrolled: { credential, owner, workspace, clash }, ended };
  });
  for (const credential of ended) hub.bus.publish("revoked", credential.id, null);
  announceMachine(hub, key.workspace_id, id);
  return enrolled;
}

export async function updateMachine(
  hub: CallContext,
  { machine: id, name, labels }: Params<"machines.update">,
) {
  await exclusively(hub.db, `names ${hub.actor.workspace.id}`, async (db) => {
    const machine = await requireOwn(db, hub.actor, id);
    if (name) await requireUnused(db, machine, name);
    const change = { name, labels: withLabels(machine.labels, labels), revision: newRevision() };
    await updateRows(db, "machines", { id }, change);
    if (name !== undefined) await settleNames(db, machine);
    await recordChange({ ...hub, db }, "machine.update", machine.hostname, { name, labels });
  });
  announceMachine(hub, hub.actor.workspace.id, id);
}

/** A machine's stored labels after these changes. Null removes one. */
export function withLabels(stored: string, changes: Record<string, string | null> = {}): string {
  const merged = Object.entries({ ...JSON.parse(stored), ...changes }).filter(([, value]) => value !== null);
  if (merged.length > MAX_LABELS)
    throw new FarhandError("too_large", `A machine can have ${MAX_LABELS} labels.`);
  return JSON.stringify(Object.fromEntries(merged));
}

/** Removes a machine, with its credential and the hub's copies of its chats. */
export async function removeMachine(hub: CallContext, id: string): Promise<void> {
  const removal = await changingNames(hub.db, hub.actor.workspace.id, id, async (db) => {
    const machine = await requireOwn(db, hub.actor, id);
    await recordChange({ ...hub, db }, "machine.remove", machine.hostname, { id });
    return deleteMachine(db, machine);
  });
  announceRemoval(hub, removal);
}

export interface Removal {
  machine: Tables["machines"];
  credentials: Tables["credentials"][];
}

/** Deletes a machine's row, and settles its namesakes' names. Call `announceRemoval` once that is committed. */
export function deleteMachine(database: Db, machine: Tables["machines"]): Promise<Removal> {
  return exclusively(database, `names ${machine.workspace_id}`, async (db) => {
    const credentials = await findRows(db, "credentials", { machine_id: machine.id });
    await deleteRows(db, "machines", { id: machine.id });
    await settleNames(db, machine);
    return { machine, credentials };
  });
}

export function announceRemoval(hub: Pick<HubContext, "bus">, { machine, credentials }: Removal): void {
  for (const { id } of credentials) hub.bus.publish("revoked", id, null);
  announceMachine(hub, machine.workspace_id, machine.id);
}

async function requireUnused(db: Db, { id, workspace_id }: Tables["machines"], name: string): Promise<void> {
  const rival = (await candidatesFor(db, workspace_id, name)).find(
    (other) =>
      other.id !== id &&
      [other.hostname, other.name].some((known) => known?.toLowerCase() === name.toLowerCase()),
  );
  if (rival) throw new FieldError("conflict", "name", `"${name}" already names ${rival.hostname}.`);
}

async function requireOwn(db: Db, { user, workspace, workspaceAdmin }: Member, id: string) {
  const machine = await requireMachine(db, workspace.id, id);
  if (workspaceAdmin || machine.owner_id === user.id) return machine;
  throw new FarhandError("denied", `Only its owner or a workspace admin can change ${machine.hostname}.`);
}

export function auditHead(db: Db, machine: string): Promise<AuditHead> {
  const query = db.selectFrom("machines").select(["audit_entries as entries", "audit_hash as hash"]);
  return query.where("id", "=", machine).executeTakeFirstOrThrow();
}

/** Extends a machine's audit chain from the head that the hub holds, so the machine can add to it but never replace it. */
export function extendAuditHead(database: Db, machine: string, { after, digests }: Params<"audit.extend">) {
  return exclusively(database, `machine ${machine}`, async (db): Promise<AuditHead> => {
    const held = await auditHead(db, machine);
    // A machine that is new to this hub may have rotated its first entries away.
    const start = held.entries === 0 ? after : held;
    if (digests.length === 0 || start.entries !== after.entries) return held;
    const head = digests.reduce(extendChain, start);
    await updateRows(db, "machines", { id: machine }, { audit_entries: head.entries, audit_hash: head.hash });
    return head;
  });
}
