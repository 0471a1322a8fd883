import { fstatSync, lstatSync, readdirSync } from "node:fs";
import type { ConfinedCommand, Handlers } from "./confined.ts";
import {
  type Argument,
  AT,
  attempt,
  call,
  ERRNO,
  OPEN,
  pathTo,
  type RawPath,
  SystemError,
  textOf,
  words,
} from "./kernel.ts";
import { locate, locateEntry, type Place, pin, placeOf } from "./locate.ts";
import { type Answer, PASS_THROUGH, Refused, type Request } from "./request.ts";
import type { CallName } from "./system-calls.ts";

/*
 * The calls that change a file or a directory. Landlock would refuse most of them, so the supervisor makes each one
 * itself, on what it has judged. One that would fail outside the sandbox too just fails, and raises no alarm.
 */

type Entry = ReturnType<typeof locateEntry>;
/** Finds what a call's arguments name. */
type Finder<Found> = (request: Request, command: ConfinedCommand) => Found;

/** Reads a call's flags. */
type FlagReader = (request: Request) => number;

const NO_FLAGS: FlagReader = () => 0;
function argument(at: number): FlagReader {
  return (request) => request.int(at);
}

const entry =
  (at: number): Finder<Entry> =>
  (request, command) =>
    locateEntry(request, command, AT.CWD, request.path(at));
const entryAt =
  (at: number): Finder<Entry> =>
  (request, command) =>
    locateEntry(request, command, request.int(at), request.path(at + 1));

const named: Finder<Place> = (request, command) => locate(request, command, AT.CWD, request.path(0));
const link: Finder<Place> = (request, command) => locate(request, command, AT.CWD, request.path(0), false);
const held: Finder<Place> = (request) => placeOf(request, request.int(0));
const namedAt =
  (flagsOf = NO_FLAGS): Finder<Place> =>
  (request, command) => {
    const flags = flagsOf(request);
    const path = request.word(1) === 0n ? undefined : request.path(1);
    if (path === undefined || (path === "" && flags & AT.EMPTY_PATH)) return held(request, command);
    return locate(request, command, request.int(0), path, !(flags & AT.NO_FOLLOW));
  };

const SET_ID_BITS = 0o6000;
const MAX_ATTRIBUTE_BYTES = 65_536;
/** Other extended attributes can give a program rights. */
const ORDINARY_ATTRIBUTE = /^(user\.|system\.posix_acl_)/;

export const CHANGE_CALLS: Handlers = {
  mkdir: makeDirectory(entry(0), 1),
  mkdirat: makeDirectory(entryAt(0), 2),
  symlink: makeSymbolicLink(entry(1)),
  symlinkat: makeSymbolicLink(entryAt(1)),
  link: makeLink(link, entry(1)),
  linkat: makeLink(
    namedAt((request) => request.int(4) ^ (request.int(4) & AT.FOLLOW ? 0 : AT.NO_FOLLOW)),
    entryAt(2),
  ),
  mknod: makeSpecial(entry(0)),
  mknodat: makeSpecial(entryAt(0)),
  unlink: remove(entry(0)),
  rmdir: remove(entry(0), () => AT.REMOVE_DIRECTORY),
  unlinkat: remove(entryAt(0), argument(2)),
  rename: move(entry(0), entry(1)),
  renameat: move(entryAt(0), entryAt(2)),
  renameat2: move(entryAt(0), entryAt(2), argument(4)),

  truncate: change(named, "write", (request, file) => ["truncate", pathTo(file), request.word(1)]),
  chmod: changeMode(named, 1),
  fchmod: changeMode(held, 1),
  fchmodat: changeMode(namedAt(), 2),
  chown: changeOwner(named, 1),
  lchown: changeOwner(link, 1),
  fchown: changeOwner(held, 1),
  fchownat: changeOwner(namedAt(argument(4)), 2),
  utime: changeTimes(named, 1, 16, (times) => words(times.readBigInt64LE(0), 0, times.readBigInt64LE(8), 0)),
  utimes: changeTimes(named, 1, 32, fromMicroseconds),
  futimesat: changeTimes(namedAt(), 2, 32, fromMicroseconds),
  utimensat: changeTimes(namedAt(argument(3)), 2, 32, (times) => times),
  setxattr: setAttribute(named),
  lsetxattr: setAttribute(link),
  fsetxattr: setAttribute(held),
  removexattr: removeAttribute(named),
  lremovexattr: removeAttribute(link),
  fremovexattr: removeAttribute(held),

  // An exclusive lock needs no right to write, and would hold up whatever else takes it.
  flock(request, command) {
    const { path } = held(request, command);
    if (command.working || command.isTemporary(path)) return PASS_THROUGH;
    throw new Refused(`lock ${textOf(path)}`);
  },
};

function isThere({ folder, name }: Entry): boolean {
  return attempt("faccessat2", folder, name, OPEN.F_OK, AT.NO_FOLLOW) === 0;
}

function checkFolder({ folder }: Entry): void {
  call("faccessat", folder, ".", OPEN.W_OK | OPEN.X_OK);
}

function checkNew(made: Entry, command: ConfinedCommand): void {
  if (isThere(made)) throw new SystemError(ERRNO.EEXIST);
  checkFolder(made);
  command.checkCreate("create", made.path);
}

function makeDirectory(find: Finder<Entry>, modeAt: number): Finder<Answer> {
  return (request, command) => {
    const made = find(request, command);
    checkNew(made, command);
    request.adoptUmask();
    return attempt("mkdirat", made.folder, made.name, request.int(modeAt));
  };
}

function makeSymbolicLink(find: Finder<Entry>): Finder<Answer> {
  return (request, command) => {
    const made = find(request, command);
    if (!isThere(made) && !command.may("mayReplace", made.path))
      throw new Refused(`create ${textOf(made.path)}`, textOf(made.path));
    checkNew(made, command);
    return attempt("symlinkat", request.path(0), made.folder, made.name);
  };
}

/** A second name would let the file be read and written by the rules for that name. */
function makeLink(findFile: Finder<Place>, find: Finder<Entry>): Finder<Answer> {
  return (request, command) => {
    const [place, made] = [findFile(request, command), find(request, command)];
    const file = pin(request, place);
    // Programs take this for another file system, and make a copy.
    if (command.isTemporary(made.path) && !command.isTemporary(place.path)) return -ERRNO.EXDEV;
    if (command.isTemporary(place.path) && !isThere(made)) command.claimSemaphore(made.path);
    if (!isThere(made) && !mayRename(command, place.path, made.path))
      throw new Refused(`make the link ${textOf(made.path)}`, textOf(made.path));
    checkNew(made, command);
    command.checkWrite("make a link to", place.path);
    return attempt("linkat", AT.CWD, pathTo(file), made.folder, made.name, AT.FOLLOW);
  };
}

function makeSpecial(find: Finder<Entry>): Finder<Answer> {
  return (request, command) => {
    const path = textOf(find(request, command).path);
    throw new Refused(`make the pipe or device ${path}`, path);
  };
}

function remove(find: Finder<Entry>, flagsOf = NO_FLAGS): Finder<Answer> {
  return (request, command) => {
    const doomed = find(request, command);
    if (!isThere(doomed)) return -ERRNO.ENOENT;
    checkFolder(doomed);
    command.checkWrite("remove", doomed.path);
    call("unlinkat", doomed.folder, doomed.name, flagsOf(request));
    command.countRemoved(doomed.path);
    return 0;
  };
}

function move(findOld: Finder<Entry>, findNew: Finder<Entry>, flagsOf = NO_FLAGS): Finder<Answer> {
  return (request, command) => {
    const [from, to] = [findOld(request, command), findNew(request, command)];
    const [EXCHANGE, WHITEOUT] = [2, 4];
    if (!isThere(from)) return -ERRNO.ENOENT;
    if (flagsOf(request) & WHITEOUT) return -ERRNO.EINVAL;
    for (const end of [from, to]) checkFolder(end);
    const swaps = flagsOf(request) & EXCHANGE;
    if (!mayRename(command, from.path, to.path) || (swaps && !mayRename(command, to.path, from.path)))
      throw new Refused(`move ${textOf(from.path)} to ${textOf(to.path)}`, textOf(to.path));
    command.checkWrite("move", from.path, to.path);
    return attempt("renameat2", from.folder, from.name, to.folder, to.name, flagsOf(request));
  };
}

/** Under a new name a file, and all that a folder holds, would be out from under the rules on the old one. */
function mayRename(command: ConfinedCommand, from: RawPath, to: RawPath): boolean {
  if (command.isTemporary(from) && command.isTemporary(to)) return true;
  const free = (path: RawPath) => command.may("mayWrite", path) && command.may("mayReplace", path);
  if (!free(from) || !free(to) || !command.may("mayRead", from)) return false;
  const bytes = Buffer.from(from, "latin1");
  const isFolder = lstatSync(bytes, { throwIfNoEntry: false })?.isDirectory();
  const names = isFolder ? readdirSync(bytes, "latin1") : [];
  return names.every((name) => mayRename(command, `${from}/${name}`, `${to}/${name}`));
}

/** `callFor` gives the same change as a call on the supervisor's own descriptor. */
function change(
  find: Finder<Place>,
  verb: string,
  callFor: (request: Request, file: number, path: string) => [CallName, ...Argument[]],
): Finder<Answer> {
  return (request, command) => {
    const place = find(request, command);
    const file = pin(request, place);
    const same = callFor(request, file, textOf(place.path));
    const me = process.getuid?.();
    const couldOutside =
      me === 0 || fstatSync(file).uid === me || attempt("faccessat", AT.CWD, pathTo(file), OPEN.W_OK) === 0;
    if (!couldOutside) return verb === "write" ? -ERRNO.EACCES : -ERRNO.EPERM;
    command.checkWrite(verb, place.path);
    return attempt(...same);
  };
}

function changeMode(find: Finder<Place>, at: number): Finder<Answer> {
  return change(find, "change the mode of", (request, file, path) => {
    const mode = request.int(at);
    if (mode & SET_ID_BITS && !fstatSync(file).isDirectory())
      throw new Refused(`make ${path} setuid or setgid`, path);
    return ["fchmodat", AT.CWD, pathTo(file), mode];
  });
}

function changeOwner(find: Finder<Place>, at: number): Finder<Answer> {
  return change(find, "change the owner of", (request, file) => [
    "fchownat",
    file,
    "",
    request.int(at),
    request.int(at + 1),
    AT.EMPTY_PATH,
  ]);
}

function changeTimes(
  find: Finder<Place>,
  at: number,
  bytes: number,
  toNanoseconds: (times: Buffer) => Buffer,
) {
  return change(find, "change the times of", (request, file) => {
    const times = request.word(at) === 0n ? 0 : toNanoseconds(request.bytesAt(request.word(at), bytes));
    return ["utimensat", AT.CWD, pathTo(file), times];
  });
}

function fromMicroseconds(times: Buffer): Buffer {
  return words(...[0, 1, 2, 3].map((field) => times.readBigInt64LE(field * 8) * (field % 2 ? 1000n : 1n)));
}

function attributeName(request: Request): string {
  const name = request.path(1);
  if (ORDINARY_ATTRIBUTE.test(name)) return name;
  // Programs that copy a file's attributes along with it take this for a file system that has none.
  if (name === "security.selinux") throw new SystemError(ERRNO.ENOTSUP);
  throw new Refused(`change the attribute ${textOf(name)} of a file`);
}

function setAttribute(find: Finder<Place>): Finder<Answer> {
  return change(find, "change the attributes of", (request, file) => {
    const length = Number(request.word(3));
    if (length > MAX_ATTRIBUTE_BYTES) throw new SystemError(ERRNO.E2BIG);
    const value = length > 0 ? request.bytesAt(request.word(2), length) : 0;
    return ["setxattr", pathTo(file), attributeName(request), value, length, request.int(4)];
  });
}

function removeAttribute(find: Finder<Place>): Finder<Answer> {
  return change(find, "change the attributes of", (request, file) => [
    "removexattr",
    pathTo(file),
    attributeName(request),
  ]);
}
