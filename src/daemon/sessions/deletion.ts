import { rm, stat } from "node:fs/promises";
import { setImmediate as nextPass } from "node:timers/promises";
import { pause } from "../../base/async.ts";
import { pathsIn, unlessGone } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ChatJobs } from "../processes/jobs.ts";
import type { KeptOutput } from "../processes/kept-output.ts";
import type { KeptProcess } from "../processes/process.ts";
import type { Processes } from "../processes/processes.ts";
import type { Terminal } from "../processes/terminal.ts";
import type { Terminals } from "../processes/terminals.ts";
import type { SessionRow } from "../store/session-row.ts";
import { eraseSession } from "../store/store.ts";
import type { SessionServices } from "./services.ts";

/** Soon enough for a daemon that only a short chat has started, and after that chat's first answer. */
const FIRST_SWEEP_MS = 1_000;
const HOUR_MS = 60 * 60 * 1000;
const DAY_MS = 24 * HOUR_MS;
/** A schedule makes a chat each time, and so would fill the machine. */
const UNATTENDED_DAYS = 30;

interface Dependencies extends SessionServices {
  processes: Processes;
  jobs: ChatJobs;
  keptOutput: KeptOutput;
  terminals: Terminals;
  log: Log;
}

/** Deletes sessions when a person asks, and sessions and their files when their retention is over. */
export class SessionDeleter {
  constructor(private readonly deps: Dependencies) {}

  /** Stops all that runs in a session, and then deletes it. */
  async delete(row: SessionRow): Promise<void> {
    const { sessions } = this.deps;
    // A message that arrives during the wait starts another turn.
    do {
      await sessions.find(row.id)?.turns.close({ status: "cancelled" });
      await Promise.all(this.processesOf(row).map((process) => process.end()));
    } while (sessions.find(row.id)?.turns.running);
    this.erase(row);
  }

  /** Removes what is past its retention, every hour, until the signal aborts. */
  async enforceRetention(signal: AbortSignal): Promise<void> {
    for (await pause(FIRST_SWEEP_MS, signal); !signal.aborted; await pause(HOUR_MS, signal)) {
      await this.sweep(signal).catch((error) => {
        if (!signal.aborted) this.deps.log.error("Could not remove what is past its retention", error);
      });
    }
  }

  private async sweep(signal: AbortSignal): Promise<void> {
    const { machine, store, keptOutput, log } = this.deps;
    const { transcripts, saved_output, snapshots } = machine.config().retention;
    const { undo, undone, snapshots: copies } = machine.paths;
    const daysAgo = (days: number) => Date.now() - days * DAY_MS;

    // Files go first, since removing them takes no room on a disk that is full.
    for (const folder of [undo, undone, copies])
      await removeOlder(await pathsIn(folder), daysAgo(snapshots), signal);
    await keptOutput.sweep(daysAgo(saved_output), signal);

    const forgotten = Date.now() - LIMITS.commandMemoryMs;
    await this.deleteIdle(store.idleSince("commands", forgotten), signal);
    await this.deleteIdle(store.idleSince("unattended", daysAgo(UNATTENDED_DAYS)), signal);
    const chats = await this.deleteIdle(store.idleSince("chats", daysAgo(transcripts)), signal);
    if (chats > 0) log.info(`Deleted the sessions that were idle for ${transcripts} days: ${chats}.`);
    store.forgetReceiptsBefore(forgotten);
  }

  private async deleteIdle(idle: SessionRow[], signal: AbortSignal): Promise<number> {
    const { store } = this.deps;
    let deleted = 0;
    for (const { id, head } of idle) {
      await nextPass(undefined, { signal });
      const row = store.find(id);
      // Someone may have written to this session while the others were being deleted.
      if (row?.head !== head || this.processesOf(row).length > 0) continue;
      this.erase(row);
      deleted++;
    }
    return deleted;
  }

  /** Deletes a session in which nothing runs, and tells its clients and the hub. */
  private erase(row: SessionRow): void {
    const { machine, store, subscriptions, visibility, jobs } = this.deps;
    jobs.forgetSession(row.id);
    eraseSession(row.id, store, machine.paths);
    subscriptions.publishDeletion(row);
    visibility.unshare(row.id);
  }

  private processesOf(row: SessionRow): KeptProcess[] {
    const commands = this.deps.processes.all("job", "exec").filter(({ note }) => note.session === row.id);
    return [...commands, ...this.terminalsOf(row).map(({ process }) => process)].filter(
      ({ running }) => running,
    );
  }

  /** A chat's running terminals. A direct chat's passes to its successor, and a named one in its directory is no chat's. */
  private terminalsOf(row: SessionRow): Terminal[] {
    const { terminals, store } = this.deps;
    if (row.kind !== "direct") return terminals.ofChat(row.id);
    return terminals
      .ofChat(row.directory)
      .filter(
        ({ opening, process }) =>
          process.note.person.id === row.author && !opening.name && !store.hasSuccessor(row),
      );
  }
}

async function removeOlder(paths: string[], time: number, signal: AbortSignal): Promise<void> {
  for (const path of paths) {
    signal.throwIfAborted();
    const stats = await stat(path).catch(unlessGone);
    if (stats && stats.mtimeMs < time) await rm(path, { recursive: true, force: true });
  }
}
