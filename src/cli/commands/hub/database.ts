import { Option } from "commander";
import { FarhandError, messageOf } from "../../../base/errors.ts";
import { randomId } from "../../../base/ids.ts";
import { farhandPaths } from "../../../config/paths.ts";
import type { ActorContext } from "../../../hub/auth/audit.ts";
import type { Backing } from "../../../hub/bus/open.ts";
import { createLog } from "../../../platform/log.ts";
import { accountName } from "../../../platform/system.ts";
import { remark } from "../../process/output.ts";
import { hubElsewhere, refuseRootsFile } from "./whereabouts.ts";

/** The database and bus to work on. The `hub` command copies `--database` and `--nats` into these variables. */
export function shellBacking(env = process.env): Backing {
  return { database: env.FARHAND_DATABASE, nats: env.FARHAND_NATS };
}

export function shellActor(): ActorContext["actor"] {
  return { name: `shell (${accountName()})` };
}

type Work<T> = (context: ActorContext) => Promise<T>;

/** For a command that makes sense only of a hub that exists. */
export function manageHub<T>(work: Work<T>): Promise<T> {
  return inShell(work, (where) => {
    const advice =
      hubElsewhere() ??
      'Run this with the hub\'s own account, FARHAND_HOME and --database. "farhand hub user add NAME --admin" begins a new hub.';
    throw new FarhandError("not_found", `There is no hub at ${where}. ${advice}`);
  });
}

/** For a command that may come before a hub's first start. It makes the database, unless this machine's hub is elsewhere. */
export function setUpHub<T>(work: Work<T>): Promise<T> {
  return inShell(work, (where) => {
    const elsewhere = hubElsewhere();
    if (elsewhere)
      throw new FarhandError(
        "not_found",
        `There is no hub at ${where}. ${elsewhere} To begin a second hub, set FARHAND_HOME.`,
      );
    if (!shellBacking().database) refuseRootsFile(where);
    remark(`There was no hub at ${where}, so this makes a new, empty database there.`, "yellow");
  });
}

function inShell<T>(work: Work<T>, onAbsent: (where: string) => void): Promise<T> {
  const warned: Work<T> = (context) => {
    const service = hubElsewhere({ servicesOnly: true });
    if (service) remark(`This works on ${farhandPaths().hubDatabase}. ${service}`, "yellow");
    return work(context);
  };
  return withHubDatabase(warned, process.env, onAbsent);
}

/** Works on the hub's database, whether or not the hub runs. One that does sees the change at its next call or heartbeat. */
export async function withHubDatabase<T>(
  work: Work<T>,
  env: NodeJS.ProcessEnv,
  onAbsent?: (where: string) => void,
): Promise<T> {
  const { openBus } = await import("../../../hub/bus/open.ts");
  const { inProcessBus } = await import("../../../hub/bus/bus.ts");
  const { closeIfBackup } = await import("../../../hub/admin/restore.ts");
  const { openBesideHub } = await import("../../../hub/store/open.ts");
  const backing = shellBacking(env);
  const db = await openBesideHub(farhandPaths(env), backing.database, onAbsent);
  const log = createLog("hub");
  await closeIfBackup(db, log);
  const bus = await openBus(backing, db, randomId(), log).catch((error) => {
    remark(`${messageOf(error)} The hubs will see this change at their next heartbeat.`);
    return inProcessBus();
  });
  try {
    return await work({ db, bus, actor: shellActor() });
  } finally {
    await bus.close();
    await db.destroy();
  }
}

export function workspaceOption(): Option {
  return new Option("--workspace <name>", "the workspace").default("default");
}
