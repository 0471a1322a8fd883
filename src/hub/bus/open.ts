import { FarhandError } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import { readSetting } from "../store/settings.ts";
import type { Db } from "../store/tables.ts";
import { type Bus, inProcessBus } from "./bus.ts";

/** Where a hub keeps its state and sends its traffic. Either URL can hold a password. */
export interface Backing {
  /** A PostgreSQL URL. Absent: SQLite, in the hub's folder. */
  database?: string;
  /** NATS URLs, with commas. Absent: the bus stays in this process. */
  nats?: string;
}

export async function openBus({ database, nats }: Backing, db: Db, hub: string, log: Log): Promise<Bus> {
  if (!nats) return inProcessBus();
  if (!database)
    throw new FarhandError("config", "--nats is for hubs that share a database. Give --database too.");
  const { connectNats } = await import("./nats.ts");
  return connectNats(nats, { installation: (await readSetting(db, "id")) ?? "", hub }, log);
}
