import { normalise, type PathAccess, resolveIn } from "../paths.ts";
import { analyse, type Invocation, type ShellLine } from "../shell/analyse.ts";
import { likelyFiles, listsOnly, readingOf } from "../shell/known-programs.ts";
import type { Reading } from "../shell/program.ts";
import type { Policy } from "../types.ts";

/** Following links costs system calls. Past this many paths, a line is judged by their text, and is not plain. */
const MAX_LOCATED = 600;

/** Paths whose target depends on the process that opens them. */
const PER_PROCESS = /^\/(dev|proc\/(self|thread-self))(\/|$)/;
const OWN_INPUT = /^\/dev\/(stdin|fd\/0)$/;

export interface Step extends Invocation {
  /** Absent: it is not known to be read-only. */
  reading?: Reading;
  reads: PathAccess[];
}

/** A command line, with the files that it names found on the disk. */
export interface CommandFacts extends Omit<ShellLine, "invocations" | "redirects"> {
  steps: Step[];
  redirects: PathAccess[];
  locate(kind: PathAccess["kind"], absolute: string): PathAccess;
}

export function commandFacts(command: string, directory: string, { home, disk }: Policy): CommandFacts {
  const { invocations, ...line } = analyse(command, directory, home, disk);
  const real = new Map<string, string>();
  const locate = (kind: PathAccess["kind"], absolute: string): PathAccess => {
    const named = normalise(absolute);
    if (!real.has(absolute) && real.size < MAX_LOCATED) real.set(absolute, disk.realPath(absolute));
    return { kind, named, path: real.get(absolute) ?? named };
  };

  const steps = invocations.map((invocation): Step => {
    const reading = readingOf(invocation.words);
    const paths = (reading?.files ?? likelyFiles(invocation.words)).flatMap((file) =>
      everyPlace(file, invocation.places),
    );
    const names = listsOnly(invocation.words);
    const reads = paths.map((path) => ({ ...locate("read", path), ...(names && { names }) }));
    return { ...invocation, reading, reads };
  });
  const redirects = line.redirects.map(({ kind, path }) => locate(kind, path));
  const files = [...redirects, ...steps.flatMap(({ reads }) => reads)];
  const elusive = files.some(({ named, path }) => PER_PROCESS.test(named) || PER_PROCESS.test(path));
  // Looked up here it would be the daemon's own input. A file that a redirect puts there is judged as that redirect.
  for (const step of steps) step.reads = step.reads.filter(({ named }) => !OWN_INPUT.test(named));
  return { ...line, steps, redirects, locate, plain: line.plain && !elusive && real.size < MAX_LOCATED };
}

/** The absolute paths that a command's operand may mean. */
export function everyPlace(path: string, places: readonly string[]): string[] {
  return path.startsWith("/") ? [path] : places.map((place) => resolveIn(place, path));
}
