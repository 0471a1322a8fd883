import { fstatSync, readFileSync, readSync, type Stats, writeSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { ConfinedCommand, Handlers } from "./confined.ts";
import { AT, attempt, call, ERRNO, OPEN, pathTo, type RawPath, textOf } from "./kernel.ts";
import { absolute, locate, openExactly, type Place, pin, placeOf } from "./locate.ts";
import { type Answer, PASS_THROUGH, Refused, type Request } from "./request.ts";
import { ARCHITECTURE } from "./system-calls.ts";

// The calls that open, run or look at a file.

const HARMLESS_DEVICE = /^\/dev\/(null|zero|full|u?random)$/;
const KEPT_FLAGS =
  OPEN.ACCESS_MASK |
  OPEN.O_APPEND |
  OPEN.O_NONBLOCK |
  OPEN.O_TRUNC |
  OPEN.O_SYNC |
  OPEN.O_DIRECT |
  OPEN.O_NOATIME;
const FCNTL_GET_FLAGS = 3;
const STATX_BYTES = 256;

const OF_A_PROCESS = /^\/proc\/(\d+)\/(?:task\/\d+\/)?(.*)$/s;
/** The kernel checks the reader of these at each read, and would give a confined one zeroes or an error. */
const CHECKED_AT_READ = /^(stat|io|wchan|stack|syscall|personality|timerslack_ns|fdinfo\/\d+)$/;

/** These are installed setuid, and need that only for calls that are refused anyway. */
const READS_WITHOUT_RIGHTS = ["mount"];

export const OPEN_CALLS: Handlers = {
  open: (request, command) => open(request, command, AT.CWD, 0, request.int(1), request.int(2)),
  openat: (request, command) => open(request, command, request.int(0), 1, request.int(2), request.int(3)),
  creat: (request, command) =>
    open(request, command, AT.CWD, 0, OPEN.O_CREAT | OPEN.O_WRONLY | OPEN.O_TRUNC, request.int(1)),

  execve: (request, command) => run(request, command, locate(request, command, AT.CWD, request.path(0))),
  execveat(request, command) {
    const [from, path] = [request.int(0), request.path(1)];
    return run(request, command, path ? locate(request, command, from, path) : placeOf(request, from));
  },

  stat: (request, command) => stat(request, command, AT.CWD, 0, 0),
  lstat: (request, command) => stat(request, command, AT.CWD, 0, AT.NO_FOLLOW),
  newfstatat: (request, command) => stat(request, command, request.int(0), 1, request.int(3)),
  statx: (request, command) =>
    lookUp(request, command, request.int(0), 1, (path) => {
      const found = Buffer.alloc(STATX_BYTES);
      call("statx", AT.CWD, path, request.int(2), request.int(3), found);
      request.writeAt(request.word(4), found);
      return 0;
    }),
  readlink: (request, command) => readlink(request, command, AT.CWD, 0),
  readlinkat: (request, command) => readlink(request, command, request.int(0), 1),
  access: (request, command) => access(request, command, AT.CWD, 0),
  faccessat: (request, command) => access(request, command, request.int(0), 1),
  faccessat2: (request, command) => access(request, command, request.int(0), 1),
  statfs: enter,
  chdir: enter,
};

/** The supervisor opens the file itself, and hands in the descriptor that it judged. */
function open(
  request: Request,
  command: ConfinedCommand,
  from: number,
  at: number,
  flags: number,
  mode: number,
): Answer {
  const has = (flag: number) => (flags & flag) !== 0;
  const exclusive = has(OPEN.O_CREAT) && has(OPEN.O_EXCL);
  const place = locate(request, command, from, request.path(at), !has(OPEN.O_NOFOLLOW) && !exclusive);
  const handIn = (descriptor: number) => ({ descriptor, closeOnExec: has(OPEN.O_CLOEXEC) });
  const writes = has(OPEN.ACCESS_MASK) || has(OPEN.O_TRUNC);
  const create = (path: RawPath, how: number) => {
    request.adoptUmask();
    const made = openExactly(request, path, how | (flags & KEPT_FLAGS), mode & 0o777);
    if (command.isTemporary(path)) command.watchSize(made);
    return handIn(made);
  };

  if (has(OPEN.O_TMPFILE)) {
    // libc's tmpfile() asks for one in /tmp, whatever TMPDIR says. It has no name, so its folder doesn't show.
    const folder = command.working && command.may("mayWrite", place.path) ? place.path : undefined;
    return create(folder ?? command.temporaryFolder, OPEN.O_TMPFILE | OPEN.O_DIRECTORY);
  }
  if (has(OPEN.O_CREAT) && place.copy === undefined && !exists(place.path)) {
    call("faccessat", AT.CWD, dirname(place.path), OPEN.W_OK | OPEN.X_OK);
    command.checkCreate("write", place.path);
    return create(place.path, OPEN.O_CREAT | (flags & OPEN.O_EXCL));
  }

  const file = pin(request, place);
  const found = fstatSync(file);
  if (exclusive) return -ERRNO.EEXIST;
  if (has(OPEN.O_DIRECTORY) && !found.isDirectory()) return -ERRNO.ENOTDIR;
  if (found.isSymbolicLink()) return -ERRNO.ELOOP;
  if (found.isDirectory() && writes) return -ERRNO.EISDIR;
  const isHeld = place.copy !== undefined && isOpenFor(place.copy, flags);
  if (isHeld && !found.isFile() && !found.isDirectory()) return handIn(file);
  // A file that has been removed has no name left to judge it by.
  if (found.nlink === 0 && !isHeld && !command.isTemporary(place.path)) return -ERRNO.ENOENT;
  // A command has no terminal, in the sandbox or out of it.
  if (found.isSocket() || place.path === "/dev/tty") return -ERRNO.ENXIO;
  call("faccessat", AT.CWD, pathTo(file), writes ? OPEN.W_OK : OPEN.R_OK);

  const reads = (flags & OPEN.ACCESS_MASK) !== OPEN.O_WRONLY;
  if (!found.isFile() && !found.isDirectory()) checkSpecial(place.path, found, writes);
  else {
    if (writes && reads && !command.may("mayRead", place.path))
      throw new Refused(`write ${textOf(place.path)}`, textOf(place.path));
    if (writes) command.checkWrite("write", place.path);
    else if (!mayRead(command, place.path, found)) return withhold(request, command, place.path);
  }
  const opened = request.open("openat", AT.CWD, pathTo(file), (flags & KEPT_FLAGS) | OPEN.O_CLOEXEC);
  if (writes && command.isTemporary(place.path)) command.watchSize(opened);
  const checkedAtRead = !writes && CHECKED_AT_READ.test(OF_A_PROCESS.exec(place.path)?.[2] ?? "");
  return handIn(checkedAtRead ? snapshot(request, opened) : opened);
}

function mayRead(command: ConfinedCommand, path: RawPath, found: Stats): boolean {
  if (path === "/proc" && hidesProcesses()) throw new Refused("list processes, which this /proc hides");
  const [, pid, name] = OF_A_PROCESS.exec(path) ?? [];
  if (name === "environ" && command.owns(Number(pid))) return true;
  return command.may(found.isDirectory() ? "mayList" : "mayRead", path);
}

/** With hidepid, an ordinary account's confined command would not even see that account's other processes. */
function hidesProcesses(): boolean {
  return (
    process.getuid?.() !== 0 && /^\S+ \/proc proc \S*hidepid=/m.test(readFileSync("/proc/mounts", "utf8"))
  );
}

/** The command goes on without the file, and its result names it. */
function withhold(request: Request, command: ConfinedCommand, path: RawPath): Answer {
  if (!request.isOptionalFile(path)) command.reportOnce({ type: "unopened", path: textOf(path) });
  return -ERRNO.EACCES;
}

/** Even reading a device or a named pipe can change it. */
function checkSpecial(path: RawPath, found: Stats, writes: boolean): void {
  if (found.isCharacterDevice() && (HARMLESS_DEVICE.test(path) || (path === "/dev/kmsg" && !writes))) return;
  const kind = found.isFIFO() ? "the named pipe" : "the device";
  throw new Refused(`open ${kind} ${textOf(path)}`, writes ? textOf(path) : undefined);
}

/** Whether a descriptor already allows what an open of /dev/stdout or the like asks for. */
function isOpenFor(descriptor: number, flags: number): boolean {
  const held = call("fcntl", descriptor, FCNTL_GET_FLAGS);
  const access = held & OPEN.ACCESS_MASK;
  return !(held & OPEN.O_PATH) && (access === OPEN.O_RDWR || access === (flags & OPEN.ACCESS_MASK));
}

function exists(path: RawPath): boolean {
  return attempt("faccessat2", AT.CWD, path, OPEN.F_OK, AT.NO_FOLLOW) === 0;
}

function snapshot(request: Request, file: number): number {
  const copy = request.open("memfd_create", "proc");
  const content = readFileSync(file);
  writeSync(copy, content, 0, content.length, 0);
  return copy;
}

/** Judges running a program. Landlock enforces the limit; this reports what it would refuse, or strip of rights, in silence. */
function run(request: Request, command: ConfinedCommand, place: Place, isInterpreter = false): Answer {
  const file = pin(request, place);
  const found = fstatSync(file);
  if (!found.isFile() || attempt("faccessat", AT.CWD, pathTo(file), OPEN.X_OK) < 0) return -ERRNO.EACCES;
  const path = textOf(place.path);
  const { programFolders, temporary } = command.context;
  const isRunnable = [...programFolders, temporary].some((folder) =>
    path.startsWith(`${folder.replace(/\/$/, "")}/`),
  );
  if (!isRunnable || !command.may("mayRead", place.path)) throw new Refused(`run ${path}`);
  if (gainsRights(found) && !READS_WITHOUT_RIGHTS.includes(basename(path)))
    throw new Refused(`gain rights by running ${path}`);

  const start = Buffer.alloc(256);
  readSync(request.open("openat", AT.CWD, pathTo(file), OPEN.O_CLOEXEC), start);
  const interpreter = /^#![ \t]*([^\s\0]+)/.exec(start.toString("latin1"))?.[1];
  if (!interpreter || isInterpreter) return PASS_THROUGH;
  return run(request, command, locate(request, command, AT.CWD, interpreter), true);
}

function gainsRights({ mode, uid, gid }: Stats): boolean {
  const [SET_USER, SET_GROUP] = [0o4000, 0o2000];
  const me = process.getuid?.();
  const newGroup = me !== 0 && !process.getgroups?.().includes(gid);
  return ((mode & SET_USER) !== 0 && uid !== me) || ((mode & SET_GROUP) !== 0 && newGroup);
}

/** Landlock hides what other processes hold, and `lsof` would be silently empty. So the supervisor looks instead. */
function lookUp(
  request: Request,
  command: ConfinedCommand,
  from: number,
  at: number,
  look: (path: RawPath) => Answer,
) {
  const given = request.path(at);
  if (given === "") return PASS_THROUGH;
  const path = absolute(request, from, given).replaceAll(/\/+/g, "/");
  const [, pid] = OF_A_PROCESS.exec(path) ?? [];
  return pid && !command.owns(Number(pid)) ? look(path) : PASS_THROUGH;
}

function stat(request: Request, command: ConfinedCommand, from: number, at: number, flags: number): Answer {
  return lookUp(request, command, from, at, (path) => {
    const found = Buffer.alloc(ARCHITECTURE?.statBytes ?? 0);
    call("newfstatat", AT.CWD, path, found, flags);
    request.writeAt(request.word(at + 1), found);
    return 0;
  });
}

function readlink(request: Request, command: ConfinedCommand, from: number, at: number): Answer {
  return lookUp(request, command, from, at, (path) => {
    const target = Buffer.alloc(Math.min(Math.max(request.int(at + 2), 0), 4096));
    const length = call("readlinkat", AT.CWD, path, target, target.length);
    request.writeAt(request.word(at + 1), target.subarray(0, length));
    return length;
  });
}

function access(request: Request, command: ConfinedCommand, from: number, at: number): Answer {
  return lookUp(request, command, from, at, (path) =>
    attempt("faccessat", AT.CWD, path, request.int(at + 1)),
  );
}

/** The supervisor can't change directory for the command, so it only names what Landlock would refuse. */
function enter(request: Request, command: ConfinedCommand): Answer {
  return lookUp(request, command, AT.CWD, 0, (path) => {
    locate(request, command, AT.CWD, path);
    return PASS_THROUGH;
  });
}
