import { lstatSync, mkdirSync, readdirSync, readlinkSync, rmSync, type Stats, symlinkSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../../platform/files.ts";
import { sha256 } from "../../../platform/hashes.ts";
import type { Place } from "../../../protocol/files.ts";

/** A partial file that nothing has written to for this long is abandoned. A client gives up much sooner. */
export const ABANDONED_MS = 10 * 60_000;

/**
 * The partial files of one copy. Each lies beside its target, and has a link in `register`, a folder of Farhand's own.
 * So it can be found after a crash: to go on with it, or to remove it.
 */
export class Partials {
  private readonly prefix: string;

  constructor(
    private readonly register: string,
    copy: string,
  ) {
    this.prefix = `.farhand-${sha256(copy).slice(0, 16)}`;
  }

  pathIn(folder: string, place: Place): string {
    return join(folder, this.nameOf(place));
  }

  /** Registers a partial file that is about to be made, in place of any earlier one. */
  add(folder: string, place: Place): void {
    this.remove(place);
    mkdirSync(this.register, { recursive: true, mode: 0o700 });
    symlinkSync(this.pathIn(folder, place), this.pathIn(this.register, place));
  }

  bytesOf(place: Place): number {
    return behind(this.pathIn(this.register, place))?.found.size ?? 0;
  }

  remove(place: Place): void {
    removeRegistered(this.pathIn(this.register, place));
  }

  removeAll(): void {
    for (const name of namesIn(this.register))
      if (name.startsWith(this.prefix)) removeRegistered(join(this.register, name));
  }

  private nameOf({ source, path }: Place): string {
    return `${this.prefix}${sha256(JSON.stringify([source, path])).slice(0, 16)}.part`;
  }
}

/** Removes the partial files that no copy has come back for. Gives whether any others are left. */
export function removeAbandoned(register: string): boolean {
  for (const name of namesIn(register)) {
    const link = join(register, name);
    const touched = (behind(link)?.found ?? lstatSync(link, { throwIfNoEntry: false }))?.mtimeMs ?? 0;
    if (Date.now() - touched >= ABANDONED_MS) removeRegistered(link);
  }
  return namesIn(register).length > 0;
}

function namesIn(register: string): string[] {
  return lstatSync(register, { throwIfNoEntry: false }) ? readdirSync(register) : [];
}

/** The partial file that a link of the register stands for. Undefined: it has gone, or is out of reach. */
function behind(link: string): { path: string; found: Stats } | undefined {
  try {
    if (!lstatSync(link, { throwIfNoEntry: false })) return undefined;
    const path = readlinkSync(link);
    const found = lstatSync(path, { throwIfNoEntry: false });
    return found?.isFile() ? { path, found } : undefined;
  } catch {
    return undefined;
  }
}

function removeRegistered(link: string): void {
  try {
    const partial = behind(link);
    if (partial) rmSync(partial.path, { force: true });
    rmSync(link, { force: true });
  } catch (error) {
    // Its folder can't be changed just now. It stays registered, so a later sweep tries again.
    if (!errorCode(error)) throw error;
  }
}
