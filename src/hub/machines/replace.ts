import { FarhandError } from "../../base/errors.ts";
import type { Params } from "../../protocol/methods.ts";
import { isTagged, nameOf } from "../../protocol/records.ts";
import { recordChange } from "../auth/audit.ts";
import type { CallContext } from "../auth/principal.ts";
import type { Member } from "../auth/users.ts";
import { findRow, updateRows } from "../store/rows.ts";
import { newRevision } from "../store/stamps.ts";
import type { Db, Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";
import { settleNames } from "./namesakes.ts";
import { announceRemoval, deleteMachine, requireMachine, withLabels } from "./registry.ts";

type Row = Tables["machines"];

/** Removes an offline machine, with its credential. Its successor gets its friendly name, its labels and its chats. */
export async function replaceMachine(hub: CallContext, wanted: Params<"machines.replace">): Promise<void> {
  const workspace = hub.actor.workspace.id;
  const removal = await exclusively(hub.db, `names ${workspace}`, async (db) => {
    const old = await requireMachine(db, workspace, wanted.machine);
    const successor = await requireMachine(db, workspace, wanted.successor);
    checkReplacement(hub.actor, old, successor);
    // The write is the check, so that a link which opens meanwhile either comes first or finds no machine.
    const offline = db.updateTable("machines").where("id", "=", old.id).where("hub_id", "is", null);
    if (!(await offline.set({ revision: newRevision() }).executeTakeFirst()).numUpdatedRows)
      throw new FarhandError(
        "conflict",
        `${nameOf(old)} is online. Only an offline machine can be replaced.`,
      );

    const inherited = {
      name: givenName(successor) ?? givenName(old),
      labels: withLabels(old.labels, JSON.parse(successor.labels)),
      revision: newRevision(),
    };
    await updateRows(db, "machines", { id: successor.id }, inherited);
    await handOverChats(db, old, successor);
    const removal = await deleteMachine(db, old);
    await settleNames(db, successor);
    await recordChange({ ...hub, db }, "machine.replace", old.hostname, {
      id: old.id,
      successor: successor.id,
    });
    return removal;
  });
  announceRemoval(hub, removal);
}

/** The machine in this workspace that now stands for a replaced one. Only the audit log remembers. */
export async function successorOf(db: Db, workspace: string, id: string): Promise<string | undefined> {
  const entries = await db
    .selectFrom("audit")
    .select("detail")
    .where("kind", "=", "change")
    .where("action", "=", "machine.replace")
    .orderBy("id")
    .execute();
  let latest = id;
  for (const { detail } of entries) {
    const replaced: { id: string; successor: string } = JSON.parse(detail);
    if (replaced.id === latest) latest = replaced.successor;
  }
  if (latest === id) return undefined;
  return (await findRow(db, "machines", { id: latest, workspace_id: workspace }))?.id;
}

function checkReplacement({ user, workspaceAdmin }: Member, old: Row, successor: Row): void {
  if (old.owner_id === null ? !workspaceAdmin : old.owner_id !== user.id) {
    const who = old.owner_id === null ? "a workspace admin" : "its owner";
    throw new FarhandError("denied", `Only ${who} can replace ${nameOf(old)}.`);
  }
  if (old.id === successor.id) throw new FarhandError("invalid", `${nameOf(old)} can't replace itself.`);
  // A machine's approvers read its terminal sessions, so another owner would be shown the old one's.
  if (old.owner_id !== successor.owner_id) {
    const whose = old.owner_id === null ? "shared" : "yours";
    throw new FarhandError(
      "denied",
      `${nameOf(old)} is ${whose}, and ${nameOf(successor)} is not. Enrol that one again as ${whose} first.`,
    );
  }
}

function givenName(machine: Row): string | null {
  return isTagged(machine) ? null : machine.name;
}

/** The chats keep their ids, which name the old machine, so no call about one reaches the successor. */
async function handOverChats(db: Db, old: Row, successor: Row): Promise<void> {
  // A direct chat would stand in for the successor's own, and could not go on.
  await updateRows(db, "chats", { machine_id: old.id, kind: "direct" }, { kind: "agent" });
  const change = { machine_id: successor.id, running: 0, revision: newRevision() } as const;
  await updateRows(db, "chats", { machine_id: old.id }, change);
}
