import type { Model } from "../models/model.ts";
import type { Log } from "../platform/log.ts";
import type { Catalogue } from "./gateway/catalogue.ts";
import type { Quota } from "./limits/quota.ts";
import type { Meter } from "./metrics/meter.ts";
import type { Bus } from "./relay/bus.ts";
import type { Site } from "./site.ts";
import type { Db } from "./store/tables.ts";
import type { Vault } from "./store/vault.ts";

/** What every part of a hub works with. */
export interface HubContext {
  /** Of this run of this process. */
  id: string;
  db: Db;
  bus: Bus;
  log: Log;
  meter: Meter;
  quota: Quota;
  site: Site;
  models: Catalogue;
  /** Throws unless a model can do an agent's work. It is passed in, since the hub knows no prompt and no tools. */
  tryModel(model: Model, signal: AbortSignal): Promise<unknown>;
  vault: Vault;
  heartbeatMs: number;
  /** Aborts when the hub begins to close its connections. */
  closing: AbortSignal;
}
