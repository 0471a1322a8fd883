import { existsSync } from "node:fs";
import type { Tool, ToolContext } from "../../../agent/tool.ts";
import type { Log } from "../../../platform/log.ts";
import { isClosed } from "../../../policy/floor.ts";
import { isUnder } from "../../../policy/paths.ts";
import { isKind, messageOf } from "../../../protocol/errors.ts";
import { titleOf } from "../../../protocol/messages.ts";
import type { ThisMachine } from "../../machine.ts";
import type { Message } from "../../sessions/turn-queue.ts";
import { type Change, isSame, look, UndoJournal, versionOf } from "./journal.ts";
import { type Difference, Snapshot, topmostNew } from "./snapshot.ts";

/** Finding that a directory is too large takes as long as a snapshot, so it is not found again for each command. */
const TOO_LARGE_MS = 10 * 60 * 1000;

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
    const earlier = paths.map((path) => ({ path, before: look(path), folder: topmostNew(path, existsSync) }));
    for (const { foreign } of this.stretches.values()) for (const path of paths) foreign.add(path);
    return run().finally(() => {
      const all = earlier.map((known) => ({ ...known, after: look(known.path) }));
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
    try {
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
    const found = typeof snapshot === "string" ? snapshot : await snapshot.differences().catch(messageOf);
    if (typeof found === "string") this.record(session, turn, [], stretch, found);
    else this.record(session, turn, found, stretch);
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
      for (const { path, before, after, folder, ...found } of differences) {
        const unread = [before, after].some((side) => side && !side.content);
        const obstacle =
          found.obstacle ??
          (unread ? "it is over 10 MB, or could not be read" : undefined) ??
          (stretch?.foreign.has(path) || stretch?.contested
            ? "another session was changing files here at the same time"
            : undefined);
        changes.push({ path, before: journal.keep(before), after: versionOf(after), folder, obstacle });
      }
      if (changes.length > 0 || gap)
        journal.record({ turn: turn.id, title: titleOf(turn.text), changes, gap });
    } catch (error) {
      // The call has done its work, and the model must not be told that it failed.
      this.log.error("Could not record a turn's changes for /undo", error);
    }
  }
}
