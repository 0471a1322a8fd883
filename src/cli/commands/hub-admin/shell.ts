import type { Acting } from "../../../hub/audit.ts";
import { inProcessBus } from "../../../hub/relay/bus.ts";
import { openStore } from "../../../hub/store/open.ts";
import { farhandPaths } from "../../../platform/paths.ts";
import { accountName } from "../../../platform/system.ts";

/** Works on the hub's database, whether or not it runs. A running hub sees the change at its next call or heartbeat. */
export async function atHubShell(work: (acting: Acting) => Promise<void>): Promise<void> {
  const db = await openStore(farhandPaths().hubDatabase);
  try {
    await work({ db, bus: inProcessBus(), actor: { name: `shell (${accountName()})` } });
  } finally {
    await db.destroy();
  }
}
