import type { Hash } from "node:crypto";
import {
  accessSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  lstatSync,
  renameSync,
  type Stats,
  statfsSync,
} from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { errorCode } from "../../../platform/files.ts";
import type { FileEntry } from "../../../protocol/files.ts";
import { formatBytes } from "../../../protocol/messages.ts";
import type { Partials } from "./partials.ts";
import type { Output } from "./receiver.ts";
import { Obstacle, requireFile, requireNoLink } from "./side.ts";

const { O_CREAT, O_EXCL, O_NOFOLLOW, O_NONBLOCK, O_RDWR, W_OK } = constants;
const REREAD_BYTES = 256 * 1024;
/** The room for a smaller file is not checked first. Writing it finds out just as soon. */
const LARGE_BYTES = 1_000_000;
const IN_PLACE = 'Copy it under another name, and write it in place there with "cat NEW > OLD".';

/** A file that is written beside its target, and takes the target's place only when it is whole and on the disk. */
export class StagedFile implements Output {
  private written: number;

  private constructor(
    private readonly handle: FileHandle,
    private readonly target: string,
    private readonly file: FileEntry,
    private readonly partials: Partials,
  ) {
    this.written = file.offset;
  }

  /** `target` is a real path. What an earlier stream wrote is added to `hash`. */
  static async open(target: string, file: FileEntry, partials: Partials, hash: Hash): Promise<StagedFile> {
    const folder = dirname(target);
    const old = replaceable(target);
    requireRoom(folder, file.bytes - file.offset);
    const isNew = file.offset === 0;
    if (isNew) partials.add(folder, file);
    const flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | (isNew ? O_CREAT | O_EXCL : 0);
    // A new file gets its source's mode less the umask. A replacement is private until it has its target's.
    const handle = await open(partials.pathIn(folder, file), flags, old ? 0o600 : file.mode | 0o600).catch(
      (error) => {
        partials.remove(file);
        if (errorCode(error) !== "EACCES" || !old) throw error;
        throw new Obstacle(
          "denied",
          `its folder can't be written to, so it can't be replaced whole. ${IN_PLACE}`,
        );
      },
    );
    const staged = new StagedFile(handle, target, file, partials);
    try {
      requireNoLink(folder);
      if (!isNew) await staged.reread(hash, old);
      // Doing this now finds out before any bytes travel whether the owner can be kept.
      if (old) staged.takeOwner(old);
      return staged;
    } catch (error) {
      await staged.close(false);
      throw error;
    }
  }

  async write(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; ) {
      const { bytesWritten } = await this.handle.write(bytes, at, bytes.length - at, this.written);
      at += bytesWritten;
      this.written += bytesWritten;
    }
  }

  async commit(signal: AbortSignal): Promise<void> {
    const { handle, target, file } = this;
    const old = replaceable(target);
    if (old) this.takeOwner(old);
    // The mode comes after the owner, since a change of owner clears the set-id bits.
    const mode = old ? old.mode & 0o7777 : fstatSync(handle.fd).mode & file.mode;
    if (mode !== (fstatSync(handle.fd).mode & 0o7777)) fchmodSync(handle.fd, mode);
    await handle.sync();
    signal.throwIfAborted();
    requireNoLink(target);
    try {
      renameSync(this.partials.pathIn(dirname(target), file), target);
    } catch (error) {
      if (errorCode(error) !== "EBUSY") throw error;
      throw new Obstacle("conflict", `it is a mount point, so it can't be replaced whole. ${IN_PLACE}`);
    }
  }

  async close(keep: boolean): Promise<void> {
    await this.handle.close();
    if (!keep) this.partials.remove(this.file);
  }

  private takeOwner({ uid, gid }: Stats): void {
    const own = fstatSync(this.handle.fd);
    try {
      if (own.uid !== uid || own.gid !== gid) fchownSync(this.handle.fd, uid, gid);
    } catch {
      throw new Obstacle(
        "denied",
        `this account could not keep its owner and group (${uid}:${gid}). ${IN_PLACE}`,
      );
    }
  }

  /** Hashes what is on the disk, so that a part which a crash has damaged fails the checksum. */
  private async reread(hash: Hash, old?: Stats): Promise<void> {
    const { handle, file } = this;
    const found = fstatSync(handle.fd);
    const tampered = new Obstacle(
      "conflict",
      "its partial file was changed by something else. Copy it again.",
    );
    if (!found.isFile() || found.nlink !== 1 || ![process.getuid?.(), old?.uid].includes(found.uid))
      throw tampered;
    await handle.truncate(Math.min(file.offset, found.size));
    const buffer = Buffer.allocUnsafe(REREAD_BYTES);
    for (let at = 0; at < file.offset; ) {
      const { bytesRead } = await handle.read(buffer, 0, Math.min(buffer.length, file.offset - at), at);
      if (bytesRead === 0) throw tampered;
      hash.update(buffer.subarray(0, bytesRead));
      at += bytesRead;
    }
  }
}

/** What is at the target now. Throws if putting another file in its place would change more than its content. */
function replaceable(target: string): Stats | undefined {
  const old = lstatSync(target, { throwIfNoEntry: false });
  if (!old) return undefined;
  requireFile(old);
  // A rename would not ask whether the file may be written.
  accessSync(target, W_OK);
  if (old.nlink === 1) return old;
  throw new Obstacle(
    "conflict",
    `it has ${old.nlink} hard links, and replacing it would part them. ${IN_PLACE}`,
  );
}

/** Refuses a file that can't fit, before it has filled the disk for everything else. */
function requireRoom(folder: string, bytes: number): void {
  if (bytes < LARGE_BYTES) return;
  const { blocks, bsize, bfree } = statfsSync(folder);
  // Some network file systems report no sizes.
  if (blocks === 0 || bytes <= bsize * bfree) return;
  const sizes = `it needs ${formatBytes(bytes)}, and the disk has ${formatBytes(bsize * bfree)} free`;
  throw new Obstacle("disk_full", `${sizes}. Make room there.`);
}
