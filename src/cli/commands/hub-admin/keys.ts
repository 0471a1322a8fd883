import { createKey, expireKey, listKeys, revokeKey } from "../../../hub/auth/keys.ts";
import { memberNamed } from "../../../hub/auth/users.ts";
import type { Key } from "../../../protocol/routes/account.ts";
import { print, printJson, printTable } from "../../output/terminal.ts";
import { atHubShell } from "./shell.ts";

interface CreateOptions {
  workspace: string;
  enrol?: boolean;
  shared?: boolean;
  name?: string;
  /** In milliseconds. */
  expires?: number;
}

export function create(user: string, { workspace, enrol, shared, name, expires }: CreateOptions) {
  return atHubShell(async (acting) => {
    const member = await memberNamed(acting.db, user, workspace);
    print(
      (await createKey(acting, member, { kind: enrol ? "enrol" : "api", shared, name, lifetimeMs: expires }))
        .key,
    );
  });
}

export function list({ json }: { json?: boolean }) {
  return atHubShell(async ({ db }) => {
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

export function expire(id: string, afterMs: number) {
  const end = new Date(Date.now() + afterMs);
  return atHubShell(async (acting) => {
    await expireKey(acting, id, end.getTime());
    print(`The key ${id} ends at ${end.toISOString()}.`);
  });
}

export function revoke(id: string) {
  return atHubShell(async (acting) => {
    await revokeKey(acting, id);
    print(
      `Revoked the key ${id}, the keys and sign-ins made with it, and their work. Machines that it enrolled stay.`,
    );
  });
}
