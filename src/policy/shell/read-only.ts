import { FILE_PROGRAMS } from "./file-programs.ts";
import type { Reading } from "./reading.ts";
import { STATUS_PROGRAMS } from "./status-programs.ts";
import type { Word } from "./words.ts";

const PROGRAMS = new Map(Object.entries({ ...FILE_PROGRAMS, ...STATUS_PROGRAMS }));

const NO_FILE = /^(-|\/dev\/(null|zero|u?random|stdin))$/;

/** These say what a status command would, so they count as one. */
const STATUS_FILE =
  /^\/(etc\/os-release|proc\/(cpuinfo|meminfo|loadavg|uptime|version|mounts|mdstat|swaps|pressure\/\w+))$/;

/** What a known program reads, if its arguments can't make it write or run anything. `./cat` is not known. */
export function readingOf(words: readonly Word[]): Reading | undefined {
  if (words.some(({ open }) => open)) return undefined;
  const [name = "", ...args] = words.map(({ text }) => text);
  const reading = PROGRAMS.get(name.replace(/^(\/usr)?\/s?bin\//, ""))?.(args);
  if (!reading) return undefined;
  const named = reading.files.filter((file) => !NO_FILE.test(file));
  const files = named.filter((file) => !STATUS_FILE.test(file));
  return { ...reading, files, status: reading.status || files.length < named.length };
}
