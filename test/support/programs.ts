import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { probeSandbox } from "../../src/platform/sandbox/bubblewrap.ts";

/** The path of the first of these programs that is installed. Without one a test skips, except in CI, where it fails. */
export function needProgram(context, ...names) {
  const paths = names.flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const found = paths.find(existsSync);
  return found ?? lacking(context, `${names[0]} is not installed`);
}

export async function needSandbox(context) {
  const sandbox = await probeSandbox();
  if (typeof sandbox === "string") lacking(context, sandbox);
}

function lacking({ skip }, what) {
  if (process.env.CI) throw new Error(`CI is set, and ${what}.`);
  return skip(what);
}
