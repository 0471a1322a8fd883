import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The path of the first of these programs that is installed. Without one a test skips, except in CI, where it fails. */
export function needProgram({ skip }, ...names) {
  const paths = names.flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const found = paths.find(existsSync);
  if (found) return found;
  if (process.env.CI) throw new Error(`${names[0]} is not installed, and CI is set.`);
  return skip(`${names[0]} is not installed`);
}
