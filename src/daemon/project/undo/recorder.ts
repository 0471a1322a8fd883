import { basename, dirname, join } from "node:path";
import type { Tool, ToolContext } from "../../../agent/tool.ts";
import { FarhandError, isKind, messageOf } from "../../../base/errors.ts";
import type { Log } from "../../../platform/log.ts";
import { commandFacts, everyPlace } from "../../../policy/decide/command-facts.ts";
import { isClosed } from "../../../policy/floor.ts";
import { isUnder, isUnderAny, KERNEL_FOLDERS } from "../../../policy/paths.ts";
import type { Policy } from "../../../policy/types.ts";
import { titleOf, typedCommand } from "../../../protocol/messages.ts";
import type { Effect } from "../../../protocol/policy.ts";
import type { Jobs } from "../../../tools/commands/jobs.ts";
import type { ThisMachine } from "../../machine/machine.ts";
import type { Message } from "../../sessions/turn-queue.ts";
import { type TurnChanges, UndoJournal } from "./journal.ts";
import { UndoQuota } from "./quota.ts";
import { Recording } from "./recording.ts";
import { Snapshot } from "./snapshot.ts";

/** Finding that a directory is too large takes as long as a snapshot, so it is not found again for each command. */
const TOO_LARGE_MS = 10 * 60 * 1000;
const SPARE_MS = 10 * 60 * 1000;
const QUOTA_BYTES = 1_000_000_000;
const MAX_OPERANDS = 2_000;

/** What a call may change. */
interface Footprint {
  /** The files that it says it writes. */
  targets: string[];
  /** Present if it may change others too: the paths that its words could stand for. */
  operands?: string[];
}

/** Records what each turn changes on the disk, for /undo. A call that can change nothing costs nothing. */
export class ChangeRecorder {
  private readonly recordings = new Map<string, Recording>();
  /** The latest snapshot that a command left as it was. Checking it costs less than taking another. */
  private spare?: { directory: string; snapshot: Snapshot; expiry: NodeJS.Timeout };
  private readonly tooLarge = new Map<string, { message: string; until: number }>();
  /** For each session, the latest turn that could not be written to its journal, as on a full disk. */
  private readonly missed = new Map<string, TurnChanges>();
  private readonly quota: UndoQuota;

  constructor(
    private readonly machine: Pick<ThisMachine, "paths" | "policy" | "masker">,
    private readonly jobs: Pick<Jobs, "of">,
    private readonly log: Log,
    quotaBytes = QUOTA_BYTES,
  ) {
    this.quota = new UndoQuota(machine.paths, quotaBytes);
  }

  /** Wraps a tool, so that what its calls change is recorded under this turn. */
  recording(tool: Tool, turn: Pick<Message, "id" | "text">): Tool {
    return {
      ...tool,
      run: async (input, context) => {
        const footprint = footprintOf(tool.effects(input), context, () => this.machine.policy());
        if (!footprint) return tool.run(input, context);
        const { session, directory, signal } = context;
        while (this.recordings.get(session)?.closing) await this.recordings.get(session)?.closing;
        const recording = this.recordings.get(session) ?? this.open(session, directory, turn);
        const earlierJobs = this.jobs.of(session);
        // In edit mode a write needs no card only because it can be undone.
        const mustUndo = context.mode === "edit" && typedCommand(turn.text) === undefined;
        recording.calls++;
        try {
          await this.prepare(recording, footprint, session, mustUndo);
          signal.throwIfAborted();
          return await tool.run(input, context);
        } finally {
          if (this.jobs.of(session).some((job) => job.running && !earlierJobs.includes(job)))
            recording.leftJobRunning = true;
          if (--recording.calls === 0) {
            recording.closing = this.finish(session, recording).finally(() =>
              this.recordings.delete(session),
            );
            await recording.closing;
          }
        }
      },
    };
  }

  /** The journal of a session in which nothing runs, with any turn that went unrecorded entered as such. */
  journalOf(session: string): UndoJournal {
    const journal = new UndoJournal(this.machine.paths, session);
    journal.end();
    journal.end(this.missed.get(session));
    this.missed.delete(session);
    return journal;
  }

  close(): void {
    this.takeSpare();
  }

  private open(session: string, directory: string, { id, text }: Pick<Message, "id" | "text">): Recording {
    const journal = new UndoJournal(this.machine.paths, session);
    const title = titleOf(this.machine.masker.maskCommand(text));
    const recording = new Recording(directory, { turn: id, title }, journal);
    this.recordings.set(session, recording);
    return recording;
  }

  private async prepare(
    recording: Recording,
    { targets, operands }: Footprint,
    session: string,
    mustUndo: boolean,
  ) {
    const others = [...this.recordings.values()].filter((other) => other !== recording);
    for (const other of others) {
      for (const path of targets) other.foreign.add(path);
      for (const path of other.targets.keys()) recording.foreign.add(path);
    }
    recording.addTargets(targets);
    try {
      if (!recording.begun) this.journalOf(session);
      recording.begin();
    } catch (error) {
      if (mustUndo && targets.some((path) => recording.targets.get(path)?.before?.content))
        throw new FarhandError(
          "internal",
          `Nothing was changed: no copy could be kept for /undo. ${messageOf(error)}`,
        );
      this.log.error("Could not prepare to record a turn's changes for /undo", error);
    }
    if (!operands) return;
    const { directory } = recording;
    for (const other of others) {
      if (other.snapshot && (isUnder(directory, other.directory) || isUnder(other.directory, directory)))
        other.overlapped = recording.overlapped = true;
    }
    recording.snapshot ??= this.take(directory);
    const snapshot = await recording.snapshot;
    recording.observe([...operands, ...(typeof snapshot === "string" ? [] : snapshot.ignored)]);
  }

  private async take(directory: string): Promise<Snapshot | string> {
    const policy = this.machine.policy();
    const skip = (path: string) => isClosed({ path, named: path }, policy);
    const spare = this.spare?.directory === directory ? this.takeSpare() : undefined;
    try {
      if (spare && (await spare.renew())) return spare;
      for (const [known, { until }] of this.tooLarge)
        if (until <= performance.now()) this.tooLarge.delete(known);
      const refusal = this.tooLarge.get(directory);
      if (refusal) return refusal.message;
      const snapshot = new Snapshot(directory, this.machine.paths, skip);
      await snapshot.take(() => this.recordings.size === 1);
      this.grew(snapshot.copied);
      return snapshot;
    } catch (error) {
      if (isKind(error, "too_large"))
        this.tooLarge.set(directory, { message: error.message, until: performance.now() + TOO_LARGE_MS });
      return messageOf(error);
    }
  }

  private async finish(session: string, recording: Recording): Promise<void> {
    try {
      const outcome = await recording.outcome();
      if (!recording.begun) this.journalOf(session);
      recording.journal.end(outcome);
      this.grew(outcome.changes.flatMap(({ before }) => (before?.hash && before.size) || []));
    } catch (error) {
      // The call has done its work, and the model must not be told that it failed.
      this.log.error("Could not record a turn's changes for /undo", error);
      this.missed.set(session, { ...recording.turn, changes: [], gap: messageOf(error) });
    }
    const snapshot = await recording.snapshot;
    if (typeof snapshot !== "object" || !recording.unchanged) return;
    this.takeSpare();
    const expiry = setTimeout(() => this.takeSpare(), SPARE_MS).unref();
    this.spare = { directory: recording.directory, snapshot, expiry };
  }

  private grew(sizes: number[]): void {
    const directories = [...this.recordings.values()].map(({ directory }) => directory);
    this.quota.grew(sizes, { directories, sessions: [...this.recordings.keys()] });
  }

  private takeSpare(): Snapshot | undefined {
    const { snapshot, expiry } = this.spare ?? {};
    clearTimeout(expiry);
    this.spare = undefined;
    return snapshot;
  }
}

/** Undefined: the call can change no file. */
function footprintOf(
  effects: Effect[],
  context: ToolContext,
  policyNow: () => Policy,
): Footprint | undefined {
  const command = effects.find((effect) => effect.kind === "command")?.command;
  if (command === undefined) {
    const targets = effects.flatMap((effect) =>
      effect.kind === "write" ? context.resolve(effect.path) : [],
    );
    return targets.length > 0 ? { targets } : undefined;
  }
  if (context.launch?.readOnly) return undefined;
  const policy = policyNow();
  const { plain, steps, redirects, locate } = commandFacts(command, context.directory, policy);
  const isFile = (path: string) =>
    !isUnderAny(path, KERNEL_FOLDERS) && !isClosed({ path, named: path }, policy);
  const targets = redirects.flatMap(({ kind, path }) => (kind === "write" && isFile(path) ? path : []));
  const unknown = steps.filter(({ reading }) => !reading);
  if (plain && unknown.length === 0) return { targets };
  const operands = unknown
    .flatMap(({ words, places }) => words.slice(1).flatMap(({ text }) => everyPlace(text, places)))
    .filter((path) => !path.includes("\0"))
    .slice(0, MAX_OPERANDS);
  // A link is the file that is meant, as for `rm`, but a directory on the way is followed.
  const placed = operands.map((path) => join(locate("read", dirname(path)).path, basename(path)));
  return { targets, operands: placed.filter(isFile) };
}
