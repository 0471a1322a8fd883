import type { AddressInfo } from "node:net";
import { errorCode } from "../platform/files.ts";
import { heartbeatMs } from "../platform/heartbeat.ts";
import type { Log } from "../platform/log.ts";
import type { Paths } from "../platform/paths.ts";
import { tryLock } from "../platform/sqlite.ts";
import { FarhandError, messageOf } from "../protocol/errors.ts";
import { forgetShares } from "./chats/copies.ts";
import type { HubContext } from "./context.ts";
import { Catalogue, type HubModel } from "./gateway/catalogue.ts";
import { forgetPresence } from "./machines/presence.ts";
import { inProcessBus } from "./relay/bus.ts";
import { buildServer } from "./server.ts";
import { Site } from "./site.ts";
import { openStore } from "./store/open.ts";
import { readSetting } from "./store/settings.ts";
import { openVault } from "./store/vault.ts";

export interface HubOptions {
  paths: Paths;
  log: Log;
  host: string;
  /** 0 takes any free port. */
  port: number;
  publicUrl?: URL;
  /** The built web app. */
  webFolder: string;
  ambientModel?: HubModel;
}

export type Hub = HubContext & { close(): Promise<void> };

export async function startHub(options: HubOptions): Promise<Hub> {
  const { paths, log, host, port, publicUrl } = options;
  const lock = tryLock(paths.hubLock);
  if (!lock) {
    const advice = "Stop it first, or give this one its own FARHAND_HOME.";
    throw new FarhandError("conflict", `A hub is already running on ${paths.hubDatabase}. ${advice}`);
  }
  const db = await openStore(paths.hubDatabase);
  await forgetPresence(db);
  await forgetShares(db);
  // Browsers share cookies between ports, so two hubs on one host need two names.
  const site = new Site(host, publicUrl, `farhand_${await readSetting(db, "id")}`);
  const vault = openVault(paths);
  const models = new Catalogue(db, vault, options.ambientModel);
  const hub: HubContext = { db, bus: inProcessBus(), log, site, models, vault, heartbeatMs: heartbeatMs() };

  const server = await buildServer(hub, options.webFolder);
  await server.listen({ host, port }).catch((cause) => {
    const why =
      errorCode(cause) === "EADDRINUSE" ? "it is in use. Choose another with --port" : messageOf(cause);
    throw new FarhandError("config", `Could not listen on port ${port} of ${host}: ${why}.`, { cause });
  });
  site.port = (server.server.address() as AddressInfo).port;
  return {
    ...hub,
    async close() {
      await server.close();
      await db.destroy();
      lock.release();
    },
  };
}
