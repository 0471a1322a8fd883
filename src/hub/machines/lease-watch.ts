import type { Peer } from "../../protocol/peer.ts";
import { endedAmong } from "../auth/leases.ts";
import type { HubContext } from "../context.ts";

/** A machine names the leases that it works under at each heartbeat, so one that it has missed this often is done with. */
const QUIET_HEARTBEATS = 3;

/**
 * The leases that the machines linked here may be working under. It reads their state from the database, so it also sees
 * an expiry, and a change made at another hub or from the shell. An idle fleet costs it nothing.
 */
export class LeaseWatch {
  /** For each link, when each of its leases was last heard of. */
  private readonly links = new Map<Peer, Map<string, number>>();

  constructor(private readonly hub: HubContext) {}

  add(link: Peer, leases: readonly string[]): void {
    for (const lease of leases) {
      const heard = this.links.get(link) ?? new Map();
      this.links.set(link, heard.set(lease, performance.now()));
    }
  }

  /** Tells these machines, or all, which of their leases have ended. */
  async review(links = [...this.links.keys()]): Promise<void> {
    const leasesOf = (link: Peer) => [...(this.links.get(link)?.keys() ?? [])];
    const ended = new Set(await endedAmong(this.hub.db, [...new Set(links.flatMap(leasesOf))]));
    for (const link of links) {
      const leases = leasesOf(link).filter((lease) => ended.has(lease));
      if (leases.length > 0) link.notify("leases.ended", { leases });
      this.prune(link, ended);
    }
  }

  private prune(link: Peer, ended: Set<string>): void {
    const heard = this.links.get(link);
    const stale = performance.now() - QUIET_HEARTBEATS * this.hub.heartbeatMs;
    for (const [lease, at] of heard ?? []) if (at < stale || ended.has(lease)) heard?.delete(lease);
    if (!link.isOpen || heard?.size === 0) this.links.delete(link);
  }
}
