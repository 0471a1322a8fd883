import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { farhandPaths } from "../../src/config/paths.ts";
import { tryLock } from "../../src/platform/sqlite.ts";
import { newHost } from "../support/host.ts";

const RELEASE = join(import.meta.dirname, "../releases/stored/0.1.0");
const { session } = JSON.parse(readFileSync(join(RELEASE, "told.json"), "utf8"));

/** A machine with the state that release 0.1.0 left, and no hub. */
function olderMachine() {
  const host = newHost();
  cpSync(join(RELEASE, "machine/state"), join(host.farhandHome, "state"), { recursive: true });
  return { ...host, paths: farhandPaths({ FARHAND_HOME: host.farhandHome }) };
}

function holdDaemonLock({ paths }) {
  const lock = tryLock(paths.lock);
  onTestFinished(lock.release);
}

test.for([
  ["sessions", "list"],
  ["sessions", "show", session],
  ["sessions", "delete", session],
  ["chat", "--continue", "-p", "hello"],
])("%s %s leaves a running daemon's older database as it is", async (args) => {
  const machine = olderMachine();
  holdDaemonLock(machine);
  const before = readFileSync(machine.paths.sessions);
  const { code, stderr } = await machine.run(...args);
  expect(code).toBe(1);
  expect(stderr).toContain("was written by an older Farhand. Restart the daemon");
  expect(readFileSync(machine.paths.sessions).equals(before)).toBe(true);
});

test("an older database is upgraded when no daemon runs, and can then be read beside one", async () => {
  const machine = olderMachine();
  expect(await machine.succeed("sessions", "list")).toContain(session);
  holdDaemonLock(machine);
  expect(await machine.succeed("sessions", "list")).toContain(session);
});

test("a rule that is added beside a running daemon leaves the audit log to that daemon", async () => {
  const machine = olderMachine();
  holdDaemonLock(machine);
  const log = join(machine.paths.audit, "audit-0000000001.jsonl");
  const before = readFileSync(log, "utf8");
  await machine.succeed("permissions", "deny", "execute_command(reboot)");
  expect(readFileSync(log, "utf8")).toBe(before);
});
