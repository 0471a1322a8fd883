import { lastSegment } from "../paths.ts";
import type { Word } from "./words.ts";

// Commands that plainly need more than a sandbox gives. Any that these lists miss is stopped when it tries.

const GAINS_RIGHTS = /^(sudo|su|doas|pkexec|run0)$/;
const CHANGES_MACHINE =
  /^(reboot|shutdown|poweroff|halt|(user|group)(add|mod|del))( |$)|^(systemctl (--\S+ )*|service \S+ )(start|stop|restart|reload|enable|disable|mask|daemon-reload)( |$)|^nginx .*-s |^(apt|apt-get|dnf|yum|apk) (-\S+ )*(install|remove|purge|update|upgrade|add|del)( |$)/;
const CHANGES_FILES =
  /^(rm|rmdir|mv|cp|ln|mkdir|touch|chmod|chown|chgrp|truncate|install|shred) |^sed (-\w+ )*(-[a-zA-Z]*i|--in-place)|^git (add|commit|checkout|switch|reset|merge|rebase|pull|push|fetch|clone)( |$)/;
const ONLY_ASKS = / --(help|version|dry-run|simulate)( |$)/;

/** What a command is known to need: rights over the machine, or only to write files. */
export function knownChange([program, ...args]: readonly Word[]): "machine" | "files" | undefined {
  const name = lastSegment(program?.text ?? "");
  const line = [name, ...args.map(({ text }) => text)].join(" ");
  if (GAINS_RIGHTS.test(name)) return "machine";
  if (ONLY_ASKS.test(line)) return undefined;
  return CHANGES_MACHINE.test(line) ? "machine" : CHANGES_FILES.test(line) ? "files" : undefined;
}
