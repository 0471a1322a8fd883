import type { Mode } from "../../protocol/modes.ts";
import type { PathAccess } from "../paths.ts";
import { isUnder } from "../paths.ts";
import type { Sensitivity } from "../sensitive-paths.ts";
import type { Verdict } from "../types.ts";

type Column =
  "read" | "readSecret" | "writeInside" | "writeSensitive" | "writeElsewhere" | "command" | "web" | "mcp";

// biome-ignore format: it reads as a table
const TABLE: Record<Mode, Record<Column, Verdict["decision"]>> = {
  plan:   { read: "allow", readSecret: "ask",   writeInside: "deny",  writeSensitive: "deny",  writeElsewhere: "deny",  command: "deny",  web: "deny",  mcp: "deny" },
  manual: { read: "allow", readSecret: "ask",   writeInside: "ask",   writeSensitive: "ask",   writeElsewhere: "ask",   command: "ask",   web: "ask",   mcp: "ask" },
  edit:   { read: "allow", readSecret: "ask",   writeInside: "allow", writeSensitive: "ask",   writeElsewhere: "ask",   command: "ask",   web: "ask",   mcp: "ask" },
  auto:   { read: "allow", readSecret: "allow", writeInside: "allow", writeSensitive: "allow", writeElsewhere: "allow", command: "allow", web: "allow", mcp: "allow" },
};

const ACTIONS: Record<Column, string> = {
  read: "reading",
  readSecret: "reading a file that may hold secrets",
  writeInside: "changing a file",
  writeSensitive: "changing a file that holds secrets, or that later runs or instructs by itself,",
  writeElsewhere: "changing a file outside the session's directory",
  command: "a command that may change things",
  web: "using the web",
  mcp: "a tool of an MCP server",
};

export function byMode(column: Column, mode: Mode): Verdict {
  const decision = TABLE[mode][column];
  const endings = {
    allow: "is allowed.",
    ask: "needs approval.",
    deny: "is not allowed. Switch to another mode to do it.",
  };
  return { decision, source: "mode", reason: `In ${mode} mode, ${ACTIONS[column]} ${endings[decision]}` };
}

export function pathColumn(
  access: PathAccess,
  sensitive: Sensitivity | undefined,
  directory: string,
): Column {
  if (access.kind === "read") return sensitive ? "readSecret" : "read";
  if (sensitive) return "writeSensitive";
  return isUnder(access.path, directory) ? "writeInside" : "writeElsewhere";
}
