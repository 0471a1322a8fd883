import { setMaxListeners } from "node:events";
import { messageOf } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { heartbeatMs } from "../config/heartbeat.ts";
import type { Paths } from "../config/paths.ts";
import type { Log } from "../platform/log.ts";
import { closeIfBackup } from "./admin/restore.ts";
import { EVERYONE } from "./bus/bus.ts";
import { type Backing, openBus } from "./bus/open.ts";
import { INDEXING_MS, indexChats } from "./chats/search.ts";
import { Chores, expireCopies, removeExpiredRows, SWEEP_MS } from "./chores.ts";
import type { HubContext } from "./context/context.ts";
import { Quota, type QuotaOptions } from "./context/quota.ts";
import { Site } from "./context/site.ts";
import { Catalogue, type HubModel } from "./gateway/catalogue.ts";
import type { Services } from "./http/handlers.ts";
import { asClient } from "./relay/inner-client.ts";
import { Links } from "./relay/links.ts";
import { Roster } from "./roster.ts";
import { pushNotices } from "./routines/notices.ts";
import { endRoutinesWithoutAccess, settleEndedRuns } from "./routines/outcomes.ts";
import { startDueSchedules } from "./routines/schedules.ts";
import { postNotices } from "./routines/webhooks.ts";
import { RunDrivers } from "./runs/drivers.ts";
import { type ServerOptions, startServer } from "./server.ts";
import { lockHubFolder, openStore } from "./store/open.ts";
import { readSetting, writeSetting } from "./store/settings.ts";
import { openVault } from "./store/vault.ts";
import { expireAuditCopies } from "./timeline/copies.ts";

/** How long work can outlast its access, when no message on the bus says that it has ended. */
const LEASE_REVIEW_MS = 1_000;
const ROUTINES_MS = 500;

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

export type Hub = HubContext & Pick<Services, "models"> & { close(): Promise<void> };

export async function startHub(options: HubOptions): Promise<Hub> {
  const { paths, log, database, nats, metrics, tryModel } = options;
  const lock = database
    ? undefined
    : lockHubFolder(paths, "Stop it first, or give this one its own FARHAND_HOME.");
  const [closing, closed] = [new AbortController(), new AbortController()];
  setMaxListeners(0, closed.signal);
  const meter = metrics && new (await import("./metrics.ts")).Prometheus();
  const id = randomId();
  const vault = openVault(paths, { shared: Boolean(database) });
  const db = await openStore(paths, database, {
    onAbsent: (where) => log.info(`Making a new, empty database at ${where}.`),
  });
  await closeIfBackup(db, log);
  const hub = {
    id,
    db,
    log,
    meter,
    vault,
    bus: await openBus(options, db, id, log),
    // Browsers share cookies between ports, so two hubs on one host need two names.
    site: new Site(options.host, options.publicUrl, `farhand_${await readSetting(db, "id")}`),
    quota: new Quota(options, meter),
    models: new Catalogue(db, vault, options.ambientModel),
    heartbeatMs: heartbeatMs(),
    closing: closing.signal,
    closed: closed.signal,
  };
  if (meter)
    log.info(`Metrics are at /metrics on port ${await meter.listen(hub, metrics)} of ${metrics.host}.`);
  const roster = new Roster(hub, Boolean(nats));
  await roster.join({ alone: lock !== undefined });

  const links = new Links(hub);
  const server = await startServer({ ...hub, links, tryModel }, options).catch(async (error) => {
    await roster.leave();
    throw error;
  });
  await writeSetting(db, "address", hub.site.sharedUrl ?? hub.site.localUrl);
  const runs = new RunDrivers(hub, (actor, work, abandoned) => asClient({ ...hub, actor }, work, abandoned));
  const chores = startChores(hub, roster, links, runs, options);

  return {
    ...hub,
    async close() {
      await server.drain(options.drain);
      closing.abort();
      await Promise.all([chores.stop().then(() => runs.settled()), server.close()]);
      await roster.leave().catch((error) => log.warn(`Could not record that it stops. ${messageOf(error)}`));
      meter?.close();
      await hub.bus.close();
      closed.abort();
      await db.destroy();
      lock?.release();
    },
  };
}

function startChores(
  hub: HubContext,
  roster: Roster,
  links: Links,
  runs: RunDrivers,
  { keepChats }: HubOptions,
): Chores {
  const chores = new Chores(hub.log);
  chores.repeat("write to its database", roster.pulseMs, () => roster.pulse());
  chores.repeat("check its links", hub.heartbeatMs, () => links.review());
  const hurry = chores.repeat("check its leases", LEASE_REVIEW_MS, () => links.leases.review());
  hub.bus.subscribe("leases", EVERYONE, hurry);
  const hurryRuns = chores.repeat("drive its runs", LEASE_REVIEW_MS, () => runs.review());
  hub.bus.subscribe("leases", EVERYONE, hurryRuns);
  hub.bus.subscribe("runs", hub.id, (unlock) => (unlock ? runs.unlock(unlock) : hurryRuns()));
  chores.repeat("keep its schedules", ROUTINES_MS, async () => {
    await endRoutinesWithoutAccess(hub);
    await settleEndedRuns(hub);
    await startDueSchedules(hub);
    await pushNotices(hub);
  });
  chores.repeat("post its notices", ROUTINES_MS, (stopping) => postNotices(hub, stopping));
  chores.repeat("index its chats", INDEXING_MS, (stopping) => indexChats(hub.db, stopping));
  chores.repeat("remove what has expired", SWEEP_MS, async (stopping) => {
    await removeExpiredRows(hub.db);
    await expireAuditCopies(hub.db, stopping);
    if (keepChats) await expireCopies(hub.db, keepChats, stopping);
  });
  return chores;
}
