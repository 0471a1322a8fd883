import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Paths } from "../../config/paths.ts";
import { clearWay, Damage, obstacleAt } from "../../platform/damage.ts";
import type { Log } from "../../platform/log.ts";

/**
 * Readies the state folder for a daemon that holds its lock. What can be made afresh is cleared of whatever is in its way.
 * A fault in the audit log stops the start, since nothing may run unrecorded. Any other costs one feature, and is logged.
 */
export function prepareHome(paths: Paths, log: Log): void {
  for (const folder of [paths.keepers, paths.partials, paths.shellIntegration]) clearWay(folder, "folder");
  const files = [paths.socket, paths.askpass, reserveOf(paths), ...entriesOf(paths.shellIntegration)];
  for (const file of files) clearWay(file, "write");
  const obstacle = auditObstacle(paths);
  if (obstacle) throw obstacle;
  for (const { message } of lesserDamage(paths)) log.warn(message);
}

/** What keeps the audit log from being read, or its latest file and its head from being written. */
export function auditObstacle({ audit }: Paths): Damage | undefined {
  const closed = obstacleAt(audit, "folder");
  if (closed) return closed;
  const logs = entriesOf(audit).filter((path) => path.endsWith(".jsonl"));
  return [
    ...logs.map((path) => obstacleAt(path, path === logs.at(-1) ? "write" : "read")),
    obstacleAt(join(audit, "head"), "write"),
  ].find(Boolean);
}

/** The damage that a daemon can run with. */
export function lesserDamage(paths: Paths): Damage[] {
  const found = [paths.sessionFiles, paths.undo, paths.undone].flatMap(
    (path) => obstacleAt(path, "folder") ?? [],
  );
  // The reserve is made with the database, so it shows that there was one.
  if (existsSync(reserveOf(paths)) && !existsSync(paths.sessions)) {
    const step = "To have its chats back, stop the daemon, and restore it from a backup.";
    found.push(new Damage(paths.sessions, "is missing", { step }));
  }
  return found;
}

function reserveOf({ sessions }: Paths): string {
  return `${sessions}-reserve`;
}

function entriesOf(folder: string): string[] {
  return (existsSync(folder) ? readdirSync(folder).sort() : []).map((name) => join(folder, name));
}
