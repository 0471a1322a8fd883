import { messageOf } from "../../../base/errors.ts";
import { randomId } from "../../../base/ids.ts";
import { farhandPaths } from "../../../config/paths.ts";
import type { Acting } from "../../../hub/audit.ts";
import { type Backing, openBus } from "../../../hub/backing.ts";
import { inProcessBus } from "../../../hub/relay/bus.ts";
import { closeIfBackup } from "../../../hub/restore/restore.ts";
import { openStore } from "../../../hub/store/open.ts";
import { createLog } from "../../../platform/log.ts";
import { accountName } from "../../../platform/system.ts";
import { remark } from "../../output/terminal.ts";

/** The declarations put `--database` and `--nats` in these variables. */
export function shellBacking(): Backing {
  return { database: process.env.FARHAND_DATABASE, nats: process.env.FARHAND_NATS };
}

export function shellActor(): Acting["actor"] {
  return { name: `shell (${accountName()})` };
}

/** Works on the hub's database, whether or not it runs. A running hub sees the change at its next call or heartbeat. */
export async function atHubShell(work: (acting: Acting) => Promise<void>): Promise<void> {
  const backing = shellBacking();
  const db = await openStore(farhandPaths(), backing.database);
  const log = createLog("hub");
  await closeIfBackup(db, log);
  const bus = await openBus(backing, db, randomId(), log).catch((error) => {
    remark(`${messageOf(error)} The hubs will see this change at their next heartbeat.`);
    return inProcessBus();
  });
  try {
    await work({ db, bus, actor: shellActor() });
  } finally {
    await bus.close();
    await db.destroy();
  }
}
