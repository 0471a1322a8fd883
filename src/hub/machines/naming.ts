import { FarhandError } from "../../base/errors.ts";
import type { Params } from "../../protocol/methods.ts";
import { type Acting, recordChange } from "../audit.ts";
import type { Member } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { exclusively } from "../store/locks.ts";
import type { Db, Tables } from "../store/tables.ts";
import { announceMachine, listMachines, requireMachine } from "./registry.ts";

const MAX_LABELS = 64;

export async function updateMachine(
  hub: HubContext & Acting,
  member: Member,
  { machine: id, name, labels }: Params<"machines.update">,
) {
  await exclusively(hub.db, `names ${member.workspace.id}`, async (db) => {
    const machine = await requireOwn(db, member, id);
    if (name) await requireUnused(db, machine, name);
    const merged = Object.entries({ ...JSON.parse(machine.labels), ...labels }).filter(
      ([, value]) => value !== null,
    );
    if (merged.length > MAX_LABELS)
      throw new FarhandError("too_large", `A machine can have ${MAX_LABELS} labels.`);
    await db
      .updateTable("machines")
      .set({ name, labels: JSON.stringify(Object.fromEntries(merged)) })
      .where("id", "=", id)
      .execute();
    await recordChange({ ...hub, db }, "machine.update", machine.hostname, { name, labels });
  });
  announceMachine(hub, member.workspace.id, id);
}

/** Its credential and the hub's copies of its chats go with it. */
export async function removeMachine(hub: HubContext & Acting, member: Member, id: string): Promise<void> {
  const ended = await exclusively(hub.db, `machine ${id}`, async (db) => {
    await recordChange({ ...hub, db }, "machine.remove", (await requireOwn(db, member, id)).hostname, { id });
    const credentials = await db
      .selectFrom("credentials")
      .select("id")
      .where("machine_id", "=", id)
      .execute();
    await db.deleteFrom("machines").where("id", "=", id).execute();
    return credentials;
  });
  for (const credential of ended) hub.bus.publish("revoked", credential.id, null);
  announceMachine(hub, member.workspace.id, id);
}

async function requireUnused(db: Db, { id, workspace_id }: Tables["machines"], name: string): Promise<void> {
  const rival = (await listMachines(db, workspace_id)).find(
    (other) =>
      other.id !== id &&
      [other.hostname, other.name].some((known) => known?.toLowerCase() === name.toLowerCase()),
  );
  if (rival) throw new FarhandError("conflict", `"${name}" already names ${rival.hostname}.`);
}

async function requireOwn(db: Db, { user, workspace, workspaceAdmin }: Member, id: string) {
  const machine = await requireMachine(db, workspace.id, id);
  if (workspaceAdmin || machine.owner_id === user.id) return machine;
  throw new FarhandError("denied", `Only its owner or a workspace admin can change ${machine.hostname}.`);
}
