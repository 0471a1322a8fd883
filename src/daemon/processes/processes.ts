import type { Socket } from "node:net";
import { join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import type { Holding, Spec } from "../../keeper/messages.ts";
import type { Leases } from "../auth/leases.ts";
import { findKeepers, KeeperLink, type News, outOfReach, startKeeper } from "./keepers.ts";
import { KeptProcess, type Note } from "./process.ts";

/** A keeper takes as long to start as Node does, so one that holds nothing waits this long for another command. */
const IDLE_MS = 10_000;

interface Options {
  /** Where the keepers' sockets are. */
  folder: string;
  reapCommand: readonly string[];
  leases: Pick<Leases, "tie">;
  /** Is told of each process that is started or taken over. */
  onProcess?(process: KeptProcess): void;
  /** The keeper's bundle. Absent: it is beside this one. */
  script?: string;
}

/**
 * The one owner of what runs on this machine for a caller: commands, shells, terminals and forwarded connections.
 * They run in a keeper, which outlives the daemon. Each daemon starts a keeper of its own version for new work, and
 * takes over what earlier keepers hold.
 */
export class Processes {
  private readonly processes = new Map<string, KeptProcess>();
  private readonly keepers = new Set<KeeperLink>();
  private own?: { starting: Promise<KeeperLink>; link?: KeeperLink };
  private readonly idle = setTimeout(() => this.dismissIdle(), IDLE_MS).unref();
  private closed = false;

  constructor(private readonly options: Options) {}

  /** Takes over what earlier daemons left. */
  async adopt(): Promise<void> {
    const sockets = await findKeepers(this.options.folder);
    await Promise.all(sockets.map((socket) => this.attach(socket).ready));
    for (const process of this.all()) for (const lease of process.note.leases) this.tie(process, lease);
    for (const process of this.all()) this.options.onProcess?.(process);
    this.dismissIdle();
  }

  all<Details extends Note = Note>(...kinds: Details["kind"][]): KeptProcess<Details>[] {
    const all = [...this.processes.values()] as KeptProcess<Details>[];
    return all.filter(({ note }) => kinds.length === 0 || kinds.includes(note.kind));
  }

  /** Something runs, or a result has yet to reach its caller. */
  get busy(): boolean {
    return this.processes.size > 0;
  }

  /** Has a keeper ready, and in it a sandbox for commands that may run programs from these folders. */
  async prepare(programFolders?: readonly string[]): Promise<void> {
    const keeper = await this.keeper();
    if (programFolders) keeper.tell({ type: "prepare", programFolders });
  }

  /** Resolves once it runs. The caller must `forget` it when its end has been dealt with. */
  async start<Details extends Note>(
    spec: Spec,
    holding: Holding,
    details: Omit<Details, "started">,
    timeLeft?: () => number | undefined,
  ): Promise<KeptProcess<Details>> {
    const keeper = await this.keeper();
    if (this.closed) throw outOfReach();
    const [id, note] = [randomId().slice(0, 8), { ...details, started: Date.now() } as Details];
    const process = new KeptProcess<Details>({ id, note, outputs: [] }, keeper);
    this.processes.set(id, process);
    keeper.tell({ type: "start", id, spec, holding, note, msLeft: timeLeft?.() });
    this.options.onProcess?.(process);
    const { state: unheard } = process;
    // The id of a confined command can come after its first incident.
    const hasStarted = () => (spec.type === "connection" ? process.state !== unheard : !!process.state.pid);
    await process.changes.until(() => hasStarted() || !process.running || this.closed);
    const { failure, pid } = process.state;
    if (failure !== undefined && !pid) {
      this.forget(process);
      throw new FarhandError("invalid", failure);
    }
    for (const lease of note.leases) this.tie(process, lease);
    return process;
  }

  /** Ends the process when this lease ends, also under a later daemon. */
  tie(process: KeptProcess, lease: string | undefined): void {
    if (lease === undefined || !process.running) return;
    const { leases } = process.note;
    if (!leases.includes(lease)) process.annotate({ leases: [...leases, lease] });
    this.options.leases.tie(process, process.finished, lease);
  }

  /** Lets the keeper drop a process and its output, once nothing of it runs. */
  forget(process: KeptProcess): void {
    if (process.running) {
      void process.finished.then(() => this.forget(process));
      return;
    }
    if (!this.processes.delete(process.id)) return;
    process.keeper.tell({ type: "forget", id: process.id });
    if (process.keeper === this.own?.link) this.idle.refresh();
    else this.dismiss(process.keeper);
  }

  /** Leaves all that runs to the next daemon. */
  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.idle);
    for (const keeper of this.keepers) keeper.close();
    for (const process of this.all()) process.changes.notify();
    await Promise.all([...this.keepers].map(({ closed }) => closed));
  }

  private keeper(): Promise<KeeperLink> {
    if (this.closed) return Promise.reject(outOfReach());
    this.idle.refresh();
    if (this.own && (!this.own.link || this.own.link.isOpen)) return this.own.starting;
    const { folder, reapCommand, script = join(import.meta.dirname, "keeper.js") } = this.options;
    const own: NonNullable<typeof this.own> = {
      starting: startKeeper(folder, reapCommand, script).then(
        (socket) => {
          own.link = this.attach(socket);
          if (this.closed) own.link.close();
          return own.link;
        },
        (error) => {
          this.own = undefined;
          throw error;
        },
      ),
    };
    this.own = own;
    return own.starting;
  }

  private attach(socket: Socket): KeeperLink {
    const keeper: KeeperLink = new KeeperLink(socket, (news, bytes) => this.hear(keeper, news, bytes));
    this.keepers.add(keeper);
    void keeper.closed.then(() => {
      this.keepers.delete(keeper);
      if (!this.closed) for (const process of this.heldBy(keeper)) process.lose();
    });
    return keeper;
  }

  private hear(keeper: KeeperLink, news: News, bytes: Buffer[]): void {
    if (this.closed) return;
    if (news.type !== "found") this.processes.get(news.id)?.receive(news, bytes);
    else {
      for (const found of news.processes)
        this.processes.set(found.id, new KeptProcess({ ...found, note: found.note as Note }, keeper));
    }
  }

  private heldBy(keeper: KeeperLink): KeptProcess[] {
    return this.all().filter((process) => process.keeper === keeper);
  }

  private dismiss(keeper: KeeperLink): void {
    if (this.heldBy(keeper).length === 0) keeper.close();
  }

  private dismissIdle(): void {
    for (const keeper of this.keepers) this.dismiss(keeper);
  }
}
