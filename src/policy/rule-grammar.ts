import { FarhandError } from "../base/errors.ts";
import { nearestWord } from "../base/spelling.ts";

export const GATE_MODES = ["default", "strict", "bypass"] as const;
export type GateMode = (typeof GATE_MODES)[number];

/** What binds the machine's own people: the deny and ask rules, nothing, or the gate too. */
export const SELF_MODES = ["rules", "bypass", "enforce"] as const;

export const RULE_LISTS = ["allow", "ask", "deny"] as const;
export type RuleList = (typeof RULE_LISTS)[number];
/** The file has one more: the allow rules of schedules and triggers. */
export const FILE_LISTS = ["unattended", ...RULE_LISTS] as const;
export type FileList = (typeof FILE_LISTS)[number];

/** What each tool's pattern is matched against. */
const SUBJECTS = {
  read_file: "read",
  list_dir: "read",
  glob: "read",
  grep: "read",
  file_write: "write",
  file_edit: "write",
  execute_command: "command",
  ask_agent: "host",
  ask_agent_stream: "host",
  ask_agents: "host",
  connect: "operation",
  ssh_session: "operation",
  web_fetch: "web",
  web_search: "web",
  mcp: "mcp",
  reads: "nothing",
  time: "free",
  jobs: "free",
  skill: "free",
  ask_user: "free",
  propose_plan: "free",
  submit_answer: "free",
} as const;

export type Subject = (typeof SUBJECTS)[keyof typeof SUBJECTS];

/** A rule on one of these covers every tool with the same subject. */
const FAMILY_RULES = ["read_file", "file_write", "ask_agent", "mcp"];

export interface Rule {
  /** As it is written in the file. */
  text: string;
  subject: Subject;
  /** Absent: every tool with that subject. */
  tool?: string;
  /** Absent: every call. */
  pattern?: string;
}

export interface Permissions extends Record<FileList, readonly Rule[]> {
  mode: GateMode;
  self: (typeof SELF_MODES)[number];
}

export function subjectOfTool(tool: string): Subject {
  if (Object.hasOwn(SUBJECTS, tool)) return SUBJECTS[tool as keyof typeof SUBJECTS];
  const names = Object.keys(SUBJECTS);
  const nearest = names.find((name) => name.startsWith(tool)) ?? nearestWord(tool, names, 3);
  const advice = nearest ? `Did you mean "${nearest}"?` : `The tools are ${names.join(", ")}.`;
  throw invalidRule(`there is no tool "${tool}". ${advice}`);
}

/** Parses one rule. It refuses one that could never match, since a deny that does nothing is worse than an error. */
export function parseRule(written: string, list: RuleList): Rule {
  const text = written.trim();
  const [, name, given] = /^(\w+)\s*(?:\((.*)\))?$/s.exec(text) ?? [];
  if (name === undefined) {
    throw invalidRule(
      `expected tool or tool(pattern), not "${text}". Quote a rule that holds ": ", " #" or a comma.`,
    );
  }
  const tool = name.toLowerCase();
  const subject = subjectOfTool(tool);
  const pattern = given?.trim();
  if (pattern === "")
    throw invalidRule(`${text} has an empty pattern. Write ${tool} alone to match every call.`);
  if (subject === "free" && list !== "allow")
    throw invalidRule(`${tool} needs no permission, so no rule binds it.`);
  if (subject === "nothing" && pattern) throw invalidRule("reads takes no pattern. Use read_file(PATH).");
  if (subject === "operation" && pattern && !/^(\w+|\*):./.test(pattern)) {
    throw invalidRule(`expected ${tool}(operation:host-pattern), such as ${tool}(*:prod-*).`);
  }
  if (subject === "mcp" && pattern && !/.:.|\*/.test(pattern))
    throw invalidRule(`expected mcp(server:tool), such as mcp(${pattern.replace(":", "")}:*).`);
  return {
    text,
    subject,
    tool: FAMILY_RULES.includes(tool) ? undefined : tool,
    pattern: subject === "command" && pattern ? commandPattern(pattern) : pattern,
  };
}

/** Commands are matched by their unquoted words, so a pattern's quotes go too. */
function commandPattern(pattern: string): string {
  const quoted = /"([^"]*)"|'([^']*)'/g;
  if (/\s(\|\|?|&&|>>?)\s|[^\\];\s/.test(pattern.replace(quoted, "_"))) {
    throw invalidRule(`"${pattern}" is more than one simple command. Write a rule for each command in it.`);
  }
  return pattern.replace(/\s+/g, " ").replace(quoted, "$1$2");
}

function invalidRule(message: string): FarhandError {
  return new FarhandError("invalid", message);
}
