import { type Command, Option } from "commander";
import { parse } from "../../../base/errors.ts";
import type { ActorContext } from "../../../hub/auth/audit.ts";
import { formatCredits, parseCredits } from "../../../protocol/credits.ts";
import type { Permission } from "../../../protocol/http.ts";
import { UserChange } from "../../../protocol/routes/admin.ts";
import { DEFAULT_PORT, hubUrl, someOf } from "../../parsing/values.ts";
import { print, printJson, printTable, remark } from "../../process/output.ts";
import { manageHub, setUpHub, workspaceOption } from "./database.ts";

interface AddOptions {
  workspace: string;
  admin?: boolean;
  allow?: Permission[];
  email?: string;
}

export function userCommand(user: Command): void {
  user.description("Manage users");
  const publicUrl = () =>
    new Option("--public-url <url>", "where the browser reaches the hub, if not at the hub's own address")
      .env("FARHAND_PUBLIC_URL")
      .argParser(hubUrl);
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
  user.command("rename <name> <new-name>").description("Give a user another name").action(rename);
  user
    .command("delete <name>")
    .description("Delete a user, with their keys, their runs and the hub's copies of their chats")
    .option("--remove-machines", "also remove the machines that they own")
    .action(remove);
}

function add(name: string, { admin = false, allow: permissions = [], ...options }: AddOptions) {
  const { email } = parse(UserChange, { email: options.email }, "--email");
  return withUsers(async (hub, context) => {
    const before = await context.db.selectFrom("workspaces").select("id").execute();
    const { user, workspace } = await hub.addMember(context.db, {
      name,
      workspace: options.workspace,
      admin,
      permissions,
    });
    await hub.recordChange(context, "user.add", user.name, {
      workspace: workspace.name,
      admin: user.admin,
      permissions: user.permissions,
    });
    if (email) await hub.updateUser(context, user.id, { email });
    const role = user.admin ? "an admin" : "a member";
    print(
      `${user.name} is ${role} in ${workspace.name}. Permissions: ${user.permissions.join(", ") || "none"}.`,
    );
    if (before.length > 0 && !before.some(({ id }) => id === workspace.id))
      remark(`There was no workspace ${workspace.name}, so it has been made.`, "yellow");
    if (!user.permissions.includes("run")) remark("To chat they need the run permission: add --allow run.");
  }, setUpHub);
}

function list({ json }: { json?: boolean }) {
  return withUsers(async (hub, { db }) => {
    const users = await hub.listUsers(db);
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

function link(name: string, { workspace, publicUrl }: { workspace: string; publicUrl?: URL }) {
  return withUsers(async (hub, context) => {
    const member = await hub.memberNamed(context.db, name, workspace);
    await hub.recordChange(context, "user.link", member.user.name);
    print(await hub.signInLink(context.db, member, await addressOf(context, publicUrl)));
  });
}

function invite(name: string, { publicUrl }: { publicUrl?: URL }) {
  return withUsers(async (hub, context) => {
    const user = await hub.requireUser(context.db, name);
    print(await hub.invitationLink(context, user, await addressOf(context, publicUrl)));
  });
}

/** Where a link should lead: to the URL that was given, or else to where the hub listens, or last did. */
async function addressOf({ db }: ActorContext, given: URL | undefined): Promise<string> {
  const { readSetting } = await import("../../../hub/store/settings.ts");
  const known = given?.href ?? (await readSetting(db, "address"));
  if (known) return known;
  remark(
    "The hub has not said where it listens, so this link has the usual address. --public-url gives another.",
  );
  return `http://127.0.0.1:${DEFAULT_PORT}/`;
}

function setDisabled(name: string, disabled: boolean) {
  return withUsers(async (hub, context) => {
    await hub.updateUser(context, name, { disabled });
    print(`${name} is ${disabled ? "disabled" : "enabled"}.`);
  });
}

function signOut(name: string) {
  return withUsers(async (hub, context) => {
    await hub.signOutEverywhere(context, await hub.requireUser(context.db, name));
    print(`${name} is signed out everywhere. Their API keys still work.`);
  });
}

function setBudget(name: string, credits: string) {
  const budget = credits.trim().toLowerCase() === "none" ? null : parseCredits(credits);
  return withUsers(async (hub, context) => {
    await hub.updateUser(context, name, { budget });
    print(`${name} has ${budget === null ? "no budget" : `${formatCredits(budget)} credits a month`}.`);
  });
}

function rename(name: string, newName: string) {
  return withUsers(async (hub, context) => {
    await hub.updateUser(context, name, { name: newName });
    print(`${name} is now ${newName}.`);
  });
}

function remove(name: string, { removeMachines = false }: { removeMachines?: boolean }) {
  return withUsers(async (hub, context) => {
    await hub.deleteUser(context, name, { removeMachines });
    print(`Deleted ${name}. The ledger and the audit log keep their entries.`);
  });
}

async function withUsers(
  work: (hub: Awaited<ReturnType<typeof loadHub>>, context: ActorContext) => Promise<void>,
  open = manageHub,
) {
  const hub = await loadHub();
  return open((context) => work(hub, context));
}

async function loadHub() {
  return {
    ...(await import("../../../hub/admin/people.ts")),
    ...(await import("../../../hub/auth/audit.ts")),
    ...(await import("../../../hub/auth/sign-in.ts")),
    ...(await import("../../../hub/auth/users.ts")),
  };
}
