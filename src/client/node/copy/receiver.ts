import { createHash, type Hash } from "node:crypto";
import type { Failure } from "../../../base/errors.ts";
import type { CopyRecord, Entry, FileEntry, Outcome, Place } from "../../../protocol/files.ts";
import type { Sink } from "../../../protocol/stream.ts";
import { blockSink, malformed } from "./archive.ts";
import { Obstacle } from "./side.ts";

/** If less than this is left of a file that has failed, letting it arrive is quicker than opening another stream. */
const DRAINED_BYTES = 1_000_000;

/** Where one file's bytes go. Nothing counts as written until `commit`. */
export interface Output {
  write(bytes: Uint8Array): Promise<void>;
  /** Gives up, with the output still open, if the signal has aborted by the last moment. */
  commit(signal: AbortSignal): Promise<void>;
  /** `keep`: a later stream may go on from what has been written. */
  close(keep: boolean): Promise<void>;
}

export interface Destination {
  makeFolder(folder: Place & { mode: number }): void;
  /** Adds to `hash` the part of the file that it holds from an earlier stream. */
  open(file: FileEntry, hash: Hash): Promise<Output>;
  /** Words an error that one of the above, or an output, has thrown. */
  failureOf(place: Place, error: unknown): Failure;
}

interface Listener {
  /** Throws, and so ends the copy, if an entry is not one that was asked for. */
  check(entry: Entry): void;
  /** Hears once of each entry, in order. */
  onOutcome(entry: Entry, outcome: Outcome): unknown;
  /** Hears how much of the current file has arrived. */
  onProgress?(file: FileEntry, bytes: number): void;
}

interface Arriving {
  file: FileEntry;
  held: number;
  hash: Hash;
  output: Output;
}

/** Takes the entries of a copy, and commits each file whose checksum is right. It can go on from one stream in the next. */
export class Receiver {
  private arriving?: Arriving;
  /** What is ignored after a failure: the rest of that file, or the rest of the stream. */
  private ignoring?: "file" | "stream";

  constructor(
    private readonly destination: Destination,
    private readonly listener: Listener,
  ) {}

  /** The file that has partly arrived, with how much of it as its `offset`. */
  get unfinished(): FileEntry | undefined {
    return this.arriving && { ...this.arriving.file, offset: this.arriving.held };
  }

  /** The sink for a stream that closes with this signal. */
  sink(closed: AbortSignal): Sink {
    this.ignoring = undefined;
    const blocks = blockSink({
      record: (record) => this.takeRecord(record, closed),
      content: (bytes) => this.takeContent(bytes),
    });
    const end = () => {
      blocks.end?.();
      if (this.arriving) throw malformed("it ends in the middle of a file");
    };
    return { write: blocks.write, end };
  }

  /** `keep`: the unfinished file stays on the disk, for a later receiver. */
  async close(keep = false): Promise<void> {
    const { arriving } = this;
    this.arriving = undefined;
    await arriving?.output.close(keep);
  }

  private async takeRecord(record: CopyRecord, closed: AbortSignal): Promise<void> {
    closed.throwIfAborted();
    if (this.ignoring === "stream") return;
    if (record.type !== "end" && record.type !== "failed") return this.begin(record);
    if (this.ignoring) this.ignoring = undefined;
    else await this.finish(record, closed);
  }

  private async begin(entry: Entry): Promise<void> {
    const { unfinished, destination } = this;
    this.listener.check(entry);
    if (unfinished && entry.type !== "left_out") {
      if (entry.type === "file" && isSameFile(entry, unfinished)) return;
      throw malformed("an entry begins in the middle of a file");
    }
    if (entry.type === "left_out") return this.settle(entry, { error: entry.error });
    try {
      if (entry.type === "folder") destination.makeFolder(entry);
      else {
        const hash = createHash("sha256");
        this.arriving = {
          file: entry,
          held: entry.offset,
          hash,
          output: await destination.open(entry, hash),
        };
      }
    } catch (error) {
      return this.fail(entry, error, entry.type === "file" ? entry.bytes - entry.offset : Infinity);
    }
    if (entry.type === "folder") await this.settle(entry, {});
  }

  private async takeContent(bytes: Uint8Array): Promise<void> {
    const { arriving } = this;
    if (this.ignoring) return;
    if (!arriving || arriving.held + bytes.length > arriving.file.bytes)
      throw malformed("a file is longer than was announced");
    const { file, hash, output } = arriving;
    try {
      // The disk works while this thread hashes.
      const writing = output.write(bytes);
      hash.update(bytes);
      await writing;
    } catch (error) {
      return this.fail(file, error, file.bytes - arriving.held);
    }
    arriving.held += bytes.length;
    this.listener.onProgress?.(file, arriving.held);
  }

  private async finish(record: Exclude<CopyRecord, Entry>, closed: AbortSignal): Promise<void> {
    if (!this.arriving) throw malformed("a file ends that never began");
    const { file, held, hash, output } = this.arriving;
    if (record.type === "failed") return this.settle(file, { error: record.error });
    const sha256 = hash.copy().digest("hex");
    try {
      if (held !== file.bytes || sha256 !== record.sha256)
        throw new Obstacle(
          "conflict",
          "what arrived does not have the checksum of what was sent. Copy it again.",
        );
      await output.commit(closed);
    } catch (error) {
      if (error === closed.reason) throw error;
      return this.settle(file, { error: this.destination.failureOf(file, error) });
    }
    await this.settle(file, { sha256 });
  }

  private fail(entry: Entry, error: unknown, bytesToCome: number): Promise<void> {
    const stopped = bytesToCome > DRAINED_BYTES;
    this.ignoring = stopped ? "stream" : "file";
    return this.settle(entry, { error: this.destination.failureOf(entry, error), stopped });
  }

  private async settle(entry: Entry, outcome: Outcome): Promise<void> {
    await this.close();
    await this.listener.onOutcome(entry, outcome);
  }
}

function isSameFile(one: FileEntry, other: FileEntry): boolean {
  const identity = ({ source, path, version, bytes, offset }: FileEntry) =>
    JSON.stringify([source, path, version, bytes, offset]);
  return identity(one) === identity(other);
}
