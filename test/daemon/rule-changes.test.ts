import { userInfo } from "node:os";
import { expect, test } from "vitest";
import { startFleet } from "../support/fleet.ts";
import { jsonLines, newHost } from "../support/host.ts";
import { writeFiles } from "../support/scratch.ts";

const { username } = userInfo();

async function changesOn(host) {
  const { stdout } = await host.run("permissions", "audit", "--decision", "change", "--json");
  return jsonLines(stdout).map(({ user, source, command }) => [user, source, command]);
}

test("with no daemon, each change by the command is in the audit log, and so is an edit between them", async () => {
  const host = newHost();
  await host.succeed("permissions", "deny", "execute_command(rm *)");
  writeFiles(host.farhandHome, { "permissions.yaml": "# none\n" });
  await host.succeed("permissions", "mode", "strict");
  expect(await changesOn(host)).toEqual([
    [username, "cli", "+ deny: execute_command(rm *)"],
    ["unknown", "file", "- deny: execute_command(rm *)"],
    [username, "cli", "- mode: default\n+ mode: strict"],
  ]);
});

test("a daemon records changes by the command, by hand and from while it was stopped, in one chain", async () => {
  const { hub, machine } = await startFleet();
  await machine.succeed("permissions", "ask", "web_fetch");
  machine.setRules({ dney: ["web_fetch"] });
  await expect.poll(() => changesOn(machine)).toHaveLength(2);
  await machine.daemon.kill("SIGTERM");
  machine.setRules({ deny: ["web_fetch"] });
  await machine.restart();
  expect(await changesOn(machine)).toEqual([
    [username, "cli", "+ ask: web_fetch"],
    ["unknown", "file", "+ a mistake"],
    ["unknown", "file", "- ask: web_fetch\n- a mistake\n+ deny: web_fetch"],
  ]);
  expect(await machine.succeed("permissions", "audit", "--verify")).toContain("intact");
  const remote = (await hub.connect()).call("audit.editing", { machine: machine.id, editing: true });
  await expect(remote).rejects.toMatchObject({ kind: "denied" });
});

test.for([
  ["CR line ends after a comment", "# mine\rdeny:\r  - web_fetch\r", /deny:\n {2}- web_fetch/],
  [
    "an entry with no dash",
    "deny:\n  - execute_command(rm *)\n    execute_command(dd *)\n",
    /permissions.yaml:2: .*more than one rule/,
  ],
  [
    "two rules on a line",
    "\ndeny: execute_command(rm *), execute_command(dd *)\n",
    /permissions.yaml:2: .*more than one rule/,
  ],
])("a file with %s loses no rule in silence", async ([, text, outcome]) => {
  const host = newHost();
  writeFiles(host.farhandHome, { "permissions.yaml": text });
  const { stdout, stderr } = await host.run("permissions", "list");
  expect(stdout + stderr).toMatch(outcome);
});
