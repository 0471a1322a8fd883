import { FarhandError } from "../base/errors.ts";
import type { HubContext } from "./context/context.ts";
import { closeEpochsOf } from "./machines/presence.ts";
import { findLiving } from "./store/open.ts";
import { deleteRows } from "./store/rows.ts";
import { type Db, flag, type Tables } from "./store/tables.ts";
import { exclusively } from "./store/transactions.ts";
import type { Vault } from "./store/vault.ts";

const PULSES_PER_HEARTBEAT = 5;
/** A hub counts as dead after two heartbeats, so that its machines are offline as soon as a silent machine would be. */
const MISSED_PULSES = 10;

type Entry = Tables["hubs"];

/**
 * This hub's entry among those on the database. Each hub changes its own at every pulse, and clears up after any whose
 * entry stands still. That is timed by the watcher, so the hubs' clocks need not agree.
 */
export class Roster {
  readonly pulseMs: number;
  private watched = new Map<string, { seen: number; since: number }>();

  constructor(
    private readonly hub: HubContext,
    /** Whether this hub can hear others. */
    private readonly onBus: boolean,
  ) {
    this.pulseMs = Math.round(hub.heartbeatMs / PULSES_PER_HEARTBEAT);
  }

  /** Adds this hub's entry, or throws if a running hub clashes with it. `alone`: a lock has shown that no other is running. */
  async join({ alone }: { alone: boolean }): Promise<void> {
    const rivals = await exclusively(this.hub.db, "roster", async (db) => {
      const others = await db.selectFrom("hubs").selectAll().execute();
      const rivals = others.filter((other) => alone || this.clashWith(other));
      if (rivals.length === 0) await this.writeEntry(db);
      return rivals;
    });
    if (rivals.length === 0) return;
    const living = !alone && (await findLiving(this.hub.db, rivals));
    if (living)
      throw new FarhandError("config", `Another hub is running on this database, ${this.clashWith(living)}`);
    for (const rival of rivals) await this.remove(rival);
    await this.join({ alone });
  }

  async pulse(): Promise<void> {
    const { db, id } = this.hub;
    const before = this.watched;
    // A failed pulse starts the watch afresh: the database is away for the others too, which is not their fault.
    this.watched = new Map();
    await this.writeEntry(db);
    const now = performance.now();
    for (const other of await db.selectFrom("hubs").selectAll().where("id", "!=", id).execute()) {
      const known = before.get(other.id);
      const since = known?.seen === other.seen ? known.since : now;
      this.watched.set(other.id, { seen: other.seen, since });
      if (now - since < other.pulse_ms * MISSED_PULSES) continue;
      this.hub.log.warn(`The hub ${other.id} has gone silent, so its machines are now offline.`);
      await this.remove(other);
    }
  }

  leave(): Promise<void> {
    return this.remove({ id: this.hub.id, seen: Date.now() });
  }

  private clashWith({ secret, on_bus }: Entry): string | undefined {
    if (secret !== this.hub.vault.fingerprint)
      return "with another secret. Give each the same FARHAND_SECRET.";
    if (!on_bus || !this.onBus) return "and the two could not reach each other. Start each with --nats.";
    return undefined;
  }

  /** Writes this hub's entry, also if the others removed it while this hub was cut off. */
  private async writeEntry(db: Db): Promise<void> {
    const { id, vault } = this.hub;
    const seen = Date.now();
    await db
      .insertInto("hubs")
      .values({ id, seen, pulse_ms: this.pulseMs, secret: vault.fingerprint, on_bus: flag(this.onBus) })
      .onConflict((conflict) => conflict.column("id").doUpdateSet({ seen }))
      .execute();
  }

  private async remove({ id, seen }: Pick<Entry, "id" | "seen">): Promise<void> {
    await closeEpochsOf(this.hub, id, seen);
    await deleteRows(this.hub.db, "hubs", { id });
  }
}

/** Throws unless the vault has the running hubs' secret, since they could not open what it would seal. */
export async function requireSameSecret(db: Db, { fingerprint }: Vault): Promise<void> {
  if (await db.selectFrom("hubs").select("id").where("secret", "!=", fingerprint).executeTakeFirst())
    throw new FarhandError("config", "FARHAND_SECRET is not the one that the hubs on this database have.");
}
