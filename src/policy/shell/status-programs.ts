import { type Arguments, type Program, program, type Reading, subcommands } from "./program.ts";

const status = (): Reading => ({ files: [], status: true });

/** For programs that would set something if they were given an operand. */
const bare = ({ operands }: Arguments) => (operands.length === 0 ? status() : undefined);

function verbs(allowed: string) {
  return ({ operands: [verb] }: Arguments) =>
    verb === undefined || allowed.split(/\s+/).includes(verb) ? status() : undefined;
}

const psOptions = program(
  "-AadefFHjlLmMNTwxy -o:p:u:U:g:G:C:t: --sort: --pid: --ppid: --user: --format: --forest --no-headers --no-heading --cols:",
  ({ operands }) =>
    operands.every((operand) => /^([acfhjlmnruvwx]+o?|[\d,]+|[%\w]+(,[%\w]+)+)$/.test(operand))
      ? status()
      : undefined,
);

/**
 * BSD's `e` prints every process's environment, the daemon's keys included. And ps reads all of its
 * options as BSD's when they don't make sense otherwise, so `-e` passes only in forms that always do.
 */
const ps: Program = (args) => {
  const line = args.join(" ");
  if (/env/.test(line)) return undefined;
  if (!args.some((arg) => /^-[a-zA-Z]*e/.test(arg))) return psOptions(args);
  const extras = line.replace(/ --(sort[= ][-+%\w,]+|no-headers|forest)/g, "");
  return /^-(e[fF]?w*|e -f|efH|eLf|elf|ew*(o| -o) [%\w,:=]+( -o [%\w,:=]+)*)$/.test(extras)
    ? status()
    : undefined;
};

const journalctl = program(
  `-#aefkqrxmb -n:u:p:o:t:g:S:U: --unit: --user-unit: --since: --until: --lines --priority: --output: --identifier: --grep:
   --boot --dmesg --follow --reverse --utc --no-pager --no-hostname --quiet --all --system --user --list-boots --disk-usage`,
  status,
);

const systemctl = program(
  "-alq -n:t:p: --all --full --failed --user --quiet --no-pager --no-legend --plain --value --lines: --type: --state: --property:",
  (given) => {
    const properties = ["-p", "--property"].flatMap((name) => given.options.get(name) ?? []);
    // A unit's environment holds its secrets, and `show` prints it unless told what to print.
    const narrow =
      properties.length > 0 &&
      properties.every((names) => /^[\w,]+$/.test(names) && !/environment|credential/i.test(names));
    return verbs(`status is-active is-enabled is-failed is-system-running list-units list-unit-files list-timers
      list-sockets list-dependencies list-jobs get-default ${narrow ? "show" : "status"}`)(given);
  },
);

const containerList = program("-aqsl -f:n: --all --quiet --size --no-trunc --filter: --format:", status);
const containerLogs = program("-ft -n: --tail: --since: --until: --timestamps --follow", status);

const docker = subcommands({
  ps: containerList,
  images: containerList,
  logs: containerLogs,
  stats: program("-a --all --no-stream --format:", status),
  top: program("", ({ operands }) => (operands.length === 1 ? status() : undefined)),
  port: program("", status),
  info: program("", status),
  version: program("", status),
  compose: subcommands({ ps: containerList, logs: containerLogs }),
  system: subcommands({ df: program("-v", status) }),
  container: subcommands({ ls: containerList, logs: containerLogs }),
  image: subcommands({ ls: containerList }),
  volume: subcommands({ ls: containerList }),
  network: subcommands({ ls: containerList }),
});

const ip: Program = (args) => {
  const [object = "", verb = "show"] = args.filter((arg) => !/^-([46sdojch]|br|brief|json)$/.test(arg));
  return /^(a|addr|address|r|route|l|link|n|neigh|rule)$/.test(object) && /^(show|list|get)$/.test(verb)
    ? status()
    : undefined;
};

/** Programs that tell of the host and read no file that the caller names. */
export const STATUS_PROGRAMS: Record<string, Program> = {
  df: program(
    "-ahHiklmPT -t:x:B: --total --output --human-readable --inodes --type: --exclude-type:",
    status,
  ),
  lsblk: program("-abdfJlmnp -o: --json --output:", status),
  findmnt: program("-DJlnr -o:t:T: --real --df", status),
  mount: program("-l", bare),
  swapon: program("-s --show", bare),
  free: program("-bkmghltw -s:c: --human --si", status),
  vmstat: program("-adswt -S:", status),
  iostat: program("-cdhkmtxyz", status),
  uptime: program("-ps", bare),
  nproc: program("--all", status),
  lscpu: program("-J", status),
  uname: program("-amnprsvio", status),
  hostname: program("-fsiId", bare),
  hostnamectl: program("", verbs("status")),
  timedatectl: program("--no-pager", verbs("status show")),
  date: program("-uR --utc --iso-8601", ({ operands }) =>
    operands.every((format) => format.startsWith("+")) ? status() : undefined,
  ),
  whoami: program("", status),
  id: program("-ugGn", status),
  who: program("-abHqr", bare),
  w: program("-hs", status),
  last: program("-#aFiwx -n:", status),
  which: program("-a", status),
  ps,
  pgrep: program("-acflnoxi -u:P:", status),
  pidof: program("-sx", status),
  pstree: program("-alpnsu", status),
  top: program("-1bcHi -n:d:o:p:u:w:", (given) =>
    given.options.has("-b") && given.options.has("-n") ? bare(given) : undefined,
  ),
  // Its `-i` may stand alone, so a value is never taken on trust from the next word.
  lsof: (args) =>
    args.every((arg) => /^(\+L1|-[anPt]*(i[\w:@.]*|[puc]\w*|s[\w:]+)?|[\w:,]+)$/.test(arg))
      ? status()
      : undefined,
  ss: program("-046aeHilmnoprstuwx --listening --numeric --processes --tcp --udp --summary", status),
  netstat: program("-46aeilnoprstuwx", status),
  ip,
  dmesg: program("-HkTtx -l: --ctime --level:", bare),
  journalctl,
  systemctl,
  docker,
  podman: docker,
};
