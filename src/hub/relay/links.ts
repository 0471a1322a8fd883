import { setImmediate } from "node:timers/promises";
import type { Socket } from "../../protocol/peer.ts";
import type { Credential } from "../auth/credentials.ts";
import type { HubContext } from "../context/context.ts";
import { closeEpoch } from "../machines/presence.ts";
import { LeaseWatch, MachineLink } from "./machine-link.ts";

/** SQLite reads on the hub's only thread, and this many hold up the streams for a few milliseconds. */
const ROWS_PER_QUERY = 500;

/** The machines' links at this hub. */
export class Links {
  /** Each link is here from when its socket opens until its closing is recorded. */
  private readonly all = new Set<MachineLink>();

  readonly leases: LeaseWatch;

  constructor(private readonly hub: HubContext) {
    this.leases = new LeaseWatch(hub);
  }

  accept(socket: Socket, credential: Credential): Promise<void> {
    const link = new MachineLink(this.hub, socket, credential, this.leases);
    this.all.add(link);
    return link.finished.finally(() => this.all.delete(link));
  }

  /**
   * Makes the links and the database agree. It catches whatever the bus lost, and
   * whatever could not be written while the database was away.
   */
  async review(): Promise<void> {
    const { db, id: hub } = this.hub;
    const open = [...this.all].filter((link) => link.address);
    const recorded = await this.recorded();
    const waiting = await db.selectFrom("chat_orders").select("machine_id").distinct().execute();
    const withChanges = new Set(waiting.map(({ machine_id }) => machine_id));

    for (const link of open) {
      const row = recorded.get(link.machine);
      // A link that is closed for the wrong reason dials again, and is then given the right one.
      if (row?.epoch !== link.address?.epoch || row?.credential !== link.credential.id) link.drop();
      else if (withChanges.has(link.machine)) link.deliverChanges();
    }
    for (const link of this.all) recorded.delete(link.machine);
    for (const { machine, epoch } of recorded.values()) await closeEpoch(this.hub, { hub, machine, epoch });
  }

  /** The machines that the database has as linked here, by id. */
  private async recorded() {
    const linked = this.hub.db
      .selectFrom("machines")
      .leftJoin("credentials", "credentials.machine_id", "machines.id")
      .select(["machines.id as machine", "epoch", "credentials.id as credential"])
      .where("hub_id", "=", this.hub.id)
      .orderBy("machines.id")
      .limit(ROWS_PER_QUERY);
    const found = new Map<string, { machine: string; epoch: number; credential: string | null }>();
    for (let after: string | undefined = ""; after !== undefined; await setImmediate()) {
      const rows = await linked.where("machines.id", ">", after).execute();
      for (const row of rows) found.set(row.machine, row);
      after = rows[ROWS_PER_QUERY - 1]?.machine;
    }
    return found;
  }
}
