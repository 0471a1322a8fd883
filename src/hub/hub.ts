import type { AddressInfo } from "node:net";
import { errorCode } from "../platform/files.ts";
import { heartbeatMs } from "../platform/heartbeat.ts";
import type { Log } from "../platform/log.ts";
import type { Paths } from "../platform/paths.ts";
import { FarhandError, messageOf } from "../protocol/errors.ts";
import { randomId } from "../protocol/ids.ts";
import { type Backing, openBus } from "./backing.ts";
import { Chores } from "./chores.ts";
import type { HubContext } from "./context.ts";
import { Catalogue, type HubModel } from "./gateway/catalogue.ts";
import { Links } from "./machines/links.ts";
import { expireCopies, removeExpiredRows, SWEEP_MS } from "./retention.ts";
import { Roster } from "./roster.ts";
import { buildServer } from "./server.ts";
import { Site } from "./site.ts";
import { lockHubFolder, openStore } from "./store/open.ts";
import { readSetting } from "./store/settings.ts";
import { openVault } from "./store/vault.ts";

export interface HubOptions extends Backing {
  paths: Paths;
  log: Log;
  host: string;
  /** 0 takes any free port. */
  port: number;
  publicUrl?: URL;
  /** How long a copy of an idle chat is kept, in milliseconds. Absent: until the chat is deleted. */
  keepChats?: number;
  /** The built web app. */
  webFolder: string;
  ambientModel?: HubModel;
}

export type Hub = HubContext & { close(): Promise<void> };

export async function startHub(options: HubOptions): Promise<Hub> {
  const { log, host, port, database, nats } = options;
  const lock = database
    ? undefined
    : lockHubFolder(options.paths, "Stop it first, or give this one its own FARHAND_HOME.");
  const closing = new AbortController();
  const hub = await openContext(options, closing.signal);
  const roster = new Roster(hub, Boolean(nats));
  await roster.join({ alone: lock !== undefined });

  const links = new Links(hub);
  const server = await buildServer(hub, links, options.webFolder);
  await server.listen({ host, port }).catch((cause) => {
    const why =
      errorCode(cause) === "EADDRINUSE" ? "it is in use. Choose another with --port" : messageOf(cause);
    throw new FarhandError("config", `Could not listen on port ${port} of ${host}: ${why}.`, { cause });
  });
  hub.site.port = (server.server.address() as AddressInfo).port;

  const chores = new Chores(log);
  chores.repeat("write to its database", roster.pulseMs, () => roster.pulse());
  chores.repeat("check its links", hub.heartbeatMs, () => links.review());
  chores.repeat("remove what has expired", SWEEP_MS, async (stopping) => {
    await removeExpiredRows(hub.db);
    if (options.keepChats) await expireCopies(hub.db, options.keepChats, stopping);
  });
  return {
    ...hub,
    async close() {
      closing.abort();
      await Promise.all([chores.stop(), server.close()]);
      await roster.leave().catch((error) => log.warn(`Could not record that it stops. ${messageOf(error)}`));
      await hub.bus.close();
      await hub.db.destroy();
      lock?.release();
    },
  };
}

async function openContext(options: HubOptions, closing: AbortSignal): Promise<HubContext> {
  const { paths, log, database } = options;
  const id = randomId();
  const vault = openVault(paths, { shared: Boolean(database) });
  const db = await openStore(paths, database);
  const bus = await openBus(options, db, id, log);
  // Browsers share cookies between ports, so two hubs on one host need two names.
  const site = new Site(options.host, options.publicUrl, `farhand_${await readSetting(db, "id")}`);
  const models = new Catalogue(db, vault, options.ambientModel);
  return { id, db, bus, log, site, models, vault, heartbeatMs: heartbeatMs(), closing };
}
