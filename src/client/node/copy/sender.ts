import { createHash } from "node:crypto";
import { type BigIntStats, closeSync, constants, fstatSync, lstatSync, openSync, read } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { promisify } from "node:util";
import { realPath } from "../../../platform/files.ts";
import { COPY, type CopyRecord, LANES, type Place, type Position } from "../../../protocol/files.ts";
import type { Stream } from "../../../protocol/stream.ts";
import { MAX_PIECE_BYTES } from "../../../protocol/stream-frames.ts";
import { BLOCK_HEADER_BYTES, contentBlock, recordBlock, sendBlocks } from "./archive.ts";
import {
  failureAt,
  isDirectory,
  linkObstacle,
  Obstacle,
  requireFile,
  requireNoLink,
  type Side,
} from "./side.ts";

const MIN_BUFFER_BYTES = 16 * 1024;
const readAt = promisify(read);

interface Plan {
  sources: readonly string[];
  recursive?: boolean;
  /** Absent: the start. A client learns it only from the answer to its call, by when its lane must be set up. */
  position?: Position | Promise<Position | undefined>;
  /** Hears of each record before it is sent. */
  onRecord?(record: CopyRecord): void;
  /** Hears how much of the current file has been sent. */
  onProgress?(bytes: number): void;
}

/** Something to send. `real` is where it must turn out to be. Absent: it was named, so links to it are followed. */
interface Step extends Place {
  named: string;
  real?: string;
}

type Blocks = AsyncGenerator<Uint8Array>;

/** Sends files and folders on a stream. What can't be sent is left out with its reason, and the rest goes on. */
export function sendFiles(stream: Stream, side: Side, plan: Plan): Promise<void> {
  return sendBlocks(stream, LANES.files, new Sender(stream, side, plan).all());
}

/** Throws unless this path is a file that could be sent. */
export function checkFile(side: Side, given: string): void {
  const named = side.resolve(given);
  try {
    closeSync(openFile(side.admit("read", named)).fd);
  } catch (error) {
    const { kind, message } = failureAt(side, "read", named, error);
    throw new Obstacle(kind, message);
  }
}

class Sender {
  private readonly buffer: Buffer;

  constructor(
    private readonly stream: Stream,
    private readonly side: Side,
    private readonly plan: Plan,
  ) {
    const bytes = Math.min(MAX_PIECE_BYTES, Math.max(MIN_BUFFER_BYTES, stream.offer.window >> 1));
    this.buffer = Buffer.allocUnsafe(bytes);
  }

  async *all(): Blocks {
    const position = await this.plan.position;
    for (const [source, given] of this.plan.sources.entries()) {
      if (position && source < position.source) continue;
      const step = { source, path: [], named: this.side.resolve(given) };
      yield* this.visit(step, source === position?.source ? position : undefined);
    }
  }

  /** `position` is given only if it is at this step or under it. */
  private async *visit(step: Step, position?: Position): Blocks {
    const { source, path, named } = step;
    const isThere = position?.path.length === path.length;
    if (isThere && position.skip) return;
    // Refusals wait for no disk, and a long run of them must not hold up the process.
    await nextPass();
    try {
      const isFolder = isDirectory(step.real ?? realPath(named));
      if (isThere && !isFolder && !position.partial) return;
      // A link is turned down before it is judged, so that the audit log has no read of where it leads.
      if (step.real) requireReachable(step.real);
      const real = this.side.admit(isFolder ? "list" : "read", named);
      if (step.real && real !== step.real) throw linkObstacle();
      if (isFolder && !(isThere && position.partial)) yield* this.folder(step, real, position);
      else yield* this.file(step, real, isThere ? position.partial : undefined);
    } catch (error) {
      yield this.record({
        type: "left_out",
        source,
        path,
        error: failureAt(this.side, "read", named, error),
      });
    }
  }

  private async *folder({ source, path, named }: Step, real: string, position?: Position): Blocks {
    if (!this.plan.recursive)
      throw new Obstacle("invalid", "it is a folder. Add -r to copy it with all that it holds.");
    if (path.length === COPY.depth) throw new Obstacle("too_large", `it is ${COPY.depth} folders deep.`);
    const names = new Set(await readdir(real));
    requireNoLink(real);
    if (!position) yield this.record({ type: "folder", source, path, mode: lstatSync(real).mode & 0o777 });
    const from = position?.path[path.length];
    // An unfinished file is visited even if it has gone, so that it is reported.
    if (from && position?.partial) names.add(from);
    for (const name of [...names].sort()) {
      if (from && name < from) continue;
      const child = { source, path: [...path, name], named: join(named, name), real: join(real, name) };
      yield* this.visit(child, name === from ? position : undefined);
    }
  }

  private async *file({ source, path, named }: Step, real: string, partial: Position["partial"]): Blocks {
    const { fd, found } = openFile(real);
    const [bytes, version, offset] = [Number(found.size), versionOf(found), partial?.offset ?? 0];
    try {
      if (partial && (partial.version !== version || offset > bytes)) throw changed();
      yield this.record({
        type: "file",
        source,
        path,
        mode: Number(found.mode) & 0o777,
        bytes,
        version,
        offset,
      });
      try {
        const sha256 = yield* this.content(fd, offset, bytes);
        // A file in /proc holds more than its size says.
        const hasMore = (await readAt(fd, Buffer.alloc(1), 0, 1, bytes)).bytesRead > 0;
        const now = fstatSync(fd, { bigint: true });
        // A log that has only grown is copied as it was, which a second reading of that much confirms.
        if (now.size > found.size) {
          if ((yield* this.content(fd, bytes, bytes)) !== sha256) throw changed();
        } else if (hasMore || versionOf(now) !== version) throw changed();
        yield this.record({ type: "end", sha256 });
      } catch (error) {
        yield this.record({ type: "failed", error: failureAt(this.side, "read", named, error) });
      }
    } finally {
      closeSync(fd);
    }
  }

  /** Gives the checksum of the first `bytes`. What lies before `offset` is read only for that. */
  private async *content(fd: number, offset: number, bytes: number): AsyncGenerator<Uint8Array, string> {
    const { buffer } = this;
    const hash = createHash("sha256");
    let at = 0;
    do {
      this.stream.closed.throwIfAborted();
      const wanted = Math.min(buffer.length - BLOCK_HEADER_BYTES, (at < offset ? offset : bytes) - at);
      const { bytesRead } = await readAt(fd, buffer, BLOCK_HEADER_BYTES, wanted, at);
      at += bytesRead;
      if (bytesRead === 0 && at < bytes) throw changed();
      const block = contentBlock(buffer, bytesRead);
      hash.update(block.subarray(BLOCK_HEADER_BYTES));
      if (at <= offset) continue;
      yield block;
      this.plan.onProgress?.(at);
    } while (at < bytes);
    return hash.digest("hex");
  }

  private record(record: CopyRecord): Uint8Array {
    this.plan.onRecord?.(record);
    return recordBlock(record);
  }
}

function openFile(real: string): { fd: number; found: BigIntStats } {
  // Merely opening a device can act on it, so it is looked at first.
  requireFile(lstatSync(real));
  const fd = openSync(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const found = fstatSync(fd, { bigint: true });
    requireFile(found);
    requireNoLink(real);
    const there = lstatSync(real, { bigint: true });
    if (there.ino !== found.ino || there.dev !== found.dev) throw changed();
    return { fd, found };
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** Throws for an entry of a folder that is a link, or whose name can't be given back to the system. */
function requireReachable(real: string): void {
  const found = lstatSync(real, { throwIfNoEntry: false });
  if (found?.isSymbolicLink()) throw linkObstacle();
  if (!found && real.includes("\uFFFD"))
    throw new Obstacle("invalid", "its name is not UTF-8. Rename it, or pack the folder with tar.");
}

function versionOf({ ino, size, mtimeNs, ctimeNs }: BigIntStats): string {
  return [ino, size, mtimeNs, ctimeNs].join("-");
}

function changed(): Obstacle {
  return new Obstacle(
    "conflict",
    "it changed while it was being copied. Copy it again once nothing writes to it.",
  );
}
