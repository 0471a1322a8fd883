import { basename } from "node:path";
import { FarhandError, isKind } from "../../../base/errors.ts";
import { randomId } from "../../../base/ids.ts";
import {
  type Entry,
  type FileEntry,
  FileName,
  LANES,
  Outcome,
  type Position,
} from "../../../protocol/files.ts";
import type { Mode } from "../../../protocol/policy.ts";
import { recordSink } from "../../../protocol/stream-records.ts";
import type { Connection } from "../../connection.ts";
import { type StreamOptions, together, withStream } from "../../stream.ts";
import { malformed } from "./archive.ts";
import { type Destination, Receiver } from "./receiver.ts";
import { sendFiles } from "./sender.ts";
import type { Side } from "./side.ts";

export interface Transfer extends Pick<StreamOptions, "signal" | "window" | "onLoss"> {
  machine: string;
  sources: string[];
  recursive?: boolean;
  mode?: Mode;
  /** Hears once of each file, folder or thing left out, in order. */
  onOutcome(entry: Entry, outcome: Outcome): void;
  /** Hears how much of a file is across. */
  onProgress?(file: FileEntry, bytes: number): void;
}

/** A source's name in a target folder. Null: it has none, as `dir/.` has not, so only what it holds is copied. */
export function nameOfSource(source: string): string | null {
  return FileName.safeParse(basename(source)).data ?? null;
}

/** Copies files from a machine. `session` is the chat in whose directory a relative path starts. */
export async function pull(
  connection: Connection,
  transfer: Transfer & { session?: string },
  destination: Destination,
): Promise<void> {
  const { session, sources, recursive } = transfer;
  const course = new Course(connection, transfer);
  const receiver = new Receiver(destination, {
    check({ source, path, type }) {
      if (source >= sources.length || (!recursive && (path.length > 0 || type === "folder")))
        throw malformed("it has a file that was not asked for");
    },
    onOutcome: (entry, outcome) => course.settle(entry, outcome),
    onProgress: transfer.onProgress,
  });
  try {
    await course.run(async (stream, open) => {
      const position = course.positionAt(receiver.unfinished);
      await together(stream, [
        stream.receive(LANES.files, receiver.sink(stream.closed)),
        open("copy.read", { ...course.params, session, sources, recursive, position }),
      ]);
    });
  } finally {
    await receiver.close();
  }
}

/** Copies files to a machine. */
export async function push(
  connection: Connection,
  transfer: Transfer,
  here: Side,
  target: string,
): Promise<void> {
  const { sources, recursive } = transfer;
  const course = new Course(connection, transfer);
  const names = sources.map(nameOfSource);
  let into: boolean | undefined;
  /** The first file whose outcome has yet to come. */
  let unfinished: FileEntry | undefined;

  await course.run(async (stream, open) => {
    /** The machine answers for entries in order, and so names none. */
    const unanswered: Entry[] = [];
    const noteFirst = ([first] = unanswered) => {
      unfinished = first?.type === "file" ? first : undefined;
    };
    const outcomes = recordSink(Outcome, (outcome) => {
      const entry = unanswered.shift();
      if (!entry) throw malformed("it answers for a file that was not sent");
      // What follows a stop was ignored, so there is nothing of it to go on with.
      noteFirst(outcome.stopped ? [] : unanswered);
      course.settle(entry, entry.type === "left_out" ? { error: entry.error } : outcome);
    });
    const position = open("copy.write", { ...course.params, target, names, into, unfinished }).then(
      (answer) => {
        into ??= answer.into;
        return course.positionAt(unfinished && { ...unfinished, offset: answer.held });
      },
    );
    let latest: Entry | undefined;
    const sending = sendFiles(stream, here, {
      sources,
      recursive,
      position,
      onRecord(record) {
        if (!("source" in record) || stream.closed.aborted) return;
        latest = record;
        if (unanswered.push(record) === 1) noteFirst();
      },
      onProgress: (bytes) => latest?.type === "file" && transfer.onProgress?.(latest, bytes),
    });
    await together(stream, [stream.receive(LANES.outcomes, outcomes), sending, position]);
  });
}

/** Ends a stream whose receiver has turned down a folder or a large file. The next one goes on after that. */
class Stopped extends FarhandError {}

/** How far a copy has got, over all of its streams. */
class Course {
  private readonly id = randomId();
  private streams = 0;
  private settled?: Position;

  constructor(
    private readonly connection: Connection,
    private readonly transfer: Transfer,
  ) {}

  get params() {
    const { machine, mode } = this.transfer;
    return { machine, mode, id: this.id, resumed: this.streams > 1 };
  }

  async run(attempt: Parameters<typeof withStream<void>>[1]): Promise<void> {
    const { signal, window, onLoss } = this.transfer;
    for (;;) {
      try {
        const options = { signal, window, onLoss, sent: this.streams > 0 };
        return await withStream(
          this.connection,
          (stream, open) => {
            this.streams++;
            return attempt(stream, open);
          },
          options,
        );
      } catch (error) {
        if (isKind(error, "lost")) throw new FarhandError("lost", LOST);
        if (!(error instanceof Stopped)) throw error;
      }
    }
  }

  settle(entry: Entry, outcome: Outcome): void {
    const { source, path, type } = entry;
    this.settled = { source, path, skip: type !== "folder" || outcome.error !== undefined };
    this.transfer.onOutcome(entry, outcome);
    if (outcome.stopped) throw new Stopped("conflict", "The rest of this stream is not wanted.");
  }

  positionAt(unfinished?: FileEntry): Position | undefined {
    if (!unfinished) return this.settled;
    const { source, path, version, offset } = unfinished;
    return { source, path, partial: { version, offset } };
  }
}

const LOST =
  "Contact with the machine was lost, and did not come back. No file was left half written. Copy again.";
