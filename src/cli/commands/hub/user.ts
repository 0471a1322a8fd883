import { type Command, Option } from "commander";
import { parse } from "../../../base/errors.ts";
import { formatCredits, parseCredits } from "../../../protocol/credits.ts";
import type { Permission } from "../../../protocol/http.ts";
import { UserChange } from "../../../protocol/routes/admin.ts";
import { DEFAULT_PORT, hubUrl, someOf } from "../../parsing/values.ts";
import { print, printJson, printTable, remark } from "../../process/output.ts";
import { withHubDatabase, workspaceOption } from "./database.ts";

interface AddOptions {
  workspace: string;
  admin?: boolean;
  allow?: Permission[];
  email?: string;
}

export function userCommand(user: Command): void {
  user.description("Manage users");
  const usual = `http://127.0.0.1:${DEFAULT_PORT}`;
  const publicUrl = () =>
    new Option("--public-url <url>", "where the browser reaches the hub")
      .env("FARHAND_PUBLIC_URL")
      .argParser(hubUrl)
      .default(new URL(usual), usual);
  user
    .command("add <name>")
    .description("Add a user, or give one more rights")
    .option("--admin", "make them an admin of the hub")
    .option("--allow <permissions>", "run, terminal, or both with a comma", someOf(["run", "terminal"]))
    .option("--email <address>", "what single sign-on will know them by")
    .addOption(workspaceOption())
    .action(add);
  user.command("list").description("List the users").option("--json", "print JSON").action(list);
  user
    .command("link <name>")
    .description("Print a link that signs a browser in, once")
    .addOption(publicUrl())
    .addOption(workspaceOption())
    .action(link);
  user
    .command("invite <name>")
    .description("Print a link with which they set a new password")
    .addOption(publicUrl())
    .action(invite);
  user
    .command("disable <name>")
    .description("Shut a user out")
    .action((name) => setDisabled(name, true));
  user
    .command("enable <name>")
    .description("Let them back in")
    .action((name) => setDisabled(name, false));
  user.command("sign-out <name>").description("Sign a user out everywhere").action(signOut);
  user
    .command("budget <name> <credits>")
    .description('Set their credits for each month, or "none"')
    .action(setBudget);
}

async function add(name: string, { admin = false, allow: permissions = [], ...options }: AddOptions) {
  const { recordChange } = await import("../../../hub/audit.ts");
  const { addMember } = await import("../../../hub/auth/users.ts");
  const { updateUser } = await import("../../../hub/team/people.ts");
  const { email } = parse(UserChange, { email: options.email }, "--email");
  return withHubDatabase(async (acting) => {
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

async function list({ json }: { json?: boolean }) {
  const { listUsers } = await import("../../../hub/team/people.ts");
  return withHubDatabase(async ({ db }) => {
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

async function link(name: string, { workspace, publicUrl }: { workspace: string; publicUrl: URL }) {
  const { recordChange } = await import("../../../hub/audit.ts");
  const { signInLink } = await import("../../../hub/auth/sign-in-link.ts");
  const { memberNamed } = await import("../../../hub/auth/users.ts");
  return withHubDatabase(async (acting) => {
    const member = await memberNamed(acting.db, name, workspace);
    await recordChange(acting, "user.link", member.user.name);
    print(await signInLink(acting.db, member, publicUrl.href));
  });
}

async function invite(name: string, { publicUrl }: { publicUrl: URL }) {
  const { invitationLink } = await import("../../../hub/auth/passwords.ts");
  const { requireUser } = await import("../../../hub/auth/users.ts");
  return withHubDatabase(async (acting) =>
    print(await invitationLink(acting, await requireUser(acting.db, name), publicUrl.href)),
  );
}

async function setDisabled(name: string, disabled: boolean) {
  const { updateUser } = await import("../../../hub/team/people.ts");
  return withHubDatabase(async (acting) => {
    await updateUser(acting, name, { disabled });
    print(`${name} is ${disabled ? "disabled" : "enabled"}.`);
  });
}

async function signOut(name: string) {
  const { signOutEverywhere } = await import("../../../hub/auth/browser-session.ts");
  const { requireUser } = await import("../../../hub/auth/users.ts");
  return withHubDatabase(async (acting) => {
    await signOutEverywhere(acting, await requireUser(acting.db, name));
    print(`${name} is signed out everywhere. Their API keys still work.`);
  });
}

async function setBudget(name: string, credits: string) {
  const { updateUser } = await import("../../../hub/team/people.ts");
  const budget = credits.trim().toLowerCase() === "none" ? null : parseCredits(credits);
  return withHubDatabase(async (acting) => {
    await updateUser(acting, name, { budget });
    print(`${name} has ${budget === null ? "no budget" : `${formatCredits(budget)} credits a month`}.`);
  });
}
