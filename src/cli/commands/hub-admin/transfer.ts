import { existsSync } from "node:fs";
import { nameOfPostgres } from "../../../hub/store/open.ts";
import { backUp, copyToPostgres } from "../../../hub/store/transfer.ts";
import { absolutePath, farhandPaths } from "../../../platform/paths.ts";
import { FarhandError } from "../../../protocol/errors.ts";
import { print, remark } from "../../output/terminal.ts";
import { shellBacking } from "./shell.ts";

export async function backup(given: string): Promise<void> {
  if (shellBacking().database)
    throw new FarhandError("invalid", "This hub's database is PostgreSQL. Back it up with pg_dump.");
  const folder = absolutePath(given);
  const { hasSecret } = await backUp(farhandPaths(), folder);
  print(`Backed up to ${folder}.`);
  if (process.env.FARHAND_SECRET) remark("FARHAND_SECRET is not in it. A restored hub needs the same one.");
  else if (hasSecret) remark("It holds the hub's secret, which opens the providers' keys. Keep it private.");
}

export async function migrate(): Promise<void> {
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
