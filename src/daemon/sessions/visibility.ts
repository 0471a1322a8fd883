import { EventEmitter } from "node:events";
import { unwatchFile, watchFile } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { isKind } from "../../base/errors.ts";
import { directoryRefusal } from "../../policy/limits.ts";
import type { Policy } from "../../policy/types.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { Audience } from "../../protocol/records.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { isChat, type SessionRow } from "../store/session-row.ts";

const POLL_MS = 500;

/** Which terminal sessions the hub may see, and for whom. It emits `change` when that may have changed. */
export class LocalSessionVisibility extends EventEmitter<{ change: [] }> {
  private readonly shares = new Map<string, { sharer: string; clients: Set<Peer> }>();
  private readonly onEdit = () => this.refresh();
  /** The policy, cached because every streamed piece needs it. Absent: approvers see no terminal session. */
  private limits?: Policy;
  /** The link's enrolment. Approvers don't see the sessions from before it. */
  enrolment: string | null = null;

  constructor(
    private readonly machine: ThisMachine,
    /** The daemon is there for the hub too, and not only for a terminal that started it. */
    private serving: boolean,
  ) {
    super();
    this.serve(serving);
  }

  serve(serving: boolean): void {
    this.serving = serving;
    this.close();
    if (serving) for (const path of this.watched()) watchFile(path, { interval: POLL_MS }, this.onEdit);
    this.refresh();
  }

  get sharing(): boolean {
    return this.shares.size > 0;
  }

  /** Who may see a terminal session on the hub. Undefined: nobody may, or it is no terminal session. */
  audienceOf(row: SessionRow): Audience | undefined {
    const { id, workspace, deleted, directory, enrolment } = row;
    if (workspace !== null || !isChat(row) || deleted) return undefined;
    const approvers =
      enrolment === this.enrolment && !!this.limits && !directoryRefusal(directory, "owner", this.limits);
    const sharer = this.sharerOf(id);
    return approvers || sharer ? { approvers, sharer } : undefined;
  }

  /** Reads the config now, since the watch may not have seen an edit yet. */
  refresh(): void {
    const before = this.limits?.remote;
    this.limits = this.serving ? this.readLimits() : undefined;
    if (!isDeepStrictEqual(before, this.limits?.remote)) this.emit("change");
  }

  sharerOf(session: string): string | undefined {
    return this.shares.get(session)?.sharer;
  }

  /** Opens a session to one person on the hub, until the last client that shared it leaves. */
  share(session: string, sharer: string, client: Peer): void {
    const clients = this.shares.get(session)?.clients ?? new Set();
    this.shares.set(session, { sharer, clients: clients.add(client) });
    void client.closed.then(() => clients.delete(client) && clients.size === 0 && this.unshare(session));
    this.emit("change");
  }

  unshare(session: string): void {
    this.shares.get(session)?.clients.clear();
    if (this.shares.delete(session)) this.emit("change");
  }

  /** The machine as it is to one person in one session: for whoever shared it, its directory is a trusted root. */
  machineFor(row: SessionRow, person: () => string): ThisMachine {
    const policy = (): Policy => {
      const usual = this.machine.policy();
      const { enabled, readRoots, maxMode } = usual.remote;
      if (this.sharerOf(row.id) !== person()) return usual;
      if (enabled && !directoryRefusal(row.directory, "owner", usual)) return usual;
      const places = { roots: [row.directory], readRoots: enabled ? readRoots : [] };
      return { ...usual, remote: { enabled: true, scope: "roots", ...places, maxMode } };
    };
    return { ...this.machine, policy };
  }

  close(): void {
    for (const path of this.watched()) unwatchFile(path, this.onEdit);
  }

  private watched(): string[] {
    return [this.machine.paths.config, this.machine.paths.trusted];
  }

  private readLimits(): Policy | undefined {
    try {
      const policy = this.machine.policy();
      return policy.remote.enabled ? policy : undefined;
    } catch (error) {
      // With a broken file nothing is visible. The next call reports the mistake.
      if (isKind(error, "config", "invalid")) return undefined;
      throw error;
    }
  }
}
