import { type Dirent, existsSync, lstatSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import ignore, { type Ignore } from "ignore";
import { errorCode } from "../../platform/files.ts";
import { KERNEL_FOLDERS } from "../../policy/paths.ts";

const ENTRIES_PER_PASS = 500;
const MAX_RULES_BYTES = 1_000_000;
const IGNORE_FILES = [".gitignore", ".ignore"];

/** The ignore rules of one directory, for the paths under it. */
interface Layer {
  base: string;
  rules: Ignore;
}

export interface ListOptions {
  limit: number;
  skip(path: string): boolean;
  /** The ignore rules of each directory. A second listing with the same map is not swayed by edits to them. */
  layers?: Map<string, Layer[]>;
  /** Hears of each entry that the rules leave out, but not of what is under it. */
  onIgnored?(path: string): void;
}

/**
 * The files, links and directories under a directory that git would not ignore, nearest first.
 * They are relative, and a directory ends in a slash. `whole` is false if the limit cut the list short.
 */
export async function listFiles(top: string, { limit, skip, layers = new Map(), onIgnored }: ListOptions) {
  const paths: string[] = [];
  const waiting = [{ directory: top, prefix: "", above: layersAbove(top) }];
  let pauseAt = ENTRIES_PER_PASS;
  for (const { directory, prefix, above } of waiting) {
    const entries = entriesOf(directory);
    const files = entries.filter(({ name }) => IGNORE_FILES.includes(name)).map(({ name }) => name);
    const active = layers.get(directory) ?? [
      ...layerOf(directory, prefix ? files : [".git/info/exclude", ...files]),
      ...above,
    ];
    layers.set(directory, active);
    for (const entry of entries) {
      const path = `${directory === "/" ? "" : directory}/${entry.name}`;
      const slash = entry.isDirectory() ? "/" : "";
      if (!isListable(entry) || KERNEL_FOLDERS.includes(path) || skip(path)) continue;
      if (isIgnored(path + slash, active)) {
        onIgnored?.(path);
        continue;
      }
      if (paths.length === limit) return { paths, whole: false };
      paths.push(prefix + entry.name + slash);
      if (slash) waiting.push({ directory: path, prefix: `${prefix}${entry.name}/`, above: active });
      if (paths.length < pauseAt) continue;
      pauseAt += ENTRIES_PER_PASS;
      await nextPass();
    }
  }
  return { paths, whole: true };
}

/** A name that isn't UTF-8 can't be given back to the system. */
function isListable(entry: Dirent): boolean {
  if (entry.name === ".git" || entry.name.includes("\uFFFD")) return false;
  return entry.isFile() || entry.isDirectory() || entry.isSymbolicLink();
}

/** The nearest rules that say anything decide. */
function isIgnored(path: string, layers: Layer[]): boolean {
  for (const { base, rules } of layers) {
    const { ignored, unignored } = rules.test(path.slice(base === "/" ? 1 : base.length + 1));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The rules between a directory and the top of its repository, except any that ignore the directory itself. */
function layersAbove(top: string): Layer[] {
  const layers: Layer[] = [];
  for (let directory = top; !existsSync(join(directory, ".git")); ) {
    if (directory === "/") return [];
    directory = dirname(directory);
    layers.push(...layerOf(directory, [".git/info/exclude", ...IGNORE_FILES]));
  }
  return layers.filter(({ base, rules }) => !rules.ignores(`${relative(base, top)}/`));
}

function layerOf(base: string, files: string[]): Layer[] {
  const texts = files.flatMap((name) =>
    unlessUnreadable(() => {
      const found = lstatSync(join(base, name), { throwIfNoEntry: false });
      return found?.isFile() && found.size <= MAX_RULES_BYTES
        ? [new TextDecoder().decode(readFileSync(join(base, name)))]
        : [];
    }),
  );
  if (texts.length === 0) return [];
  return [{ base, rules: ignore({ ignorecase: false, allowRelativePaths: true }).add(texts.join("\n")) }];
}

export function entriesOf(directory: string): Dirent[] {
  return unlessUnreadable(() => readdirSync(directory, { withFileTypes: true }));
}

/** What is gone, or closed to this account, is simply not listed. */
function unlessUnreadable<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "EACCES", "EPERM", "ELOOP", "ENAMETOOLONG"].includes(errorCode(error) ?? ""))
      return [];
    throw error;
  }
}
