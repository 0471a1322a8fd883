import type { Mode } from "../protocol/modes.ts";
import { isUnder } from "./paths.ts";
import type { Access, Decision, PathAccess } from "./types.ts";

type Column = "read" | "readSecret" | "writeInside" | "writeSensitive" | "writeElsewhere" | "command";
type Verdict = Decision["decision"];

// biome-ignore format: it reads as a table
const TABLE: Record<Mode, Record<Column, Verdict>> = {
  plan:   { read: "allow", readSecret: "ask",   writeInside: "deny",  writeSensitive: "deny",  writeElsewhere: "deny",  command: "deny" },
  manual: { read: "allow", readSecret: "ask",   writeInside: "ask",   writeSensitive: "ask",   writeElsewhere: "ask",   command: "ask" },
  edit:   { read: "allow", readSecret: "ask",   writeInside: "allow", writeSensitive: "ask",   writeElsewhere: "ask",   command: "ask" },
  auto:   { read: "allow", readSecret: "allow", writeInside: "allow", writeSensitive: "allow", writeElsewhere: "allow", command: "allow" },
};

const ACTIONS: Record<Column, string> = {
  read: "reading",
  readSecret: "reading a file that may hold secrets",
  writeInside: "changing a file",
  writeSensitive: "changing .env, .git or .farhand",
  writeElsewhere: "changing a file outside the session's directory",
  command: "running a command",
};

const ENV_FILE = /\/\.env(?!\.example$)[^/]*$/i;
/** What is written here can run later, as a hook or a command. */
const CONTROL_FOLDER = /\/\.(git|farhand)(\/|$)/i;

export function decideByMode(access: Access, mode: Mode, directory: string): Decision {
  const column = access.kind === "command" ? "command" : pathColumn(access, directory);
  const decision = TABLE[mode][column];
  const action = ACTIONS[column];
  const reasons = {
    allow: `In ${mode} mode, ${action} is allowed.`,
    ask: `In ${mode} mode, ${action} needs approval.`,
    deny: `In ${mode} mode, ${action} is not allowed. Switch to another mode to do it.`,
  };
  return { decision, source: "mode", reason: reasons[decision] };
}

function pathColumn({ kind, path, named }: PathAccess, directory: string): Column {
  const matches = (pattern: RegExp) => pattern.test(path) || pattern.test(named);
  if (kind === "read") return matches(ENV_FILE) ? "readSecret" : "read";
  if (matches(ENV_FILE) || matches(CONTROL_FOLDER)) return "writeSensitive";
  return isUnder(path, directory) ? "writeInside" : "writeElsewhere";
}
