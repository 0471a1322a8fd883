import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { inject } from "vitest";
import { probeSandbox } from "../../src/platform/sandbox/sandbox.ts";

/** Debian keeps PostgreSQL's server off the PATH, in a folder for each version. */
const POSTGRES = "/usr/lib/postgresql";

export function findProgram(...names) {
  const versions = existsSync(POSTGRES) ? readdirSync(POSTGRES) : [];
  const folders = [
    ...process.env.PATH.split(delimiter),
    "/usr/sbin",
    ...versions.map((version) => join(POSTGRES, version, "bin")),
  ];
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

/** The path of the first of these programs that is installed. Without one a test skips, except in CI, where it fails. */
export function needProgram(context, ...names) {
  return findProgram(...names) ?? lacking(context, `${names[0]} is not installed`);
}

let probed;

export async function needSandbox(context) {
  probed ??= probeSandbox(join(inject("farhand"), "../supervise.js"), null);
  const problem = await probed;
  if (problem) lacking(context, problem);
}

function lacking({ skip }, what) {
  if (process.env.CI) throw new Error(`CI is set, and ${what}.`);
  return skip(what);
}
