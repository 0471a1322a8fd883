import { statSync } from "node:fs";
import { dirname } from "node:path";
import type { ConfinedCommand } from "./confined.ts";
import { AT, ERRNO, OPEN, pathTo, type RawPath, readLink, SystemError, textOf, words } from "./kernel.ts";
import { Refused, type Request } from "./request.ts";

const MAX_LINKS = 40;
const RESOLVE_NO_SYMLINKS = 4;

/** The links under /proc that lead to what a process holds, whatever their text says. */
const HELD_BY_PROCESS = /^\/proc\/(\d+)\/(?:task\/\d+\/)?(?:cwd|root|exe|fd\/(\d+)|ns\/\w+|map_files\/.+)$/;

/** Where a call's path leads, as the caller sees it. Nothing need be there. */
export interface Place {
  /** Real. For a pipe or a removed file, it is what /proc calls it. */
  path: RawPath;
  /** Present if the path leads to a descriptor of the caller's: the supervisor's copy of that. */
  copy?: number;
}

/** Makes a path absolute by its text alone. `from` is a directory's descriptor, or AT.CWD. */
export function absolute(request: Request, from: number, path: RawPath): RawPath {
  return path.startsWith("/") ? path : `${directoryOf(request, from)}/${path}`;
}

function directoryOf({ thread }: Request, from: number): RawPath {
  const found = readLink(from === AT.CWD ? `/proc/${thread}/cwd` : `/proc/${thread}/fd/${from}`);
  if (found === -ERRNO.ENOENT) throw new SystemError(ERRNO.EBADF);
  if (typeof found === "number") throw new Refused("work in a directory whose path can't be read");
  if (!found.startsWith("/")) throw new SystemError(ERRNO.ENOTDIR);
  return found === "/" ? "" : found;
}

/** Follows a path one name at a time, since to the supervisor's own calls /proc/self would be the supervisor. */
export function locate(
  request: Request,
  command: ConfinedCommand,
  from: number,
  path: RawPath,
  follow = true,
): Place {
  if (path === "") throw new SystemError(ERRNO.ENOENT);
  const ahead = path.split("/").reverse();
  let real = path.startsWith("/") ? "" : directoryOf(request, from);
  let links = 0;
  for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
    const last = ahead.length === 0;
    if (name === "" && !last) continue;
    const next = `${real}/${name}`;
    const target = last && !follow ? -ERRNO.EINVAL : linkAt(request, next);
    if (typeof target === "number") {
      const isPlain = target === -ERRNO.EINVAL || (target === -ERRNO.ENOENT && last && /[^.]/.test(name));
      if (!isPlain) throw new SystemError(-target);
      real = name === ".." ? real.slice(0, real.lastIndexOf("/")) : name === "" || name === "." ? real : next;
      continue;
    }
    if (++links > MAX_LINKS) throw new SystemError(ERRNO.ELOOP);
    const [, holder, descriptor] = HELD_BY_PROCESS.exec(next) ?? [];
    const isOwn = holder !== undefined && command.owns(Number(holder));
    if (isOwn && descriptor && last) return placeOf(request, Number(descriptor), Number(holder));
    if (holder && !(isOwn && target.startsWith("/"))) checkNamesItself(next, target, last);
    if (target.startsWith("/")) real = "";
    ahead.push(...target.split("/").reverse());
  }
  return { path: real || "/" };
}

/** The place of one of the caller's descriptors. */
export function placeOf(request: Request, descriptor: number, owner?: number): Place {
  const copy = request.copy(descriptor, owner);
  return { path: String(readLink(pathTo(copy))), copy };
}

/** A name in a directory, for the calls that make, move or remove one. `name` keeps any slash after it. */
export function locateEntry(request: Request, command: ConfinedCommand, from: number, given: RawPath) {
  const [, parent, name = ".", slash = ""] = /^(.*\/)?([^/]+)(\/*)$/s.exec(given) ?? [undefined, given];
  const folder = locate(request, command, from, parent === undefined ? "." : parent).path;
  const path =
    name === ".." ? dirname(folder) : name === "." ? folder : `${folder.replace(/\/$/, "")}/${name}`;
  return { path, folder: pin(request, { path: folder }), name: name + slash };
}

/** A descriptor for the very file that was judged. It fails if a link has been put on the way since. */
export function pin(request: Request, { path, copy }: Place): number {
  return copy ?? openExactly(request, path, OPEN.O_PATH | OPEN.O_NOFOLLOW);
}

export function openExactly(request: Request, path: RawPath, flags: number, mode = 0): number {
  const how = words(flags | OPEN.O_CLOEXEC, mode, RESOLVE_NO_SYMLINKS);
  return request.open("openat2", AT.CWD, path, how, how.length);
}

function linkAt(request: Request, path: RawPath): RawPath | number {
  if (path === "/proc/self") return `${request.process}`;
  return path === "/proc/thread-self" ? `${request.process}/task/${request.thread}` : readLink(path);
}

/** Another process may be in a container, where the text of its links names other files than it does here. */
function checkNamesItself(link: RawPath, target: RawPath, last: boolean): void {
  const [held, named] = [link, target].map((path) =>
    statSync(Buffer.from(path, "latin1"), { throwIfNoEntry: false }),
  );
  const same = target.startsWith("/") && held?.dev === named?.dev && held?.ino === named?.ino;
  if (!same || !last || held?.isDirectory()) throw new Refused(`look through ${textOf(link)}`);
}
