import { floorDenial, isClosed, pathFloor } from "../floor.ts";
import { expandHome, isUnder, lastSegment, type PathAccess } from "../paths.ts";
import type { Policy, Situation, Verdict } from "../types.ts";
import { type CommandFacts, everyPlace, type Step } from "./command-facts.ts";

const SYSTEM_DIRECTORY =
  /^(\/private)?\/(|bin|boot|dev|etc|home|lib\w*|media|mnt|opt|proc|root|run|sbin|srv|sys|usr|var|usr\/(bin|sbin|lib\w*|local|share)|var\/lib|System|Library|Applications|Users|(home|Users)\/[^/]+)$/;
const FORMATS = /^(mkfs(\..+)?|mke2fs|mkdosfs|mkntfs|newfs(_.+)?)$/;
const OVERWRITES_OPERANDS = ["tee", "shred", "wipefs", "blkdiscard", "mkswap", "truncate"];
const POLICY_COMMAND =
  /^(permissions (allow|ask|deny|remove|mode|self)|remote (enable|disable)|approvals (allow|deny|reply|accept|dismiss)|sessions set|connect password|service (un)?install|uninstall|installer|trust|login|logout|up|hub|acp)( |$)/;

/** What no command may do. Against an unconfined command this prevents accidents, not attacks. */
export function commandFloor(facts: CommandFacts, situation: Situation, policy: Policy): Verdict | undefined {
  if (facts.forkBomb) return floorDenial(policy, "run a fork bomb");
  const locate = (text: string, places: readonly string[], kind: PathAccess["kind"] = "write") =>
    everyPlace(withVariables(text, policy), places).map((path) => facts.locate(kind, path));
  const firstClosed = (accesses: PathAccess[]) =>
    accesses
      .map((access) => (isUnder(access.path, situation.ownFiles) ? undefined : pathFloor(access, policy)))
      .find(Boolean);

  for (const step of facts.steps) {
    // A read-only command's files are known, and are judged as reads.
    if (step.reading) continue;
    const [program = "", ...args] = step.words.map(({ text }) => text);
    const name = lastSegment(program);
    if (FORMATS.test(name)) return floorDenial(policy, "make a file system");
    if (changesPolicy(step))
      return floorDenial(policy, "change Farhand's own policy", "An agent's commands can't. That is closed");

    const doomed = treesRemoved(name, step).flatMap((text) => locate(text, step.places));
    const vital = doomed.find((access) => isVital(access, policy));
    if (vital) return floorDenial(policy, `remove ${vital.named} and all that is in it`);

    const written = filesOverwritten(name, args).flatMap((text) => locate(text, step.places));
    const mentioned = args.flatMap((arg) => locate(arg.replace(/^[\w-]+=/, ""), step.places, "read"));
    const closed = firstClosed([...written, ...mentioned]);
    if (closed) return closed;
  }
  return firstClosed(facts.openTargets.flatMap((text) => locate(text, [situation.directory])));
}

/** Whether a command changes Farhand's own policy, also when run through node or npx. */
function changesPolicy({ words }: Step): boolean {
  const texts = words.map(({ text }) => text);
  const launcher = /^(node|npx|farhand)/.test(lastSegment(texts[0] ?? ""));
  const at = texts.findIndex((text) => /^farhand(\.js|@.*)?$/.test(lastSegment(text)));
  const args = texts.slice(at + 1).filter((text) => text !== "--");
  return launcher && at !== -1 && POLICY_COMMAND.test(args.join(" "));
}

function treesRemoved(name: string, { words, written }: Step): string[] {
  const args = words.slice(1).map(({ text }) => text);
  const operands = args.filter((arg) => !arg.startsWith("-"));
  if (name === "mv") return operands.slice(0, -1);
  if (name === "find") {
    const filtered = args.some((arg) =>
      /^-(i?name|i?path|i?regex|[acm](time|min)|newer|size|empty|user|xtype)/.test(arg),
    );
    const removes = args.includes("-delete") || args.some((arg) => lastSegment(arg) === "rm");
    const named = args.filter((arg) => !/^-[HLP]$/.test(arg));
    const firstTest = named.findIndex((arg) => arg.startsWith("-"));
    const starts = named.slice(0, firstTest);
    return removes && !filtered ? (starts.length > 0 ? starts : ["."]) : [];
  }
  if (name !== "rm" || !args.some((arg) => /^-([a-zA-Z]*[rR]|-r)/.test(arg))) return [];
  // Removing everything in a directory counts as removing the directory.
  const emptied = written.flatMap(({ text }) => (/(^|\/)\*$/.test(text) ? `${text.slice(0, -1)}.` : []));
  return [...operands, ...emptied].flatMap(withBraces);
}

function withBraces(text: string): string[] {
  const [, before, choices, after] = /^([^{]*)\{([^{}]*)\}([^{]*)$/.exec(text) ?? [];
  return choices?.includes(",")
    ? choices.split(",", 64).map((choice) => `${before}${choice}${after}`)
    : [text];
}

function isVital(access: PathAccess, policy: Policy): boolean {
  const holds = (path: string) => [policy.home, ...policy.closedFolders].some((kept) => isUnder(kept, path));
  return (
    isClosed(access, policy) ||
    [access.path, access.named].some((path) => SYSTEM_DIRECTORY.test(path) || holds(path))
  );
}

function filesOverwritten(name: string, args: string[]): string[] {
  if (name === "dd") return args.flatMap((arg) => (arg.startsWith("of=") ? arg.slice(3) : []));
  if (name === "cp" || name === "mv") return args.slice(-1);
  return OVERWRITES_OPERANDS.includes(name) ? args : [];
}

function withVariables(text: string, { home, variables }: Policy): string {
  const known = (name: string) =>
    name === "HOME" ? home : Object.hasOwn(variables, name) ? variables[name] : undefined;
  return expandHome(text, home)
    .replace(/^~root\b/, "/root")
    .replace(/^~(?=\w)/, "/home/")
    .replace(
      /^\$(?:(\w+)|\{(\w+)(?::?[-?][^}]*)?\})/,
      (whole, bare, braced) => known(bare ?? braced) ?? whole,
    );
}
