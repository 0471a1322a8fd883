import type { ToolItem } from "../protocol/transcript.ts";

// Words a tool call for people, such as "Ran df -h" or "Asking web-2", the same in every client.

const VERBS = {
  ask: ["Asking", "Asked"],
  call: ["Calling", "Called"],
  check: ["Checking", "Checked"],
  close: ["Closing", "Closed"],
  edit: ["Editing", "Edited"],
  end: ["Ending", "Ended"],
  fetch: ["Fetching", "Fetched"],
  give: ["Giving", "Gave"],
  list: ["Listing", "Listed"],
  load: ["Loading", "Loaded"],
  look: ["Looking", "Looked"],
  open: ["Opening", "Opened"],
  propose: ["Proposing", "Proposed"],
  read: ["Reading", "Read"],
  recall: ["Recalling", "Recalled"],
  run: ["Running", "Ran"],
  search: ["Searching", "Searched"],
  type: ["Typing", "Typed"],
  write: ["Writing", "Wrote"],
} as const;

/** What a call does, where `@` stands for its machines, and the argument that says most about it. */
type Wording = [verb: keyof typeof VERBS, rest: string, argument?: string];

/** By tool, or by tool and operation. */
const WORDINGS = new Map<string, Wording>([
  ["read_file", ["read", "", "path"]],
  ["file_write", ["write", "", "path"]],
  ["file_edit", ["edit", "", "path"]],
  ["list_dir", ["list", "the folder", "path"]],
  ["glob", ["look", "for files", "pattern"]],
  ["grep", ["search", "files for", "pattern"]],
  ["execute_command", ["run", "", "command"]],
  ["jobs", ["list", "the jobs"]],
  ["jobs read", ["read", "the output of job", "id"]],
  ["jobs end", ["end", "job", "id"]],
  ["time", ["check", "the time"]],
  ["skill", ["load", "the skill", "name"]],
  ["web_fetch", ["fetch", "", "url"]],
  ["web_search", ["search", "the web for", "query"]],
  ["ask_user", ["ask", "a question", "question"]],
  ["propose_plan", ["propose", "a plan"]],
  ["submit_answer", ["give", "the answer", "answer"]],
  ["ask_agent", ["ask", "@", "prompt"]],
  ["ask_agent_stream", ["ask", "@", "prompt"]],
  ["ask_agents", ["ask", "@", "prompt"]],
  ["connect", ["run", "on @", "command"]],
  ["connect list", ["list", "the machines"]],
  ["connect whoami", ["check", "whom it acts for"]],
  ["connect recall", ["recall", "the answers of @"]],
  ["ssh_session", ["open", "a shell on @", "command"]],
  ["ssh_session send", ["type", "on @", "input"]],
  ["ssh_session read", ["read", "a shell on @"]],
  ["ssh_session close", ["close", "a shell on @"]],
  ["ssh_session list", ["list", "the shells on @"]],
]);

/** `waiting`: a card holds it up. Absent `status`: it is shown beside the words, so they have no tense. */
type Call = Pick<ToolItem, "tool" | "input" | "confinement"> & { status?: ToolItem["status"] | "waiting" };

/** Both parts can hold a model's text, so they need `revealText` before they are shown. */
export function wordsFor(call: Call): { action: string; subject: string } {
  const given: Record<string, unknown> = Object(call.input);
  const [verb, rest = "", argument = ""] =
    WORDINGS.get(`${call.tool} ${textOf(given.operation)}`) ?? WORDINGS.get(call.tool) ?? [];
  if (verb === undefined) {
    const [, server, name] = /^mcp__(.+?)__(.+)/.exec(call.tool) ?? [];
    const subject = Object.values(given).find((value) => typeof value === "string");
    return {
      action: `${inTense("call", call, true)} ${name ? `${name} of ${server}` : call.tool}`,
      subject: typeof call.input === "string" ? "" : textOf(subject),
    };
  }
  const machines = textOf(given.hostname ?? given.hostnames) || "other machines";
  const action = `${inTense(verb, call, rest.includes("@"))} ${rest.replace("@", () => machines)}`;
  return { action: action.trimEnd(), subject: textOf(given[argument]) };
}

/** The words on one line, such as "Asked web-2: How full is the disk?". */
export function describeToolCall(call: Call): string {
  const { action, subject } = wordsFor(call);
  const { hostname, hostnames } = Object(call.input);
  return subject ? `${action}${hostname || hostnames ? ":" : ""} ${subject}` : action;
}

/** `elsewhere`: another machine or program carries it out, so a failure does not show that nothing happened. */
function inTense(verb: keyof typeof VERBS, { status, confinement }: Call, elsewhere: boolean): string {
  const [ongoing, past] = VERBS[verb];
  switch (status) {
    case undefined:
      return verb.charAt(0).toUpperCase() + verb.slice(1);
    case "waiting":
      // A question, a plan or another machine's card is a part of the call, and no wait for leave to make it.
      return verb === "ask" || verb === "propose" ? ongoing : `Wants to ${verb}`;
    case "running":
      return ongoing;
    case "ok":
      return past;
    case "error":
      // A command that exits with an error did run.
      if (confinement) return past;
      return elsewhere ? `Tried to ${verb}` : `Could not ${verb}`;
    case "denied":
      return confinement ? `Tried to ${verb}` : `Did not ${verb}`;
    case "cancelled":
    case "unknown":
      return `Tried to ${verb}`;
  }
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join(", ");
  return typeof value === "object" || value === undefined ? "" : String(value);
}
