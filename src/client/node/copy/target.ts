import type { Hash } from "node:crypto";
import { lstatSync, mkdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Failure } from "../../../base/errors.ts";
import { realPath } from "../../../platform/files.ts";
import type { FileEntry, Place } from "../../../protocol/files.ts";
import type { Partials } from "./partials.ts";
import type { Destination, Output } from "./receiver.ts";
import { failureAt, isDirectory, linkObstacle, Obstacle, type Side } from "./side.ts";
import { StagedFile } from "./staged-file.ts";

interface Wanted {
  target: string;
  /** Each source's name in a target that is a folder. Null: only what the source holds is put there. */
  names: readonly (string | null)[];
  /** Whether the sources go inside the target. Absent: they do if it is a folder, or if there are several. */
  into?: boolean;
}

/** Puts the entries of a copy where `cp` would. Links are followed as far as the target that was named, and no further. */
export class Target implements Destination {
  readonly into: boolean;
  private readonly named: string;
  private readonly real: string;

  constructor(
    private readonly side: Side,
    private readonly wanted: Wanted,
    private readonly partials: Partials,
  ) {
    const { target, names, into } = wanted;
    this.named = side.resolve(target);
    this.real = realPath(this.named);
    // A caller who may not look is taken at their word, so that the answer says nothing of what is there.
    const isFolder = () => (side.mayLook(this.named) ? isDirectory(this.real) : target.endsWith("/"));
    this.into = into ?? (names.length > 1 || isFolder());
  }

  makeFolder(folder: Place & { mode: number }): void {
    const steps = this.stepsTo(folder);
    const isThere = () => lstatSync(join(this.real, ...steps), { throwIfNoEntry: false });
    if (this.side.mayLook(join(this.named, ...steps)) && isThere()?.isDirectory()) return;
    const real = this.admit(steps);
    const found = isThere();
    if (!found) mkdirSync(real, folder.mode | 0o700);
    else if (!found.isDirectory())
      throw new Obstacle("conflict", "it is there already, and is not a folder.");
  }

  async open(file: FileEntry, hash: Hash): Promise<Output> {
    const steps = this.stepsTo(file);
    const real = this.admit(steps);
    if (steps.length === 0 && this.wanted.target.endsWith("/")) throw this.noFolder(this.named);
    return StagedFile.open(real, file, this.partials, hash);
  }

  failureOf(place: Place, error: unknown): Failure {
    return failureAt(this.side, "write", join(this.named, ...this.stepsTo(place)), error);
  }

  private stepsTo({ source, path }: Place): string[] {
    const name = this.wanted.names[source];
    return this.into && name ? [name, ...path] : path;
  }

  private admit(steps: string[]): string {
    const named = join(this.named, ...steps);
    const real = this.side.admit("write", named);
    if (real !== join(this.real, ...steps)) throw linkObstacle();
    if (!statSync(dirname(real), { throwIfNoEntry: false })?.isDirectory())
      throw this.noFolder(dirname(named));
    return real;
  }

  private noFolder(path: string): Obstacle {
    return new Obstacle("not_found", `there is no folder ${path}. Make it first.`);
  }
}
