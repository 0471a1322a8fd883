import { parse } from "../../../base/errors.ts";
import { recordChange } from "../../../hub/audit.ts";
import { signOutEverywhere } from "../../../hub/auth/browser-session.ts";
import { invitationLink } from "../../../hub/auth/passwords.ts";
import { signInLink } from "../../../hub/auth/sign-in-link.ts";
import { addMember, memberNamed, requireUser } from "../../../hub/auth/users.ts";
import { listUsers, updateUser } from "../../../hub/team/people.ts";
import { formatCredits, parseCredits } from "../../../protocol/credits.ts";
import type { Permission } from "../../../protocol/http.ts";
import { UserChange } from "../../../protocol/routes/admin.ts";
import { print, printJson, printTable, remark } from "../../output/terminal.ts";
import { atHubShell } from "./shell.ts";

interface AddOptions {
  workspace: string;
  admin?: boolean;
  allow?: Permission[];
  email?: string;
}

export function add(name: string, { admin = false, allow: permissions = [], ...options }: AddOptions) {
  const { email } = parse(UserChange, { email: options.email }, "--email");
  return atHubShell(async (acting) => {
    const before = await acting.db.selectFrom("workspaces").select("id").execute();
    const { user, workspace } = await addMember(acting.db, {
      name,
      workspace: options.workspace,
      admin,
      permissions,
    });
    await recordChange(acting, "user.add", user.name, {
      workspace: workspace.name,
      admin: user.admin,
      permissions: user.permissions,
    });
    if (email) await updateUser(acting, user.id, { email });
    const role = user.admin ? "an admin" : "a member";
    print(
      `${user.name} is ${role} in ${workspace.name}. Permissions: ${user.permissions.join(", ") || "none"}.`,
    );
    if (before.length > 0 && !before.some(({ id }) => id === workspace.id))
      remark(`There was no workspace ${workspace.name}, so it has been made.`, "yellow");
    if (!user.permissions.includes("run")) remark("To chat they need the run permission: add --allow run.");
  });
}

export function list({ json }: { json?: boolean }) {
  return atHubShell(async ({ db }) => {
    const users = await listUsers(db);
    if (json) return printJson(users);
    printTable(
      ["name", "role", "permissions", "credits this month", "workspaces"],
      users.map(({ name, admin, disabled, permissions, spent, budget, workspaces }) => [
        name,
        disabled ? { text: "disabled", style: "yellow" } : admin ? "admin" : "member",
        permissions.join(",") || "none",
        formatCredits(spent) + (budget === null ? "" : ` of ${formatCredits(budget)}`),
        workspaces.map((workspace) => workspace.name).join(", "),
      ]),
    );
  });
}

export function link(name: string, { workspace, publicUrl }: { workspace: string; publicUrl: URL }) {
  return atHubShell(async (acting) => {
    const member = await memberNamed(acting.db, name, workspace);
    await recordChange(acting, "user.link", member.user.name);
    print(await signInLink(acting.db, member, publicUrl.href));
  });
}

export function invite(name: string, { publicUrl }: { publicUrl: URL }) {
  return atHubShell(async (acting) =>
    print(await invitationLink(acting, await requireUser(acting.db, name), publicUrl.href)),
  );
}

export function setDisabled(name: string, disabled: boolean) {
  return atHubShell(async (acting) => {
    await updateUser(acting, name, { disabled });
    print(`${name} is ${disabled ? "disabled" : "enabled"}.`);
  });
}

export function signOut(name: string) {
  return atHubShell(async (acting) => {
    await signOutEverywhere(acting, await requireUser(acting.db, name));
    print(`${name} is signed out everywhere. Their API keys still work.`);
  });
}

export function setBudget(name: string, credits: string) {
  const budget = credits.trim().toLowerCase() === "none" ? null : parseCredits(credits);
  return atHubShell(async (acting) => {
    await updateUser(acting, name, { budget });
    print(`${name} has ${budget === null ? "no budget" : `${formatCredits(budget)} credits a month`}.`);
  });
}
