import { readFileSync } from "node:fs";
import type { ConfinedCommand, Handlers } from "./confined.ts";
import { attempt, ERRNO, SIGNALS } from "./kernel.ts";
import { type Answer, PASS_THROUGH, Refused, type Request } from "./request.ts";

// The calls that reach other processes or change who a command is. What they name is in registers, and can't change.

const TERMINAL_IOCTLS = 0x54;

export const PROCESS_CALLS: Handlers = {
  kill: (request, command) => signal(command, request.int(0), request.int(1)),
  tkill: (request, command) => signal(command, request.int(0), request.int(1)),
  tgkill: (request, command) => signal(command, request.int(0), request.int(2)),
  rt_sigqueueinfo: (request, command) => signal(command, request.int(0), request.int(1)),
  rt_tgsigqueueinfo: (request, command) => signal(command, request.int(0), request.int(2)),

  // A call that waits for the supervisor can be interrupted, as `stat` never is outside. dash would take that for a
  // missing file whenever a child ends, so the kernel is asked to restart calls after that signal.
  rt_sigaction(request) {
    const [action, SA_RESTART] = [request.word(1), 0x10000000];
    if (action === 0n) return PASS_THROUGH;
    const flags = request.bytesAt(action + 8n, 4);
    flags.writeInt32LE(flags.readInt32LE() | SA_RESTART);
    const handlerIsSet = request.bytesAt(action, 8).readBigUInt64LE() > 1n;
    if (handlerIsSet) request.writeAt(action + 8n, flags);
    return PASS_THROUGH;
  },

  setsid(request, command) {
    command.addSession(request.process);
    return PASS_THROUGH;
  },

  setuid: keepIdentity(process.getuid?.(), 1),
  setfsuid: keepIdentity(process.getuid?.(), 1),
  setreuid: keepIdentity(process.getuid?.(), 2),
  setresuid: keepIdentity(process.getuid?.(), 3),
  setgid: keepIdentity(process.getgid?.(), 1),
  setfsgid: keepIdentity(process.getgid?.(), 1),
  setregid: keepIdentity(process.getgid?.(), 2),
  setresgid: keepIdentity(process.getgid?.(), 3),
  setgroups: () => changeIdentity(),

  setpriority: (request, command) => onOwnProcess(command, request.int(0) === 0 ? request.int(1) : -1),
  ioprio_set: (request, command) => onOwnProcess(command, request.int(0) === 1 ? request.int(1) : -1),
  sched_setaffinity: (request, command) => onOwnProcess(command, request.int(0)),
  sched_setscheduler: (request, command) => onOwnProcess(command, request.int(0)),
  prlimit64: (request, command) => onOwnProcess(command, request.int(0)),

  ioctl(request) {
    // A command has no terminal, and programs ask all the time.
    if (((request.int(1) >>> 8) & 0xff) === TERMINAL_IOCTLS) return -ERRNO.ENOTTY;
    throw new Refused(`control a device or file system (ioctl 0x${(request.int(1) >>> 0).toString(16)})`);
  },
};

/** A negative target is a process group, and 0 the caller's own. */
function signal(command: ConfinedCommand, target: number, number: number): Answer {
  const inGroup = (pid: number) => attempt("getpgid", pid) === -target;
  if (target === 0 || command.owns(target) || (target < -1 && command.processes().some(inGroup)))
    return PASS_THROUGH;
  // Signal 0 only asks whether the process is there.
  const reachable = attempt("kill", target, 0);
  if (number === 0 || reachable < 0) return reachable;
  const name = Object.entries(SIGNALS).find(([, known]) => known === number)?.[0] ?? `signal ${number}`;
  const whom = target === -1 ? "every process" : target < 0 ? `process group ${-target}` : describe(target);
  throw new Refused(`send ${name} to ${whom}`);
}

function describe(pid: number): string {
  return `process ${pid} (${readFileSync(`/proc/${pid}/comm`, "utf8").trim()})`;
}

function onOwnProcess(command: ConfinedCommand, pid: number): Answer {
  if (pid === 0 || command.owns(pid)) return PASS_THROUGH;
  throw new Refused("reach another process's priority or limits");
}

/** Programs often set the id that they have already. -1 leaves one as it is. */
function keepIdentity(own: number | undefined, ids: number) {
  return (request: Request): Answer => {
    const asked = Array.from({ length: ids }, (_, index) => request.int(index));
    return asked.every((id) => id === own || id === -1) ? PASS_THROUGH : changeIdentity();
  };
}

function changeIdentity(): Answer {
  if (process.getuid?.() !== 0) return -ERRNO.EPERM;
  throw new Refused("become another user or group");
}
