import { storeOutcome } from "../../agent/tool-calls.ts";
import type { Masker } from "../../secrets/masker.ts";
import { awaitCommand } from "../../tools/execute-command.ts";
import { type CommandNote, shareDeadline } from "../processes/commands.ts";
import type { Execs } from "../processes/execs.ts";
import type { ChatJobs } from "../processes/jobs.ts";
import type { KeptProcess } from "../processes/process.ts";
import type { Processes } from "../processes/processes.ts";
import type { ActiveSession } from "../sessions/active-sessions.ts";
import type { RunningTurn, Survivors } from "../sessions/turn-queue.ts";

interface Dependencies {
  processes: Processes;
  jobs: ChatJobs;
  execs: Execs;
  masker: Masker;
}

/** Joins turns to their commands, which can outlive both the turn and the daemon. */
export class CommandTurns {
  constructor(private readonly deps: Dependencies) {}

  survivors(session: ActiveSession): Survivors {
    const waited = [...this.waitedFor(session)];
    const deadlines = waited.flatMap(([, { state, hasExited, msLeft }]) =>
      state.expired ? 0 : hasExited ? [] : (msLeft ?? []),
    );
    return {
      calls: waited.map(([call]) => call),
      msLeft: deadlines.length > 0 ? Math.min(...deadlines) : undefined,
    };
  }

  /** Waits for the commands that outlived an earlier daemon, and gives their calls the results that they would have had. */
  async finish(session: ActiveSession, { signal }: RunningTurn): Promise<void> {
    const { log, turns, row } = session;
    const { jobs, execs, masker } = this.deps;
    const finishing = [...this.waitedFor(session)].map(([id, process]) => {
      const { confinement, started, leases } = process.note;
      for (const lease of leases) turns.addLease(lease);
      queueMicrotask(() => shareDeadline(process, () => turns.timeLeft));
      return storeOutcome({ id }, { journal: log, signal }, { confinement }, async () => {
        const job = jobs.of(row.id).find((job) => job.process === process);
        if (!job) return execs.of(row.id).finish(signal);
        const call = log.history().findLast((event) => event.type === "tool_start" && event.id === id);
        const wait = { timeout: Object(Object(call).input).timeout, waited: (Date.now() - started) / 1000 };
        const emit = (text: string) => log.stream({ item: id, kind: "output", text });
        // What the earlier daemon had read of the output is in the log already.
        await process.stdout.untilReleased(process.stdout.seen);
        const { stoppedAt: _notRunAgain, ...result } = await awaitCommand(job, wait, {
          emit,
          masker,
          signal,
          wait: (ms, ended) => session.deadlines.wait(ms, ended),
        });
        return result;
      });
    });
    await Promise.all(finishing);
    signal.throwIfAborted();
  }

  /** What a turn leaves running ends with any of the turn's leases. */
  endTurn({ row, turns }: ActiveSession, earlier: readonly KeptProcess[]): void {
    for (const process of this.commandsOf(row.id).filter((process) => !earlier.includes(process)))
      for (const lease of turns.leases) this.deps.processes.tie(process, lease);
    this.release(row.id);
  }

  /** After a restart, lets go of what was held for turns that are over. */
  endTurnsBut(resumed: ActiveSession[]): void {
    const sessions = new Set(
      this.deps.processes.all<CommandNote>("job", "exec").map(({ note }) => note.session),
    );
    for (const { row, turns } of resumed) if (turns.running) sessions.delete(row.id);
    for (const session of sessions) this.release(session);
  }

  private release(session: string): void {
    this.deps.jobs.endTurn(session);
    this.deps.execs.find(session)?.endTurn();
  }

  commandsOf(session: string): KeptProcess<CommandNote>[] {
    return this.deps.processes.all<CommandNote>("job", "exec").filter(({ note }) => note.session === session);
  }

  /** By call, the latest command of each call that has no result in the log. */
  private waitedFor({ row, log }: ActiveSession): Map<string, KeptProcess<CommandNote>> {
    const commands = this.commandsOf(row.id);
    const isOpen = (call: string) =>
      log.history().findLast((event) => event.type.startsWith("tool_") && "id" in event && event.id === call)
        ?.type === "tool_start";
    return new Map(
      commands.flatMap((process) => {
        const { call } = process.note;
        return call !== undefined && isOpen(call) ? [[call, process] as const] : [];
      }),
    );
  }
}
