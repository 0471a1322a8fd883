import type { Log } from "../../platform/log.ts";
import type { Bus } from "../bus/bus.ts";
import type { Db } from "../store/tables.ts";
import type { Vault } from "../store/vault.ts";
import type { Meter } from "./meter.ts";
import type { Quota } from "./quota.ts";
import type { Site } from "./site.ts";

/** What every part of a hub works with. */
export interface HubContext {
  /** Names this hub among those on the database. It is new at each start. */
  id: string;
  db: Db;
  bus: Bus;
  log: Log;
  /** Absent: nothing is measured. */
  meter?: Meter;
  quota: Quota;
  site: Site;
  vault: Vault;
  heartbeatMs: number;
  /** Aborts when the hub begins to close its connections. */
  closing: AbortSignal;
  /** Aborts when the hub has stopped, to end whatever still waits. */
  closed: AbortSignal;
}
