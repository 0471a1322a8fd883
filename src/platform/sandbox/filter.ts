import { AT, ERRNO, OPEN, SIGNALS } from "./kernel.ts";
import {
  ABSENT,
  ARCHITECTURE,
  type CallName,
  FIRST_UNKNOWN_CALL,
  HARMLESS,
  namesIn,
  numberOf,
} from "./system-calls.ts";

/** Classic BPF: an operation, how far to skip if its test holds and if it doesn't, and a constant. */
type Instruction = [code: number, ifTrue: number, ifFalse: number, constant: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const CALL = load(0);
const PROCESSOR = load(4);
/** The low half of an argument, which is all that the kernel reads of those that are tested here. */
const argument = (index: number) => load(16 + index * 8);

const give = (action: number): Instruction => [0x06, 0, 0, action];
const ALLOW = give(0x7fff0000);
const NOTIFY = give(0x7fc00000);
const failWith = (errno: number) => give(0x00050000 + errno);

const test =
  (code: number) =>
  (value: number, ...then: Instruction[]): Instruction[] => [[code, 0, then.length, value >>> 0], ...then];
const ifEqual = test(0x15);
const ifAtLeast = test(0x35);
const ifAnyBit = test(0x45);
const ifAmong = (values: number[], action: Instruction) => values.flatMap((value) => ifEqual(value, action));

/** Ioctls that only ask, or that set a flag on the caller's own descriptor. */
// biome-ignore format: it reads as a table
const HARMLESS_IOCTLS = Object.values({
  FIONREAD: 0x541b, FIONBIO: 0x5421, FIONCLEX: 0x5450, FIOCLEX: 0x5451, FIGETBSZ: 2, FICLONE: 0x40049409,
  FS_IOC_GETFLAGS: 0x80086601, FS_IOC_GETVERSION: 0x80087601, FS_IOC_FSGETXATTR: 0x801c581f, FS_IOC_FIEMAP: 0xc020660b,
  SIOCGIFNAME: 0x8910, SIOCGIFCONF: 0x8912, SIOCGIFFLAGS: 0x8913, SIOCGIFADDR: 0x8915, SIOCGIFDSTADDR: 0x8917,
  SIOCGIFBRDADDR: 0x8919, SIOCGIFNETMASK: 0x891b, SIOCGIFMETRIC: 0x891d, SIOCGIFMTU: 0x8921, SIOCGIFHWADDR: 0x8927,
  SIOCGIFINDEX: 0x8933, SIOCGIFTXQLEN: 0x8942, SIOCGIFMAP: 0x8970,
});

/** These would have the kernel signal another process, or hold up its opens. */
const SIGNALLING_FCNTLS = Object.values({ F_SETOWN: 8, F_SETOWN_EX: 15, F_SETLEASE: 1024 });
const CLONE_NAMESPACES = 0x7e020000;
const PR_SET_DUMPABLE = 4;
const SECCOMP_NEW_LISTENER = 8;
const LOCK_EXCLUSIVE = 2;
const SYSLOG_READS = [3, 10];
const X32_CALLS = 0x40000000;

/** A descriptor that only names a file can't be handed in, and opens nothing. */
const opening = (flags: number) => [argument(flags), ...ifAnyBit(OPEN.O_PATH, ALLOW), NOTIFY];

/** Walks of a tree make these by the million, and in forms that need no help. */
const looking = (flags: number) => [
  argument(flags),
  ...ifAnyBit(AT.EMPTY_PATH, ALLOW),
  ...ifAnyBit(AT.NO_FOLLOW, argument(0), ...ifEqual(AT.CWD, NOTIFY), ALLOW),
  NOTIFY,
];

const onItself = [argument(0), ...ifEqual(0, ALLOW), NOTIFY];

/** Calls that are harmless or not according to their arguments. */
const BY_ARGUMENT: [CallName, Instruction[]][] = [
  ["open", opening(1)],
  ["openat", opening(2)],
  ["newfstatat", looking(3)],
  ["statx", looking(2)],
  ["ioctl", [argument(1), ...ifAmong(HARMLESS_IOCTLS, ALLOW), NOTIFY]],
  ["fcntl", [argument(1), ...ifAmong(SIGNALLING_FCNTLS, NOTIFY), ALLOW]],
  ["flock", [argument(1), ...ifAnyBit(LOCK_EXCLUSIVE, NOTIFY), ALLOW]],
  ["clone", [argument(0), ...ifAnyBit(CLONE_NAMESPACES, NOTIFY), ALLOW]],
  // A process that hid its memory from the supervisor could open no more files.
  ["prctl", [argument(0), ...ifEqual(PR_SET_DUMPABLE, failWith(0)), ALLOW]],
  ["seccomp", [argument(1), ...ifAnyBit(SECCOMP_NEW_LISTENER, NOTIFY), ALLOW]],
  ["rt_sigaction", [argument(0), ...ifEqual(SIGNALS.SIGCHLD, NOTIFY), ALLOW]],
  ["syslog", [argument(0), ...ifAmong(SYSLOG_READS, ALLOW), NOTIFY]],
  ["prlimit64", onItself],
  ["sched_setaffinity", onItself],
  ["sched_setscheduler", onItself],
];

/** The seccomp filter. It is an allow list: the supervisor is told of every other call, which waits for its answer. */
export function buildFilter(): Buffer {
  const onCall = (name: CallName, ...then: Instruction[]) => {
    const number = numberOf(name);
    return number === undefined ? [] : ifEqual(number, ...then);
  };
  const program: Instruction[] = [
    PROCESSOR,
    [0x15, 1, 0, ARCHITECTURE?.id ?? 0],
    NOTIFY,
    CALL,
    ...ifAtLeast(X32_CALLS, NOTIFY),
    ...ifAtLeast(FIRST_UNKNOWN_CALL, failWith(ERRNO.ENOSYS)),
    ...BY_ARGUMENT.flatMap(([name, tests]) => onCall(name, ...tests)),
    ...namesIn(HARMLESS).flatMap((name) => onCall(name, ALLOW)),
    ...namesIn(ABSENT).flatMap((name) => onCall(name, failWith(ERRNO.ENOSYS))),
    NOTIFY,
  ];
  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [code, ifTrue, ifFalse, constant]] of program.entries()) {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([ifTrue, ifFalse], index * 8 + 2);
    bytes.writeUInt32LE(constant, index * 8 + 4);
  }
  return bytes;
}
