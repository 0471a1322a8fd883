import { lastSegment } from "../paths.ts";
import { FILE_PROGRAMS } from "./file-programs.ts";
import type { Reading } from "./program.ts";
import { STATUS_PROGRAMS } from "./status-programs.ts";
import type { Word } from "./words.ts";

const PROGRAMS = new Map(Object.entries({ ...FILE_PROGRAMS, ...STATUS_PROGRAMS }));

const NO_FILE = /^(-|\/dev\/(null|zero|u?random))$/;

/** Files that tell what a status command would, so that reading one counts as a status command. */
const STATUS_FILE =
  /^\/(etc\/os-release|proc\/(cpuinfo|meminfo|loadavg|uptime|version|mounts|mdstat|swaps|pressure\/\w+|net\/\w+|\d+\/(status|limits|io))|sys\/fs\/cgroup\/\w+\.[\w.]+)$/;

/** Programs that use a service's socket or the journal, which no sandboxed command can. */
const ASKS_SERVICE = /^(systemctl|journalctl|hostnamectl|timedatectl|docker|podman)$/;

/** Programs that no option can make write or run anything. */
const HARMLESS = /^(cat|tac|nl|head|tail|wc|cut|ls|du|stat|cmp|[ef]?grep|\w+sum)$/;

// Commands that plainly need more than the read-only sandbox. One that these lists miss is stopped when it tries.
const GAINS_RIGHTS = /^(sudo|su|doas|pkexec|run0)$/;
const CHANGES_MACHINE =
  /^(reboot|shutdown|poweroff|halt|(user|group)(add|mod|del))( |$)|^(systemctl (--\S+ )*|service \S+ )(start|stop|restart|reload|enable|disable|mask|daemon-reload)( |$)|^nginx .*-s |^(apt|apt-get|dnf|yum|apk) (-\S+ )*(install|remove|purge|update|upgrade|add|del)( |$)/;
const CHANGES_FILES =
  /^(rm|rmdir|mv|cp|ln|mkdir|touch|chmod|chown|chgrp|truncate|install|shred) |^sed (-\w+ )*(-[a-zA-Z]*i|--in-place)|^git (add|commit|checkout|switch|reset|merge|rebase|pull|push|fetch|clone)( |$)/;
const ONLY_ASKS = / --(help|version|dry-run|simulate)( |$)/;

/** Whether a program tells only the names, sizes and owners of the files that it is given. */
export function listsOnly([program]: readonly Word[]): boolean {
  return /^(ls|du|find|stat|readlink|realpath)$/.test(lastSegment(program?.text ?? ""));
}

/** The files that a harmless program would read, when it has options that are not known. */
export function likelyFiles([program, ...args]: readonly Word[]): string[] {
  const name = lastSegment(program?.text ?? "");
  const operands = args.filter(({ text }) => !text.startsWith("-")).slice(name.endsWith("grep") ? 1 : 0);
  const known = HARMLESS.test(name) && name !== "cut" ? operands.filter(({ open }) => !open) : [];
  return known.map(({ text }) => text).filter((file) => !NO_FILE.test(file) && !STATUS_FILE.test(file));
}

/** What a known program reads, if its arguments can't make it write or run anything. `./cat` is not known. */
export function readingOf(words: readonly Word[]): Reading | undefined {
  if (words.some(({ open }) => open)) return undefined;
  const [name = "", ...args] = words.map(({ text }) => text);
  const reading = PROGRAMS.get(name.replace(/^(\/usr)?\/s?bin\//, ""))?.(args);
  if (!reading) return undefined;
  // What a glob matches can change before it runs, so it may stand only where any name would be just a file.
  const risky = (word: Word) =>
    !reading.files.includes(word.text) || (word.matched === "from the start" && !HARMLESS.test(name));
  if (words.some((word) => word.matched && risky(word))) return undefined;
  const named = reading.files.filter((file) => !NO_FILE.test(file));
  const files = named.filter((file) => !STATUS_FILE.test(file));
  const service = ASKS_SERVICE.test(lastSegment(name));
  return { ...reading, files, service, status: reading.status || files.length < named.length };
}

/** What a command is known to need: rights over the machine, or only to write files. */
export function knownChange([program, ...args]: readonly Word[]): "machine" | "files" | undefined {
  const name = lastSegment(program?.text ?? "");
  const line = [name, ...args.map(({ text }) => text)].join(" ");
  if (GAINS_RIGHTS.test(name)) return "machine";
  if (ONLY_ASKS.test(line)) return undefined;
  return CHANGES_MACHINE.test(line) ? "machine" : CHANGES_FILES.test(line) ? "files" : undefined;
}
