import { closeSync, existsSync, openSync } from "node:fs";
import { buildFilter } from "./filter.ts";
import { attempt, call, callOnPoolThread, ERRNO, libc, OPEN, SystemError, words } from "./kernel.ts";

const PR_SET_NO_NEW_PRIVS = 38;

/** The rights of Landlock's first version, which every kernel that has Landlock takes: all but to read and to list. */
const LANDLOCK = { handled: 0b1_1111_1111_0011, execute: 1, pathBeneath: 1 };
const SECCOMP = { setFilter: 1, newListener: 8, waitKillable: 32 };

/** Root keeps CAP_DAC_OVERRIDE and CAP_SYSLOG, so that `du` and `dmesg` answer as they would outside. */
const CAPABILITIES = { version: 0x20080522, kept: [1 << 1, 1 << 2] };

const SPAWN = { defaultSignals: 0x04, signalMask: 0x08, ownSession: 0x80 };
/** Room for libc's opaque structs, in any libc. */
const STRUCT_BYTES = 512;

const spawn = libc.func(
  "int posix_spawn(void *, const char *, void *, void *, const char **, const char **)",
);
const startActions = libc.func("int posix_spawn_file_actions_init(void *)");
const addDuplicate = libc.func("int posix_spawn_file_actions_adddup2(void *, int, int)");
const endActions = libc.func("int posix_spawn_file_actions_destroy(void *)");
const startAttributes = libc.func("int posix_spawnattr_init(void *)");
const setFlags = libc.func("int posix_spawnattr_setflags(void *, short)");
const setDefaultSignals = libc.func("int posix_spawnattr_setsigdefault(void *, void *)");

/**
 * Starts commands from a thread that is confined for good, so that they are born confined.
 * That thread is the only one in libuv's pool. Landlock and seccomp bind a thread and its children, not its process,
 * so the main thread stays free to supervise. Commands can't open this process's memory: they can open nothing themselves.
 */
export class Launcher {
  private constructor(
    /** Where the kernel tells of each call that waits for the supervisor. */
    readonly listener: number,
  ) {}

  /** Programs can be run only from under `programFolders`. */
  static async confine(programFolders: readonly string[]): Promise<Launcher> {
    if (process.env.UV_THREADPOOL_SIZE !== "1") throw new Error("the thread pool must have one thread");
    await callOnPoolThread("prctl", PR_SET_NO_NEW_PRIVS, 1);
    const ruleset = landlockRuleset(programFolders);
    await callOnPoolThread("landlock_restrict_self", ruleset);
    closeSync(ruleset);
    await dropCapabilities();
    return new Launcher(await installFilter());
  }

  /** Gives the process's id. Its first calls wait for the supervisor, which must be answering meanwhile. */
  start(args: string[], environment: NodeJS.ProcessEnv, stdio: number[]): Promise<number> {
    const struct = () => Buffer.alloc(STRUCT_BYTES);
    const [pid, actions, attributes] = [struct(), struct(), struct()];
    startActions(actions);
    for (const [target, descriptor] of stdio.entries()) addDuplicate(actions, descriptor, target);
    startAttributes(attributes);
    setFlags(attributes, SPAWN.defaultSignals | SPAWN.signalMask | SPAWN.ownSession);
    // Node ignores SIGPIPE and SIGXFSZ, and a child would go on doing so.
    setDefaultSignals(attributes, struct().fill(0xff, 0, 4));
    const variables = Object.entries(environment).map(([name, value]) => `${name}=${value}`);
    return new Promise((resolve, reject) => {
      const done = (error: unknown, errno: number) => {
        endActions(actions);
        if (error || errno) reject(error ?? new SystemError(errno, `Starting ${args[0]}`));
        else resolve(pid.readInt32LE());
      };
      spawn.async(pid, args[0], actions, attributes, [...args, null], [...variables, null], done);
    });
  }
}

/** Nothing can be written, made or removed. The supervisor does that on a command's behalf, where it may be done. */
function landlockRuleset(programFolders: readonly string[]): number {
  const ruleset = attempt("landlock_create_ruleset", words(LANDLOCK.handled), 8);
  if (ruleset < 0) throw new Error(whyNoLandlock(-ruleset));
  for (const folder of programFolders.filter(existsSync)) {
    const descriptor = openSync(folder, OPEN.O_PATH);
    call("landlock_add_rule", ruleset, LANDLOCK.pathBeneath, words(LANDLOCK.execute, descriptor));
    closeSync(descriptor);
  }
  return ruleset;
}

function whyNoLandlock(errno: number): string {
  if (errno === ERRNO.EOPNOTSUPP)
    return 'Landlock is switched off in this kernel. Boot it with "lsm=landlock," followed by the list in /sys/kernel/security/lsm';
  if (errno === ERRNO.ENOSYS)
    return "this kernel has no Landlock, or a container hides it. Use Linux 5.14 or later with CONFIG_SECURITY_LANDLOCK, and a recent container runtime";
  return "a seccomp filter around Farhand forbids Landlock. Allow the landlock_* calls in the container's profile, or in the unit's SystemCallFilter";
}

/** With no_new_privs, running a program can't win them back. */
async function dropCapabilities(): Promise<void> {
  const header = words(CAPABILITIES.version);
  // Two halves of 32 capabilities, each as the effective, permitted and inheritable sets.
  const sets = Buffer.alloc(24);
  call("capget", header, sets);
  for (let at = 0; at < sets.length; at += 4)
    sets.writeInt32LE(sets.readInt32LE(at) & (CAPABILITIES.kept[Math.floor(at / 12)] ?? 0), at);
  await callOnPoolThread("capset", header, sets);
}

async function installFilter(): Promise<number> {
  const filter = buildFilter();
  const install = (flags: number) =>
    callOnPoolThread("seccomp", SECCOMP.setFilter, flags, words(filter.length / 8, filter));
  // Since Linux 5.19, a signal need not interrupt a call that the supervisor is working on.
  const installing = install(SECCOMP.newListener | SECCOMP.waitKillable).catch((error) => {
    if (error instanceof SystemError && error.errno === ERRNO.EINVAL) return install(SECCOMP.newListener);
    throw error;
  });
  return installing.catch((error) => {
    throw new Error(
      error instanceof SystemError && error.errno === ERRNO.EBUSY
        ? "another sandbox already supervises Farhand's system calls, and the kernel allows only one. Run the daemon outside that sandbox"
        : "this system allows no seccomp filter. Use a kernel with CONFIG_SECCOMP_FILTER, and allow the seccomp call in any container's profile",
    );
  });
}
