import { FarhandError } from "../../protocol/errors.ts";
import type { Permission } from "../../protocol/http.ts";
import { readSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import type { Member } from "./users.ts";

export async function agentsAreOn(db: Db): Promise<boolean> {
  return (await readSetting(db, "agents")) === "on";
}

export async function requireAgents(db: Db): Promise<void> {
  if (await agentsAreOn(db)) return;
  throw new FarhandError(
    "denied",
    'Agents are switched off on this hub. An admin can run "farhand hub set agents on" on the hub\'s machine.',
  );
}

const TITLES: Record<Permission, string> = { run: "Run commands", terminal: "Open a terminal" };

export function requirePermission({ user }: Member, permission: Permission): void {
  if (user.permissions.includes(permission)) return;
  throw new FarhandError(
    "denied",
    `${user.name} lacks the "${TITLES[permission]}" permission. An admin can grant it with "farhand hub user add ${user.name} --allow ${permission}".`,
  );
}
