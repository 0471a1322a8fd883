import { renameSync, rmSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as z from "zod";
import { DIST } from "../platform/build.ts";
import { readJson } from "../platform/files.ts";

/** What the install line chose. It is root's if root ran the line. Builds of every age read it, so it may only be added to. */
export const InstallRecord = z.object({
  /** Where builds come from. It ends in a slash. */
  hub: z.string(),
  /** True: Node comes from the hub too. False: an upgrade keeps the one that is here. */
  hub_node: z.boolean(),
  /** Whose the machine's files are, and the variables that say where. The unit says so too, but may be removed first. */
  account: z.string().optional(),
  environment: z.record(z.string(), z.string()).optional(),
  /** The account that the line made, and that an uninstall removes. Absent: it made none. */
  made_account: z.string().optional(),
});
export type InstallRecord = z.infer<typeof InstallRecord>;

export type Layout = ReturnType<typeof layoutOf>;
export type Installation = Layout & InstallRecord;

/** Where the install line puts things, given its PREFIX/lib/farhand. */
export function layoutOf(folder: string) {
  return {
    folder,
    command: join(folder, "../../bin/farhand"),
    record: join(folder, "installation.json"),
    /** A link to the build that `command` runs. */
    current: join(folder, "current"),
    /** A link to the build that carries out upgrades. No upgrade moves it. */
    upgrader: join(folder, "upgrader"),
    /** How the latest upgrade stands. */
    progress: join(folder, "upgrade.json"),
    lock: join(folder, "lock"),
  };
}

/** The layout around the running build, which is at PREFIX/lib/farhand/BUILD/dist. Undefined: it is elsewhere. */
export function ownLayout(): Layout | undefined {
  const folder = dirname(dirname(DIST));
  return basename(folder) === "farhand" && basename(dirname(folder)) === "lib" ? layoutOf(folder) : undefined;
}

/** Undefined: this Farhand was not installed by the line. */
export function ownInstallation(): Installation | undefined {
  const layout = ownLayout();
  const record = layout && readJson(layout.record, InstallRecord);
  return record && { ...layout, ...record };
}

/** The command line that runs the build in this folder. */
export function buildCommand(build: string, ...args: string[]): string[] {
  return [join(build, "node"), join(build, "dist/farhand.js"), ...args];
}

/** Points a link at a build beside it, in one step. */
export function pointAt(link: string, build: string): void {
  rmSync(`${link}.new`, { force: true });
  symlinkSync(basename(build), `${link}.new`);
  renameSync(`${link}.new`, link);
}
