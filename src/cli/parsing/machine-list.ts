import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { FarhandError } from "../../base/errors.ts";
import { readText } from "../../platform/files.ts";

/** A comment starts a line or follows a space. "build #2" is left whole, since it may be a friendly name. */
const COMMENT = /^\s*#.*|\s#(?!\d).*/s;

/**
 * Parses a list of machines, putting each `@PATH` file's entries in its place. `!@PATH` leaves them all out.
 * Only the command line does this, so that no list can make a hub or an agent's tool read a file.
 */
export function machineList(list: string): string {
  const parts = list.split(",").map((part) => {
    const [, not, path] = /^(!?)\s*@(.*)$/s.exec(part.trim()) ?? [];
    if (path === undefined) return part;
    // The comma at the end makes even a file of one name count as several.
    return entriesIn(path, not === "!")
      .map((entry) => `${not}${entry},`)
      .join("");
  });
  return parts.join(",");
}

function entriesIn(path: string, areExcluded: boolean): string[] {
  const refusal = (why: string) => new FarhandError("invalid", why);
  if (path === "") throw refusal('"@" needs the path of a file of machines after it, as in @hosts.txt.');
  // A shell leaves a ~ alone after the @.
  const file = path.replace(/^~(?=\/)/, homedir);
  if (existsSync(file) && statSync(file).isDirectory())
    throw refusal(`${path} is a folder, not a file of machines.`);
  const text = readText(file);
  if (text === undefined) throw refusal(`There is no file ${path} to read the machines from.`);

  const entries = text.split(/\r\n?|\n/).flatMap((line, index) => {
    const where = `Line ${index + 1} of ${path}`;
    const found = line
      .replace(COMMENT, "")
      .split(",")
      .flatMap((entry) => entry.trim() || []);
    if (found.some((entry) => /[\0\uFFFD]/.test(entry)))
      throw refusal(`${where} is not text in UTF-8. Save the file as that.`);
    if (found.some((entry) => /^!?\s*@/.test(entry)))
      throw refusal(`${where} names another file. Give both on the command line, as in @a,@b.`);
    if (areExcluded && found.some((entry) => entry.startsWith("!")))
      throw refusal(`${where} is an exclusion, and the whole file is left out already. Remove the "!".`);
    return found;
  });
  if (entries.length === 0) throw refusal(`${path} names no machine. Put one on each line.`);
  return entries;
}
