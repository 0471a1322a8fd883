import { existsSync } from "node:fs";
import type { Command } from "commander";
import { FarhandError } from "../../../base/errors.ts";
import { absolutePath, farhandPaths } from "../../../config/paths.ts";
import type { Outcome } from "../../../hub/admin/restore.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { print, remark } from "../../process/output.ts";
import { shellActor, shellBacking } from "./database.ts";
import { printKeys } from "./key.ts";
import { hubElsewhere, refuseRootsFile } from "./whereabouts.ts";

export function backupCommand(command: Command): void {
  command
    .argument("<folder>")
    .description("Copy a SQLite hub, running or not, into a new folder")
    .addHelpText("after", examples("hub backup /var/backups/farhand/monday"))
    .action(backup);
}

export function restoreCommand(command: Command): void {
  command
    .argument("[folder]")
    .description("Put a backup in place of a stopped hub, and keep closed what was closed since")
    .option("--replaces <url>", "on PostgreSQL, after pg_restore: the database that was in use")
    .addHelpText(
      "after",
      examples(
        "hub restore /var/backups/farhand/monday",
        'hub restore --database "$RESTORED" --replaces "$FARHAND_DATABASE"',
      ),
    )
    .action(restore);
}

export function migrateCommand(command: Command): void {
  command
    .description("Copy a stopped SQLite hub to an empty PostgreSQL database")
    .addHelpText("after", examples("hub migrate --database postgres://farhand@db.internal/farhand"))
    .action(migrate);
}

async function backup(given: string): Promise<void> {
  const { backUp } = await import("../../../hub/admin/transfer.ts");
  if (shellBacking().database)
    throw new FarhandError("invalid", "This hub's database is PostgreSQL. Back it up with pg_dump.");
  const folder = absolutePath(given);
  const { hasSecret } = await backUp(farhandPaths(), folder);
  print(`Backed up to ${folder}.`);
  if (process.env.FARHAND_SECRET) remark("FARHAND_SECRET is not in it. A restored hub needs the same one.");
  else if (hasSecret) remark("It holds the hub's secret, which opens the providers' keys. Keep it private.");
}

async function restore(given: string | undefined, { replaces }: { replaces?: string }): Promise<void> {
  const { restoreFolder, restorePostgres } = await import("../../../hub/admin/restore.ts");
  const { database } = shellBacking();
  const paths = farhandPaths();
  if (database) {
    if (given !== undefined)
      throw new FarhandError(
        "invalid",
        "This hub's database is PostgreSQL. Restore it with pg_restore, and then run this with no folder.",
      );
    return report(await restorePostgres(paths, database, replaces, shellActor()));
  }
  if (given === undefined || replaces)
    throw new FarhandError(
      "invalid",
      replaces ? "--replaces is for PostgreSQL. Give --database too." : "Give the folder of a backup.",
    );
  const folder = absolutePath(given);
  refuseRootsFile(paths.hubDatabase);
  const elsewhere = !existsSync(paths.hubDatabase) && hubElsewhere();
  if (elsewhere)
    throw new FarhandError(
      "not_found",
      `There is no hub at ${paths.hubDatabase}. ${elsewhere} To restore here, set FARHAND_HOME.`,
    );
  const { kept, ...outcome } = await restoreFolder(paths, folder, shellActor());
  print(`Restored ${folder}.`);
  if (!kept) remark(`There was no hub at ${paths.hubDatabase}. It is there now.`);
  report(outcome);
  if (kept) remark(`The database that it replaced is at ${kept}. Delete that once all is well.`);
}

function report(outcome: Outcome): void {
  if ("closed" in outcome) {
    const counts = Object.entries(outcome.closed).flatMap(([what, count]) =>
      count ? `${what} ${count}` : [],
    );
    print(`What was closed since the backup stays closed: ${counts.join(", ") || "nothing was"}.`);
    return;
  }
  const { keys, people } = outcome.check;
  print(`The replaced database can't say what was closed since the backup (${outcome.because}).`);
  print("So every chat is private again, and everyone is signed out.");
  print(
    `\nCheck that these people may still come in, with the rights and passwords that they had then:\n${people.join(", ")}`,
  );
  if (keys.length === 0) return;
  print('\nCheck these keys, which work. "farhand hub key revoke ID" ends one.');
  printKeys(keys);
}

async function migrate(): Promise<void> {
  const { nameOfPostgres } = await import("../../../hub/store/open.ts");
  const { copyToPostgres } = await import("../../../hub/admin/transfer.ts");
  const { database } = shellBacking();
  if (!database)
    throw new FarhandError(
      "invalid",
      "Give the PostgreSQL database to move to, with --database or FARHAND_DATABASE.",
    );
  const paths = farhandPaths();
  const rows = await copyToPostgres(paths, database);
  print(`Copied ${rows} rows to ${nameOfPostgres(database)}.`);
  const secret =
    existsSync(paths.hubSecret) && !process.env.FARHAND_SECRET
      ? `FARHAND_SECRET set to the digits in ${paths.hubSecret}`
      : "the same FARHAND_SECRET";
  remark(`Start each hub with that --database, and ${secret}. The SQLite file is left as it was.`);
}
