import { existsSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { lostIdentity, machineIdentity, readCredentials } from "../../config/credentials.ts";
import { machineMasker } from "../../config/mask-key.ts";
import type { Paths } from "../../config/paths.ts";
import { readHistory } from "../../config/prompt-history.ts";
import { trustedDirectories } from "../../config/trust.ts";
import { verifyAudit } from "../../daemon/audit/entries.ts";
import { auditObstacle, lesserDamage } from "../../daemon/machine/home.ts";
import { UndoJournal } from "../../daemon/project/undo/journal.ts";
import { openVault, type Vault } from "../../hub/store/vault.ts";
import { Damage, obstacleAt } from "../../platform/damage.ts";
import { readJson, readText } from "../../platform/files.ts";
import { PasswordHash } from "../../platform/hashes.ts";
import { type Database, inspectDatabase, lockObstacle } from "../../platform/sqlite.ts";
import { damaged, type Finding, fail, ok } from "./finding.ts";

/** Throws or returns the damage that it finds. */
type Look = (paths: Paths) => unknown;

/** The files without which work fails. Caches are not among them, since they heal when they are next used. */
const VITAL: Look[] = [
  readCredentials,
  machineIdentity,
  (paths) => lostIdentity(paths, readCredentials(paths)),
  machineMasker,
  trustedDirectories,
  (paths) => readJson(paths.password, PasswordHash),
  (paths) => obstacleAt(paths.instructions, "read"),
  (paths) => [paths.config, paths.permissions, paths.serviceEnvironment].map(inspectSettings),
  (paths) => [paths.lock, paths.onDemandLock, paths.takeoverLock].map(lockObstacle),
  inspectSessions,
  auditObstacle,
  inspectHub,
  ownVault,
];

/** Those that cost one feature, or some history. */
const LESSER: Look[] = [lesserDamage, (paths) => readHistory(paths.promptHistory), inspectUndo, inspectAudit];

/** Reads the files that Farhand keeps, as their users would. Gives a finding for each that is damaged. */
export function checkFiles(paths: Paths): Finding[] {
  const findings = [
    ...VITAL.flatMap((look) => findingsOf(look, paths, "fail")),
    ...LESSER.flatMap((look) => findingsOf(look, paths, "warn")),
  ];
  const distinct = findings.filter(
    ({ message }, at) => findings.findIndex((one) => one.message === message) === at,
  );
  return distinct.length > 0 ? distinct : [ok("Farhand's own files are sound.")];
}

function findingsOf(look: Look, paths: Paths, status: "warn" | "fail"): Finding[] {
  try {
    return [look(paths)].flat().flatMap((found) => (found instanceof Damage ? damaged(status, found) : []));
  } catch (error) {
    return [error instanceof Damage ? damaged(status, error) : fail(error, "Mend that, and run this again.")];
  }
}

/** A mistake in a person's own settings is the config check's to find. */
function inspectSettings(path: string): Damage | undefined {
  const obstacle = obstacleAt(path, "read");
  if (obstacle || !readText(path)?.includes("\0")) return obstacle;
  return new Damage(path, "is damaged: it has zero bytes", {
    step: "Restore it from a backup, or write it again.",
  });
}

function inspectSessions({ sessions }: Paths): void {
  inspectDatabase(sessions, (database) => {
    // SQLite's own check doesn't look inside a long value.
    const hasEvents = database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'events'").get();
    if (hasEvents && database.prepare("SELECT 1 FROM events WHERE NOT json_valid(body)").get())
      throw new Damage(sessions, "is damaged: one of its events can't be read");
  });
}

function inspectUndo(paths: Paths): void {
  if (!existsSync(paths.undo) || obstacleAt(paths.undo, "folder")) return;
  for (const session of readdirSync(paths.undo)) new UndoJournal(paths, session).read();
}

function inspectAudit(paths: Paths): Damage | undefined {
  const [fault] = auditObstacle(paths) ? [] : verifyAudit(paths.audit).faults;
  const step =
    'Work goes on. "farhand permissions audit --verify" lists each fault, and only a backup has the lost entries.';
  return fault ? new Damage(paths.audit, `is damaged: ${fault.replace(/\.$/, "")}`, { step }) : undefined;
}

function inspectHub(paths: Paths): Damage | undefined {
  const { hubDatabase, hubLock, hubSecret } = paths;
  if (!existsSync(dirname(hubDatabase))) return undefined;
  if (existsSync(hubSecret) && !existsSync(hubDatabase)) {
    const step = 'Run "farhand hub restore FOLDER" on a backup. Otherwise the hub starts empty.';
    return new Damage(hubDatabase, "is missing", { step });
  }
  inspectDatabase(hubDatabase, (database) => inspectHubSecret(paths, database));
  return lockObstacle(hubLock);
}

/** Undefined: the hub has not started yet, or is given FARHAND_SECRET. */
function ownVault(paths: Paths): Vault | undefined {
  return process.env.FARHAND_SECRET || !existsSync(paths.hubSecret)
    ? undefined
    : openVault(paths, { shared: false });
}

/** A hub that has lost its secret makes another, which opens none of the stored keys. */
function inspectHubSecret(paths: Paths, database: Database): void {
  const vault = ownVault(paths);
  if (!vault) return;
  const keys = database.prepare("SELECT api_key FROM models WHERE api_key IS NOT NULL").all();
  try {
    for (const { api_key } of keys) vault.open(api_key);
  } catch (cause) {
    const step = "Restore the old one from a backup and restart the hub, or enter the providers' keys again.";
    throw new Damage(paths.hubSecret, "is not the secret that the providers' keys were stored with", {
      step,
      cause,
    });
  }
}
