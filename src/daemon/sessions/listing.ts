import { EventEmitter } from "node:events";
import { unwatchFile, watchFile } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { isKind } from "../../base/errors.ts";
import { directoryRefusal } from "../../policy/limits.ts";
import type { Policy } from "../../policy/types.ts";
import type { Peer } from "../../protocol/peer.ts";
import type { Audience } from "../../protocol/records.ts";
import type { ThisMachine } from "../machine.ts";
import type { SessionRow } from "./summary.ts";

const POLL_MS = 500;

/** Which terminal sessions the hub may see, and for whom. It emits `change` when that may have changed. */
export class Listing extends EventEmitter<{ change: [] }> {
  private readonly shares = new Map<string, { sharer: string; windows: Set<Peer> }>();
  private readonly onEdit = () => this.refresh();
  /** Kept, because every streamed piece asks. Absent: no session is listed for approvers. */
  private limits?: Policy;
  /** That of the link. Sessions from before it are not listed for approvers. */
  enrolment: string | null = null;

  constructor(
    private readonly machine: ThisMachine,
    /** The daemon is there for the hub too, and not only for a terminal that started it. */
    private readonly serving: boolean,
  ) {
    super();
    if (serving) for (const path of this.watched()) watchFile(path, { interval: POLL_MS }, this.onEdit);
    this.refresh();
  }

  get sharing(): boolean {
    return this.shares.size > 0;
  }

  /** Undefined: it is not a terminal session that the hub may have. */
  audienceOf({ id, workspace, kind, deleted, directory, enrolment }: SessionRow): Audience | undefined {
    if (workspace !== null || kind === "exec" || deleted) return undefined;
    const approvers =
      enrolment === this.enrolment && !!this.limits && !directoryRefusal(directory, "owner", this.limits);
    const sharer = this.sharerOf(id);
    return approvers || sharer ? { approvers, sharer } : undefined;
  }

  /** Takes up an edit that the watch has not seen yet. */
  refresh(): void {
    const before = this.limits?.remote;
    this.limits = this.serving ? this.readLimits() : undefined;
    if (!isDeepStrictEqual(before, this.limits?.remote)) this.emit("change");
  }

  sharerOf(session: string): string | undefined {
    return this.shares.get(session)?.sharer;
  }

  /** Lasts until the window leaves. */
  share(session: string, sharer: string, window: Peer): void {
    const windows = this.shares.get(session)?.windows ?? new Set();
    this.shares.set(session, { sharer, windows: windows.add(window) });
    void window.closed.then(() => windows.delete(window) && windows.size === 0 && this.unshare(session));
    this.emit("change");
  }

  unshare(session: string): void {
    this.shares.get(session)?.windows.clear();
    if (this.shares.delete(session)) this.emit("change");
  }

  /** The machine as it is to one person in one session: for whoever shared it, its directory is a trusted root. */
  machineFor(row: SessionRow, person: () => string): ThisMachine {
    const policy = (): Policy => {
      const usual = this.machine.policy();
      const { enabled, readRoots, maxMode } = usual.remote;
      if (this.sharerOf(row.id) !== person()) return usual;
      if (enabled && !directoryRefusal(row.directory, "owner", usual)) return usual;
      return {
        ...usual,
        remote: {
          enabled: true,
          scope: "roots" as const,
          roots: [row.directory],
          readRoots: enabled ? readRoots : [],
          maxMode,
        },
      };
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
      // A broken file lists nothing, and the next call reports it.
      if (isKind(error, "config", "invalid")) return undefined;
      throw error;
    }
  }
}
