import { type Command, Option } from "commander";
import type { Key } from "../../../protocol/routes/account.ts";
import { duration } from "../../parsing/values.ts";
import { print, printJson, printTable } from "../../process/output.ts";
import { manageHub, workspaceOption } from "./database.ts";

interface CreateOptions {
  workspace: string;
  enrol?: boolean;
  shared?: boolean;
  name?: string;
  /** In milliseconds. */
  expires?: number;
}

export function keyCommand(key: Command): void {
  key.description("Manage keys");
  key
    .command("create <user>")
    .description("Print a new API key, which acts as its user")
    .option("--enrol", "a key that can only enrol machines")
    .addOption(new Option("--shared", "the machines that it enrols have no owner").implies({ enrol: true }))
    .option("--name <text>", "what it is for")
    .option("--expires <time>", "how long it lasts, such as 12h or 90d", duration)
    .addOption(workspaceOption())
    .action(create);
  key.command("list").description("List the keys in force").option("--json", "print JSON").action(list);
  key
    .command("expire <id>")
    .description("Make a key end sooner")
    .argument("<time>", "from now, such as 12h or 7d", duration)
    .action(expire);
  key.command("revoke <id>").description("End a key now").action(revoke);
}

async function create(user: string, { workspace, enrol, shared, name, expires }: CreateOptions) {
  const { createKey } = await import("../../../hub/auth/keys.ts");
  const { memberNamed } = await import("../../../hub/auth/users.ts");
  return manageHub(async (context) => {
    const member = await memberNamed(context.db, user, workspace);
    const wanted = { kind: enrol ? "enrol" : "api", shared, name, lifetimeMs: expires } as const;
    print((await createKey(context, member, wanted)).key);
  });
}

async function list({ json }: { json?: boolean }) {
  const { listKeys } = await import("../../../hub/auth/keys.ts");
  return manageHub(async ({ db }) => {
    const keys = await listKeys(db);
    if (json) printJson(keys);
    else printKeys(keys);
  });
}

export function printKeys(keys: Key[]): void {
  const time = (iso: string | null) => (process.stdout.isTTY ? iso?.slice(0, 10) : iso) ?? "never";
  printTable(
    ["id", "kind", "user", "workspace", "used", "expires", "name"],
    keys.map((key) => [
      key.id,
      key.kind,
      key.user.name,
      key.workspace.name,
      time(key.last_used),
      time(key.expires),
      key.name,
    ]),
  );
}

async function expire(id: string, afterMs: number) {
  const { expireKey } = await import("../../../hub/auth/keys.ts");
  const end = new Date(Date.now() + afterMs);
  return manageHub(async (context) => {
    await expireKey(context, id, end.getTime());
    print(`The key ${id} ends at ${end.toISOString()}.`);
  });
}

async function revoke(id: string) {
  const { revokeKey } = await import("../../../hub/auth/keys.ts");
  return manageHub(async (context) => {
    await revokeKey(context, id);
    print(
      `Revoked the key ${id}, the keys and sign-ins made with it, and their work. Machines that it enrolled stay.`,
    );
  });
}
