import { messageOf } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { heartbeatMs } from "../config/heartbeat.ts";
import type { Paths } from "../config/paths.ts";
import type { Log } from "../platform/log.ts";
import { type Backing, openBus } from "./backing.ts";
import { Chores } from "./chores.ts";
import type { HubContext } from "./context.ts";
import { Catalogue, type HubModel } from "./gateway/catalogue.ts";
import { Quota, type QuotaOptions } from "./limits/quota.ts";
import { Links } from "./machines/links.ts";
import { type Meter, NO_METER } from "./metrics/meter.ts";
import { EVERYONE } from "./relay/bus.ts";
import { closeIfBackup } from "./restore/restore.ts";
import { expireCopies, removeExpiredRows, SWEEP_MS } from "./retention.ts";
import { Roster } from "./roster.ts";
import { type ServerOptions, startServer } from "./server.ts";
import { Site } from "./site.ts";
import { lockHubFolder, openStore } from "./store/open.ts";
import { readSetting } from "./store/settings.ts";
import { openVault } from "./store/vault.ts";

/** How long work can outlast its access, when no message on the bus says that it has ended. */
const LEASE_REVIEW_MS = 1_000;

export interface HubOptions extends Backing, ServerOptions, QuotaOptions, Pick<HubContext, "tryModel"> {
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

export type Hub = HubContext & { close(): Promise<void> };

export async function startHub(options: HubOptions): Promise<Hub> {
  const { log, database, nats, metrics } = options;
  const lock = database
    ? undefined
    : lockHubFolder(options.paths, "Stop it first, or give this one its own FARHAND_HOME.");
  const closing = new AbortController();
  const prometheus = metrics && new (await import("./metrics/prometheus.ts")).Prometheus();
  const hub = await openContext(options, prometheus ?? NO_METER, closing.signal);
  if (prometheus)
    log.info(`Metrics are at /metrics on port ${await prometheus.listen(hub, metrics)} of ${metrics.host}.`);
  const roster = new Roster(hub, Boolean(nats));
  await roster.join({ alone: lock !== undefined });

  const links = new Links(hub);
  const server = await startServer(hub, links, options).catch(async (error) => {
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
      await hub.db.destroy();
      lock?.release();
    },
  };
}

async function openContext(options: HubOptions, meter: Meter, closing: AbortSignal): Promise<HubContext> {
  const { paths, log, database, tryModel } = options;
  const id = randomId();
  const vault = openVault(paths, { shared: Boolean(database) });
  const db = await openStore(paths, database);
  await closeIfBackup(db, log);
  const bus = await openBus(options, db, id, log);
  // Browsers share cookies between ports, so two hubs on one host need two names.
  const site = new Site(options.host, options.publicUrl, `farhand_${await readSetting(db, "id")}`);
  const models = new Catalogue(db, vault, options.ambientModel);
  const quota = new Quota(options, meter);
  return {
    id,
    db,
    bus,
    log,
    meter,
    quota,
    site,
    models,
    tryModel,
    vault,
    heartbeatMs: heartbeatMs(),
    closing,
  };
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
