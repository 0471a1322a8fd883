import {
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  fsyncSync,
  mkdirSync,
  openSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { randomId } from "../../../base/ids.ts";
import type { Paths } from "../../../config/paths.ts";
import { isUnder } from "../../../policy/paths.ts";

/**
 * Plain files that one /undo or /redo sets aside for a person, each under its own full path. They outlast the
 * journal and the chat, and only retention removes them. A link is kept as a file that holds its target.
 */
export class KeptFiles {
  private readonly paths: string[] = [];

  private constructor(private readonly folder: string) {}

  /** `replaced` is for what is removed or overwritten, and `unrestored` for versions that are not put back. */
  static open({ undone }: Paths): Record<"replaced" | "unrestored", KeptFiles> {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
    const top = join(undone, `${time}-${randomId().slice(0, 6)}`);
    return {
      replaced: new KeptFiles(join(top, "replaced")),
      unrestored: new KeptFiles(join(top, "unrestored")),
    };
  }

  /** With no `content`, the file itself is copied. The copy is on the disk when this returns. */
  add(path: string, content: Buffer | undefined): void {
    const copy = join(this.folder, path);
    mkdirSync(dirname(copy), { recursive: true, mode: 0o700 });
    if (content) writeFileSync(copy, content, { flag: "wx" });
    else copyFileSync(path, copy, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    chmodSync(copy, 0o600);
    const file = openSync(copy, "r");
    try {
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    this.paths.push(path);
  }

  /** The folder that stands for `directory`, or for `/` if any file was outside it. Undefined: nothing was kept. */
  location(directory: string): string | undefined {
    if (this.paths.length === 0) return undefined;
    return this.paths.every((path) => isUnder(path, directory)) ? join(this.folder, directory) : this.folder;
  }
}
