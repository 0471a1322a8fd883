import { setMaxListeners } from "node:events";
import { messageOf } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { heartbeatMs } from "../config/heartbeat.ts";
import type { Paths } from "../config/paths.ts";
import type { Log } from "../platform/log.ts";
import { closeIfBackup } from "./admin/restore.ts";
import { EVERYONE } from "./bus/bus.ts";
import { type Backing, openBus } from "./bus/open.ts";
import { Chores, expireCopies, removeExpiredRows, SWEEP_MS } from "./chores.ts";
import type { HubContext } from "./context/context.ts";
import { type Meter, NO_METER } from "./context/meter.ts";
import { Quota, type QuotaOptions } from "./context/quota.ts";
import { Site } from "./context/site.ts";
import { Catalogue, type HubModel } from "./gateway/catalogue.ts";
import type { Services } from "./http/handlers.ts";
import { Links } from "./relay/links.ts";
import { Roster } from "./roster.ts";
import { type ServerOptions, startServer } from "./server.ts";
import { lockHubFolder, openStore } from "./store/open.ts";
import { readSetting } from "./store/settings.ts";
import { openVault } from "./store/vault.ts";

/** How long work can outlast its access, when no message on the bus says that it has ended. */
const LEASE_REVIEW_MS = 1_000;

export interface HubOptions extends Backing, ServerOptions, QuotaOptions, Pick<Services, "tryModel"> {
  paths: Paths;
  log: Log;
  /** Where Prometheus can scrape. Absent: nothing is measured. */
  metrics?: { host: string; port: number };
  /** How long a copy of an idle chat is kept, in milliseconds. Absent: until the chat is deleted. */
  keepChats?: number;
  /** How many seconds requests get to end when the hub stops. */
  drain: number;
  ambientModel?: HubModel;
}

export type Hub = HubContext & Pick<Services, "models" | "tryModel"> & { close(): Promise<void> };

export async function startHub(options: HubOptions): Promise<Hub> {
  const { log, database, nats, metrics, tryModel } = options;
  const lock = database
    ? undefined
    : lockHubFolder(options.paths, "Stop it first, or give this one its own FARHAND_HOME.");
  const [closing, closed] = [new AbortController(), new AbortController()];
  setMaxListeners(0, closed.signal);
  const prometheus = metrics && new (await import("./metrics.ts")).Prometheus();
  const context = await openContext(options, prometheus ?? NO_METER);
  const models = new Catalogue(context.db, context.vault, options.ambientModel);
  const hub = { ...context, models, tryModel, closing: closing.signal, closed: closed.signal };
  if (prometheus)
    log.info(`Metrics are at /metrics on port ${await prometheus.listen(hub, metrics)} of ${metrics.host}.`);
  const roster = new Roster(hub, Boolean(nats));
  await roster.join({ alone: lock !== undefined });

  const links = new Links(hub);
  const server = await startServer({ ...hub, links }, options).catch(async (error) => {
    await roster.leave();
    throw error;
  });
  hub.site.port = server.port;
  const chores = startChores(hub, roster, links, options);

  return {
    ...hub,
    async close() {
      await server.drain(options.drain);
      closing.abort();
      await Promise.all([chores.stop(), server.close()]);
      await roster.leave().catch((error) => log.warn(`Could not record that it stops. ${messageOf(error)}`));
      prometheus?.close();
      await hub.bus.close();
      closed.abort();
      await hub.db.destroy();
      lock?.release();
    },
  };
}

async function openContext(options: HubOptions, meter: Meter) {
  const { paths, log, database } = options;
  const id = randomId();
  const vault = openVault(paths, { shared: Boolean(database) });
  const db = await openStore(paths, database);
  await closeIfBackup(db, log);
  const bus = await openBus(options, db, id, log);
  // Browsers share cookies between ports, so two hubs on one host need two names.
  const site = new Site(options.host, options.publicUrl, `farhand_${await readSetting(db, "id")}`);
  const quota = new Quota(options, meter);
  return { id, db, bus, log, meter, quota, site, vault, heartbeatMs: heartbeatMs() };
}

function startChores(hub: HubContext, roster: Roster, links: Links, { keepChats }: HubOptions): Chores {
  const chores = new Chores(hub.log);
  chores.repeat("write to its database", roster.pulseMs, () => roster.pulse());
  chores.repeat("check its links", hub.heartbeatMs, () => links.review());
  const hurry = chores.repeat("check its leases", LEASE_REVIEW_MS, () => links.leases.review());
  hub.bus.subscribe("leases", EVERYONE, hurry);
  chores.repeat("remove what has expired", SWEEP_MS, async (stopping) => {
    await removeExpiredRows(hub.db);
    if (keepChats) await expireCopies(hub.db, keepChats, stopping);
  });
  return chores;
}
