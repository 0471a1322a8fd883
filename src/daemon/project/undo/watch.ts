import { dirname } from "node:path";
import type { Tool, ToolContext } from "../../../agent/tool.ts";
import type { Log } from "../../../platform/log.ts";
import { isClosed } from "../../../policy/floor.ts";
import { isUnder } from "../../../policy/paths.ts";
import { isKind, messageOf } from "../../../protocol/errors.ts";
import { titleOf } from "../../../protocol/messages.ts";
import type { ThisMachine } from "../../machine.ts";
import type { Message } from "../../sessions/turn-queue.ts";
import { type Change, foldersAbove, isSame, look, statsOf, UndoJournal, versionOf } from "./journal.ts";
import { type Difference, Snapshot } from "./snapshot.ts";

/** Finding that a directory is too large takes as long as a snapshot, so it is not found again for each command. */
const TOO_LARGE_MS = 10 * 60 * 1000;
const SPARE_MS = 10 * 60 * 1000;

/** The time in which one or more commands of a session are running. */
interface Stretch {
  directory: string;
  commands: number;
  /** A string says why there is none. */
  snapshot: Promise<Snapshot | string>;
  /** What other sessions' tools wrote meanwhile. */
  foreign: Set<string>;
  /** Another session's command ran in the same place, so nobody can say whose a change is. */
  contested?: boolean;
  closing?: Promise<void>;
}

/** Records what each turn changes on the disk, for /undo. A call that can change nothing costs nothing. */
export class ChangeWatch {
  private readonly stretches = new Map<string, Stretch>();
  /** The latest snapshot that a command left as it was. Checking it costs less than taking another. */
  private spare?: { directory: string; snapshot: Snapshot; expiry: NodeJS.Timeout };
  private readonly tooLarge = new Map<string, string>();

  constructor(
    private readonly machine: ThisMachine,
    private readonly log: Log,
  ) {}

  watching(tool: Tool, turn: Message): Tool {
    return {
      ...tool,
      run: (input, context) => {
        const run = async () => tool.run(input, context);
        if (context.launch && !context.launch.readOnly) return this.aroundCommand(run, context, turn);
        const written = tool
          .effects(input)
          .flatMap((effect) => (effect.kind === "write" ? context.resolve(effect.path) : []));
        return written.length > 0 ? this.aroundWrite(written, run, context, turn) : tool.run(input, context);
      },
    };
  }

  private async aroundWrite<T>(
    paths: string[],
    run: () => Promise<T>,
    { session }: ToolContext,
    turn: Message,
  ): Promise<T> {
    const earlier = paths.map((path) => ({ path, before: look(path), missing: missingAbove(path) }));
    for (const { foreign } of this.stretches.values()) for (const path of paths) foreign.add(path);
    return run().finally(() => {
      const all = earlier.map(({ path, before, missing }) => ({
        path,
        before,
        after: look(path),
        folders: foldersAbove(path, (folder) => (missing.includes(folder) ? statsOf(folder) : undefined)),
      }));
      this.record(
        session,
        turn,
        all.filter(({ before, after }) => !isSame(versionOf(before), versionOf(after))),
      );
    });
  }

  private async aroundCommand<T>(
    run: () => Promise<T>,
    { session, directory, signal }: ToolContext,
    turn: Message,
  ): Promise<T> {
    while (this.stretches.get(session)?.closing) await this.stretches.get(session)?.closing;
    const stretch = this.stretches.get(session) ?? this.open(session, directory);
    stretch.commands++;
    try {
      await stretch.snapshot;
      signal.throwIfAborted();
      return await run();
    } finally {
      if (--stretch.commands === 0) {
        stretch.closing = this.close(session, stretch, turn).finally(() => this.stretches.delete(session));
        await stretch.closing;
      }
    }
  }

  private open(session: string, directory: string): Stretch {
    const rivals = [...this.stretches.values()].filter(
      (other) => isUnder(directory, other.directory) || isUnder(other.directory, directory),
    );
    for (const rival of rivals) rival.contested = true;
    const stretch = {
      directory,
      commands: 0,
      snapshot: this.take(directory),
      foreign: new Set<string>(),
      contested: rivals.length > 0,
    };
    this.stretches.set(session, stretch);
    return stretch;
  }

  private async take(directory: string): Promise<Snapshot | string> {
    const policy = this.machine.policy();
    const skip = (path: string) => isClosed({ path, named: path }, policy);
    const spare = this.spare?.directory === directory ? this.takeSpare() : undefined;
    try {
      if (spare && (await spare.renew())) return spare;
      return (
        this.tooLarge.get(directory) ??
        (await Snapshot.take(directory, this.machine.paths, skip, () => this.stretches.size === 1))
      );
    } catch (error) {
      if (isKind(error, "too_large")) {
        this.tooLarge.set(directory, error.message);
        setTimeout(() => this.tooLarge.delete(directory), TOO_LARGE_MS).unref();
      }
      return messageOf(error);
    }
  }

  private async close(session: string, stretch: Stretch, turn: Message): Promise<void> {
    const snapshot = await stretch.snapshot;
    if (typeof snapshot === "string") return this.record(session, turn, [], stretch, snapshot);
    const found = await snapshot.differences().catch(messageOf);
    if (typeof found === "string") return this.record(session, turn, [], stretch, found);
    if (found) return this.record(session, turn, found, stretch);
    this.takeSpare();
    const expiry = setTimeout(() => this.takeSpare(), SPARE_MS).unref();
    this.spare = { directory: stretch.directory, snapshot, expiry };
  }

  private takeSpare(): Snapshot | undefined {
    const { snapshot, expiry } = this.spare ?? {};
    clearTimeout(expiry);
    this.spare = undefined;
    return snapshot;
  }

  private record(
    session: string,
    turn: Message,
    differences: Iterable<Difference>,
    stretch?: Stretch,
    gap?: string,
  ): void {
    const journal = new UndoJournal(this.machine.paths, session);
    const changes: Change[] = [];
    try {
      for (const { path, before, after, folders, ...found } of differences) {
        const unread = [before, after].some((side) => side && !side.content);
        const obstacle =
          found.obstacle ??
          (unread ? "it is over 10 MB, or could not be read" : undefined) ??
          (stretch?.foreign.has(path) || stretch?.contested
            ? "another session was changing files here at the same time"
            : undefined);
        changes.push({ path, before: journal.keep(before), after: versionOf(after), folders, obstacle });
      }
      if (changes.length > 0 || gap)
        journal.record({ turn: turn.id, title: titleOf(turn.text), changes, gap });
    } catch (error) {
      // The call has done its work, and the model must not be told that it failed.
      this.log.error("Could not record a turn's changes for /undo", error);
    }
  }
}

function missingAbove(path: string): string[] {
  const parent = dirname(path);
  return parent === path || statsOf(parent) ? [] : [parent, ...missingAbove(parent)];
}
