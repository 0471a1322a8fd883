import type { Socket } from "../../protocol/peer.ts";
import type { Credential } from "../auth/credentials.ts";
import type { HubContext } from "../context.ts";
import { MachineLink } from "./link.ts";
import { closeEpoch } from "./presence.ts";

/** The machines' links at this hub. */
export class Links {
  /** From a socket's first moment until its leaving is recorded. */
  private readonly all = new Set<MachineLink>();

  constructor(private readonly hub: HubContext) {}

  accept(socket: Socket, credential: Credential): Promise<void> {
    const link = new MachineLink(this.hub, socket, credential);
    this.all.add(link);
    return link.finished.finally(() => this.all.delete(link));
  }

  /**
   * Squares the links with the database, in two queries however many there are. It catches whatever the bus lost, and
   * whatever could not be written while the database was away.
   */
  async review(): Promise<void> {
    const { db, id: hub } = this.hub;
    const open = [...this.all].filter((link) => link.address);
    const rows = await db
      .selectFrom("machines")
      .leftJoin("credentials", "credentials.machine_id", "machines.id")
      .select(["machines.id as machine", "epoch", "credentials.id as credential"])
      .where("hub_id", "=", hub)
      .execute();
    const orders = await db.selectFrom("chat_orders").select("machine_id").distinct().execute();
    const recorded = new Map(rows.map((row) => [row.machine, row]));
    const ordered = new Set(orders.map(({ machine_id }) => machine_id));

    for (const link of open) {
      const row = recorded.get(link.machine);
      // A link that is closed for the wrong reason dials again, and is then given the right one.
      if (row?.epoch !== link.address?.epoch || row?.credential !== link.credential.id) link.drop();
      else if (ordered.has(link.machine)) link.deliverOrders();
    }
    for (const link of this.all) recorded.delete(link.machine);
    for (const { machine, epoch } of recorded.values()) await closeEpoch(this.hub, { hub, machine, epoch });
  }
}
