import type { Command } from "commander";
import { messageOf } from "../../../base/errors.ts";
import { readCredentials } from "../../../config/credentials.ts";
import { farhandPaths, type Paths } from "../../../config/paths.ts";
import { readLines, verifyAudit } from "../../../daemon/audit/entries.ts";
import { revealText } from "../../../present/text.ts";
import type { AuditEntry } from "../../../protocol/audit.ts";
import type { AuditHead } from "../../../protocol/records.ts";
import { subjectOfCall } from "../../../protocol/timeline.ts";
import { moment, oneOf } from "../../parsing/values.ts";
import { type Cell, print, printJson, printTable, remark } from "../../process/output.ts";

const PATIENCE_MS = 10_000;

interface Options {
  since?: Date;
  until?: Date;
  tool?: string;
  user?: string;
  decision?: string;
  verify?: boolean;
  json?: boolean;
}

export function auditCommand(command: Command): void {
  command
    .description("Show the machine's decisions, oldest first")
    .option("--since <time>", "an age such as 2h, or a date", moment("00:00"))
    .option("--until <time>", "the same", moment("23:59:59.999"))
    .option("--tool <name>", "only calls of this tool")
    .option("--user <name>", "only this person's calls")
    .option(
      "--decision <decision>",
      "allow, ask or deny; change, for the rules' own; end, for how commands ended",
      oneOf(["allow", "ask", "deny", "change", "end"]),
    )
    .option("--verify", "check that no line was altered or removed")
    .option("--json", "print the entries as they are stored, one a line")
    .action(audit);
}

async function audit(options: Options): Promise<void> {
  const paths = farhandPaths();
  if (options.verify) return verify(paths, options);
  const rows: Cell[][] = [];
  for (const { entry, text, place } of readLines(paths.audit)) {
    if (!entry) remark(`${place} is not an audit entry.`, "yellow");
    else if (!matches(entry, options)) continue;
    else if (options.json) print(text);
    else rows.push(rowFor(entry));
  }
  if (rows.length > 0)
    printTable(["time", "user", "decision", "source", "answer", "tool", "command or path"], rows);
  else if (!options.json) remark("No entry matches.");
}

function matches(entry: AuditEntry, { since, until, tool, user, decision }: Options): boolean {
  const time = new Date(entry.time);
  const same = (wanted: string | undefined, found: string) =>
    wanted === undefined || wanted.toLowerCase() === found.toLowerCase();
  return (
    (!since || time >= since) &&
    (!until || time <= until) &&
    same(tool, entry.tool) &&
    // A command's end is no decision, and a script that counts lines would count the command twice.
    (decision ? decision === entry.decision : entry.decision !== "end") &&
    (same(user, entry.user) || user === entry.user_id)
  );
}

function rowFor(entry: AuditEntry): Cell[] {
  const { time, user, decision, source, answer, answered_by, tool } = entry;
  return [
    time.replace(/\.\d+Z$/, "Z"),
    user,
    { text: decision, style: decision === "allow" ? "green" : decision === "ask" ? "yellow" : "red" },
    source,
    answered_by ? `${answer} by ${answered_by}` : (answer ?? "-"),
    tool,
    revealText(subjectOfCall(entry) || endOf(entry)).replaceAll("\n", "\\n"),
  ];
}

function endOf({ decision, call, outcome, exit_code }: AuditEntry): string {
  if (decision !== "end") return "";
  return `entry ${call}: ${outcome}${exit_code === undefined ? "" : `, exit code ${exit_code}`}`;
}

async function verify(paths: Paths, { json }: Options): Promise<void> {
  const hub = await headOnHub(paths);
  const { head, faults } = verifyAudit(paths.audit, hub);
  if (faults.length > 0) process.exitCode = 1;
  if (json) return printJson({ intact: faults.length === 0, ...head, hub: hub ?? null, faults });
  for (const fault of faults) print(fault);
  if (faults.length > 0) return;
  print(`The audit log is intact: ${head.entries} ${head.entries === 1 ? "entry" : "entries"}.`);
  if (hub?.entries) print(`The hub's record agrees, up to entry ${hub.entries}.`);
}

async function headOnHub(paths: Paths): Promise<AuditHead | undefined> {
  const credentials = readCredentials(paths);
  const unchecked = (why: string) => {
    remark(`${why} Without the hub's record, a rewrite of the whole log would not show.`, "yellow");
    return undefined;
  };
  if (!credentials?.machine) return unchecked("This machine is not enrolled.");
  const { callHubWithKey } = await import("../../connections/hub.ts");
  const access = { hub: credentials.hub, key: credentials.machine.credential };
  return callHubWithKey(access, "auditHead", {}, AbortSignal.timeout(PATIENCE_MS)).catch((error) =>
    unchecked(messageOf(error)),
  );
}
