import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { errorCode, makeParentFolder } from "../../platform/files.ts";
import { roomOn, sizeOf } from "../machine/disk.ts";

const RESERVE_BYTES = 2 * 1024 * 1024;

/**
 * A file that holds some room beside the logs. When the disk fills, it is given up, so that turns can still record how
 * they ended and a person can still run a command to make room. It emits `spent` then.
 */
export class Reserve extends EventEmitter<{ spent: [] }> {
  constructor(private readonly path: string) {
    super();
    this.setMaxListeners(0);
    makeParentFolder(path);
  }

  /** True if the disk has room beyond the reserve. Takes the reserve or gives it up, accordingly. */
  review(): boolean {
    const missing = RESERVE_BYTES - sizeOf(this.path);
    const hasRoom =
      roomOn(dirname(this.path)).free >= missing + RESERVE_BYTES / 2 && (missing === 0 || this.take());
    if (!hasRoom) this.spend();
    return hasRoom;
  }

  spend(): void {
    rmSync(this.path, { force: true });
    // The event is put off, since a write may be under way and the listeners will want to write too.
    queueMicrotask(() => this.emit("spent"));
  }

  get fullError(): FarhandError {
    const advice = "Make room there; a !command or connect exec still runs while it can be recorded.";
    return new FarhandError("disk_full", `The disk that holds ${dirname(this.path)} is full. ${advice}`);
  }

  private take(): boolean {
    try {
      // Zeros would take no room on a file system that compresses.
      writeFileSync(this.path, randomBytes(RESERVE_BYTES), { mode: 0o600 });
      return true;
    } catch (error) {
      if (isOutOfRoom(error)) return false;
      throw error;
    }
  }
}

/** Node has no name for EDQUOT, a quota that is used up, so it is known by its number. */
function isOutOfRoom(error: unknown): boolean {
  return errorCode(error) === "ENOSPC" || Object(error).errno === -constants.errno.EDQUOT;
}
