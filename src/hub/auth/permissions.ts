import { FarhandError } from "../../base/errors.ts";
import { PERMISSION_TITLES, type Permission } from "../../protocol/http.ts";
import { readSetting, writeSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import { type ActorContext, recordChange } from "./audit.ts";
import type { Member } from "./users.ts";

const ADMINS_NAMED = 3;

export async function agentsAreOn(db: Db): Promise<boolean> {
  return (await readSetting(db, "agents")) === "on";
}

export async function setAgents(context: ActorContext, on: boolean): Promise<void> {
  await writeSetting(context.db, "agents", on ? "on" : "off");
  await recordChange(context, "agents.set", "hub", { on });
}

export async function requireAgents(db: Db): Promise<void> {
  if (await agentsAreOn(db)) return;
  throw await blocked(db, "Agents are switched off on this hub.", "Agents", "set agents on");
}

export async function requirePermission(db: Db, { user }: Member, permission: Permission): Promise<void> {
  if (user.permissions.includes(permission)) return;
  const name = /^[\w.@+-]+$/.test(user.name) ? user.name : "NAME";
  throw await blocked(
    db,
    `${user.name} lacks the "${PERMISSION_TITLES[permission]}" permission.`,
    "People",
    `user add ${name} --allow ${permission}`,
  );
}

/** A refusal that says who can lift it, and where. */
export async function blocked(db: Db, what: string, page: string, command: string): Promise<FarhandError> {
  const admins = await db
    .selectFrom("users")
    .select("name")
    .where("admin", "=", 1)
    .where("disabled", "=", 0)
    .orderBy("created")
    .limit(ADMINS_NAMED)
    .execute();
  const who = admins.length > 0 ? `An admin (${admins.map(({ name }) => name).join(", ")})` : "An admin";
  return new FarhandError(
    "denied",
    `${what} ${who} can change that under Admin → ${page}, or with "farhand hub ${command}".`,
  );
}
