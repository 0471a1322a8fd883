import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startHub } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { hubStore } from "../support/hub-store.ts";
import { deviceLogin, signIn } from "../support/sign-in.ts";

const loginsOn = ({ farhandHome }) =>
  Object.values(JSON.parse(readFileSync(join(farhandHome, "credentials.json"), "utf8")).logins);

async function logIn(hub, host, answer = {}) {
  const running = host.start(["login", hub.url]);
  const [, code] = await running.prints(/code=([A-Z-]{9})/);
  await hub.api("device.answer", { code, approve: true, ...answer });
  return running.exited;
}

test("an admin's device login can't manage the hub, and nor can anything that is made with it", async () => {
  const hub = await startHub();
  const login = await deviceLogin(hub);
  const { key: child } = await hub.api("keys.create", {}, login);
  const { workspace } = await hub.api("session.get");
  const other = await hub.api("keys.create", {}, await hub.addUser("dev"));
  const callers = [login, child].map((key) => (name, input) => hub.api(name, input, key));
  for (const call of [...callers, await signIn(hub, { key: child })]) {
    expect(await call("session.get")).toMatchObject({
      user: { name: "ops", admin: false },
      workspace_admin: true,
    });
    for (const [name, input] of [
      ["users.list"],
      ["members.put", { workspace: workspace.id, user: "dev", admin: true }],
      ["keys.create", { kind: "enrol", shared: true }],
    ])
      await expect(call(name, input), name).rejects.toThrow("can't manage the hub");
    await expect(call("keys.revoke", { key: other.id })).rejects.toMatchObject({ kind: "not_found" });
  }
});

test("a machine that is approved as a server keeps no login, and its earlier one is ended", async () => {
  const [hub, host] = [await startHub(), newHost()];
  await logIn(hub, host);
  const [{ key }] = loginsOn(host);
  expect(await logIn(hub, host, { machine_only: true })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Enrolled this machine/),
    stderr: expect.stringContaining("Removed the login of ops from this machine."),
  });
  expect(loginsOn(host)).toEqual([]);
  await expect(hub.api("session.get", {}, key)).rejects.toMatchObject({ kind: "auth" });
});

test("--machine-only removes a login that was given as a key, and leaves that key in force", async () => {
  const [hub, host] = [await startHub(), newHost()];
  await host.succeed("login", hub.url, "--key", hub.key);
  const { stderr } = await host.run("login", hub.url, "--key", hub.key, "--machine-only");
  expect([loginsOn(host), stderr]).toEqual([[], expect.stringContaining("still works elsewhere")]);
  await hub.api("session.get");
});

test("a device login that 0.1.0 stored, and what was made with it, lose the right to manage", async () => {
  const host = newHost();
  cpSync(join(import.meta.dirname, "../releases/stored/0.1.0/hub"), host.farhandHome, { recursive: true });
  const { query } = hubStore(host);
  await query(`
    INSERT INTO credentials (id, hash, kind, workspace_id, parent_id, login, shared, single_use, name, created)
    SELECT column1, column1, 'api', (SELECT id FROM workspaces), column2, column3, 0, 0, '', 0
    FROM (VALUES ('login', NULL, 1), ('child', 'login', 0), ('grandchild', 'child', 0))`);
  await host.succeed("hub", "key", "list");
  const limited = await query("SELECT id FROM credentials WHERE limited ORDER BY id");
  expect(limited.map(({ id }) => id)).toEqual(["child", "grandchild", "login"]);
});
