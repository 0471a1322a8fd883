/** A call's number on x64 and on arm64, which lacks the older calls. */
type Numbers = readonly [x64: number, arm64?: number];

/** These touch only the caller and the descriptors that it holds, so the kernel lets them through. */
// biome-ignore format: it reads as a table
export const HARMLESS = {
  read: [0, 63], write: [1, 64], close: [3, 57], fstat: [5, 80], poll: [7], ppoll: [271, 73], select: [23],
  pselect6: [270, 72], lseek: [8, 62], pread64: [17, 67], pwrite64: [18, 68], readv: [19, 65],
  writev: [20, 66], preadv: [295, 69], pwritev: [296, 70], preadv2: [327, 286], pwritev2: [328, 287],
  pipe: [22], pipe2: [293, 59], dup: [32, 23], dup2: [33], dup3: [292, 24], close_range: [436, 436],
  sendfile: [40, 71], splice: [275, 76], tee: [276, 77], vmsplice: [278, 75], copy_file_range: [326, 285],
  fsync: [74, 82], fdatasync: [75, 83], ftruncate: [77, 46], fallocate: [285, 47], readahead: [187, 213],
  fadvise64: [221, 223], getdents: [78], getdents64: [217, 61], getcwd: [79, 17], fchdir: [81, 50],
  fstatfs: [138, 44], umask: [95, 166], getxattr: [191, 8], lgetxattr: [192, 9], fgetxattr: [193, 10],
  listxattr: [194, 11], llistxattr: [195, 12], flistxattr: [196, 13], name_to_handle_at: [303, 264],
  mmap: [9, 222], mprotect: [10, 226], munmap: [11, 215], mremap: [25, 216], brk: [12, 214], msync: [26, 227],
  mincore: [27, 232], madvise: [28, 233], mlock: [149, 228], munlock: [150, 229], mbind: [237, 235],
  set_mempolicy: [238, 237], get_mempolicy: [239, 236], membarrier: [324, 283], pkey_mprotect: [329, 288],
  pkey_alloc: [330, 289], pkey_free: [331, 290], rt_sigprocmask: [14, 135],
  rt_sigreturn: [15, 139], rt_sigpending: [127, 136], rt_sigtimedwait: [128, 137], rt_sigsuspend: [130, 133],
  sigaltstack: [131, 132], signalfd: [282], signalfd4: [289, 74], restart_syscall: [219, 128], pause: [34],
  nanosleep: [35, 101], clock_nanosleep: [230, 115], clock_gettime: [228, 113], clock_getres: [229, 114],
  gettimeofday: [96, 169], time: [201], times: [100, 153], alarm: [37], getitimer: [36, 102],
  setitimer: [38, 103], timer_create: [222, 107], timer_settime: [223, 110], timer_gettime: [224, 108],
  timer_getoverrun: [225, 109], timer_delete: [226, 111], timerfd_create: [283, 85],
  timerfd_settime: [286, 86], timerfd_gettime: [287, 87], futex: [202, 98], set_robust_list: [273, 99],
  set_tid_address: [218, 96], rseq: [334, 293], arch_prctl: [158], personality: [135, 92], fork: [57],
  vfork: [58], exit: [60, 93], exit_group: [231, 94], wait4: [61, 260], waitid: [247, 95],
  pidfd_open: [434, 434], setpgid: [109, 154], getpid: [39, 172], getppid: [110, 173], gettid: [186, 178],
  getpgrp: [111], getpgid: [121, 155], getsid: [124, 156], getuid: [102, 174], geteuid: [107, 175],
  getgid: [104, 176], getegid: [108, 177], getresuid: [118, 148], getresgid: [120, 150],
  getgroups: [115, 158], capget: [125, 90], capset: [126, 91], uname: [63, 160], sysinfo: [99, 179],
  getcpu: [309, 168], getrandom: [318, 278], getrlimit: [97, 163], setrlimit: [160, 164],
  getrusage: [98, 165], getpriority: [140, 141], ioprio_get: [252, 31], sched_yield: [24, 124],
  sched_getaffinity: [204, 123], sched_getparam: [143, 121], sched_getscheduler: [145, 120],
  sched_getattr: [315, 275], sched_get_priority_max: [146, 125], sched_get_priority_min: [147, 126],
  sched_rr_get_interval: [148, 127], eventfd: [284], eventfd2: [290, 19], epoll_create: [213],
  epoll_create1: [291, 20], epoll_ctl: [233, 21], epoll_wait: [232], epoll_pwait: [281, 22],
  epoll_pwait2: [441, 441], inotify_init: [253], inotify_init1: [294, 26], inotify_add_watch: [254, 27],
  inotify_rm_watch: [255, 28], recvfrom: [45, 207], recvmsg: [47, 212], recvmmsg: [299, 243],
  accept: [43, 202], accept4: [288, 242], shutdown: [48, 210], getsockname: [51, 204], getpeername: [52, 205],
  getsockopt: [55, 209], setsockopt: [54, 208], landlock_create_ruleset: [444, 444],
  landlock_add_rule: [445, 445], landlock_restrict_self: [446, 446],
} satisfies Record<string, Numbers>;

/** The filter can't see these calls' arguments, or they escape its limits. Programs fall back to older ones. */
// biome-ignore format: it reads as a table
export const ABSENT = {
  clone3: [435, 435], openat2: [437, 437], io_uring_setup: [425, 425], memfd_create: [319, 279],
  pidfd_send_signal: [424, 424],
} satisfies Record<string, Numbers>;

/** The supervisor hears of these, and of every call in no table. Most of the last rows are here only to be named. */
// biome-ignore format: it reads as a table
const SUPERVISED = {
  rt_sigaction: [13, 134],
  open: [2], openat: [257, 56], creat: [85], execve: [59, 221], execveat: [322, 281], stat: [4], lstat: [6],
  newfstatat: [262, 79], statx: [332, 291], readlink: [89], readlinkat: [267, 78], access: [21],
  faccessat: [269, 48], faccessat2: [439, 439], statfs: [137, 43], chdir: [80, 49], mkdir: [83],
  mkdirat: [258, 34], rmdir: [84], unlink: [87], unlinkat: [263, 35], rename: [82], renameat: [264, 38],
  renameat2: [316, 276], link: [86], linkat: [265, 37], symlink: [88], symlinkat: [266, 36], mknod: [133],
  mknodat: [259, 33], truncate: [76, 45], flock: [73, 32], chmod: [90], fchmod: [91, 52], fchmodat: [268, 53],
  chown: [92], fchown: [93, 55], lchown: [94], fchownat: [260, 54], utime: [132], utimes: [235],
  futimesat: [261], utimensat: [280, 88], setxattr: [188, 5], lsetxattr: [189, 6], fsetxattr: [190, 7],
  removexattr: [197, 14], lremovexattr: [198, 15], fremovexattr: [199, 16], socket: [41, 198],
  socketpair: [53, 199], connect: [42, 203], bind: [49, 200], listen: [50, 201], sendto: [44, 206],
  sendmsg: [46, 211], sendmmsg: [307, 269], kill: [62, 129], tkill: [200, 130], tgkill: [234, 131],
  rt_sigqueueinfo: [129, 138], rt_tgsigqueueinfo: [297, 240], setsid: [112, 157], setuid: [105, 146],
  setgid: [106, 144], setreuid: [113, 145], setregid: [114, 143], setresuid: [117, 147],
  setresgid: [119, 149], setfsuid: [122, 151], setfsgid: [123, 152], setgroups: [116, 159], clone: [56, 220],
  ioctl: [16, 29], fcntl: [72, 25], prctl: [157, 167], seccomp: [317, 277], syslog: [103, 116],
  prlimit64: [302, 261], setpriority: [141, 140], ioprio_set: [251, 30], sched_setaffinity: [203, 122],
  sched_setscheduler: [144, 119], ptrace: [101, 117], process_vm_readv: [310, 270],
  process_vm_writev: [311, 271], pidfd_getfd: [438, 438], mount: [165, 40], umount2: [166, 39],
  chroot: [161, 51], unshare: [272, 97], setns: [308, 268], reboot: [169, 142], swapon: [167, 224],
  swapoff: [168, 225], sethostname: [170, 161], settimeofday: [164, 170], clock_settime: [227, 112],
  adjtimex: [159, 171], clock_adjtime: [305, 266], init_module: [175, 105], finit_module: [313, 273],
  delete_module: [176, 106], bpf: [321, 280], perf_event_open: [298, 241], sync: [162, 81],
  syncfs: [306, 267], keyctl: [250, 219], shmget: [29, 194], shmctl: [31, 195], semget: [64, 190],
  semctl: [66, 191], msgget: [68, 186], msgctl: [71, 187], quotactl: [179, 60],
} satisfies Record<string, Numbers>;

const CALLS = { ...HARMLESS, ...ABSENT, ...SUPERVISED };
export type CallName = keyof typeof CALLS;

/** Calls from this number up are newer than these tables, and count as absent. */
export const FIRST_UNKNOWN_CALL = 451;

const ARCHITECTURES: Partial<Record<string, { id: number; column: number; statBytes: number }>> = {
  x64: { id: 0xc000003e, column: 0, statBytes: 144 },
  arm64: { id: 0xc00000b7, column: 1, statBytes: 128 },
};

/** Undefined: there is no table for this processor. `id` is how seccomp names it. */
export const ARCHITECTURE = ARCHITECTURES[process.arch];

export function numberOf(name: CallName): number | undefined {
  return CALLS[name][ARCHITECTURE?.column ?? 0];
}

export function namesIn<Name extends CallName>(table: Record<Name, Numbers>): Name[] {
  return Object.keys(table) as Name[];
}

const NAMES = new Map(namesIn(CALLS).map((name) => [numberOf(name), name]));

export function nameOf(number: number): CallName | undefined {
  return NAMES.get(number);
}
