import { Option } from "commander";
import { messageOf } from "../../../base/errors.ts";
import { randomId } from "../../../base/ids.ts";
import { farhandPaths } from "../../../config/paths.ts";
import type { ActorContext } from "../../../hub/auth/audit.ts";
import type { Backing } from "../../../hub/bus/open.ts";
import { createLog } from "../../../platform/log.ts";
import { accountName } from "../../../platform/system.ts";
import { remark } from "../../process/output.ts";

/** The database and bus to work on. The `hub` command copies `--database` and `--nats` into these variables. */
export function shellBacking(env = process.env): Backing {
  return { database: env.FARHAND_DATABASE, nats: env.FARHAND_NATS };
}

export function shellActor(): ActorContext["actor"] {
  return { name: `shell (${accountName()})` };
}

/** Works on the hub's database, whether or not the hub runs. One that does sees the change at its next call or heartbeat. */
export async function withHubDatabase<T>(
  work: (context: ActorContext) => Promise<T>,
  env = process.env,
): Promise<T> {
  const { openBus } = await import("../../../hub/bus/open.ts");
  const { inProcessBus } = await import("../../../hub/bus/bus.ts");
  const { closeIfBackup } = await import("../../../hub/admin/restore.ts");
  const { openBesideHub } = await import("../../../hub/store/open.ts");
  const backing = shellBacking(env);
  const db = await openBesideHub(farhandPaths(env), backing.database);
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
