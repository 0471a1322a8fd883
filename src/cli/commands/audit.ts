import { once } from "node:events";
import { type Command, Option } from "commander";
import { hubAccess, requireAccess } from "../../client/node/hub-access.ts";
import { timelinePages } from "../../client/timeline.ts";
import { revealText } from "../../present/text.ts";
import { describeDecision, describeEnd, explainDecision, hasFailed } from "../../present/timeline.ts";
import { nameOf } from "../../protocol/records.ts";
import { describeMissing, PAGE_ROWS, subjectOfCall, type TimelineRow } from "../../protocol/timeline.ts";
import { type ClientOptions, callHubWithKey } from "../connections/hub.ts";
import { examples } from "../parsing/lazy-command.ts";
import { machineList } from "../parsing/machine-list.ts";
import { withClientOptions } from "../parsing/options.ts";
import { moment } from "../parsing/values.ts";
import { type Cell, printJson, printTable, remark } from "../process/output.ts";

const PAGE_MS = 120_000;

interface Options extends ClientOptions {
  machine?: string;
  since?: Date;
  until?: Date;
  user?: string;
  tool?: string;
  csv?: boolean;
}

export function auditCommand(command: Command): void {
  withClientOptions(command)
    .description("Show who ran what on which machine, oldest first")
    .option("--machine <machines>", "names, globs or labels (default: all)", machineList)
    .option("--since <time>", "an age such as 2h, or a date", moment("00:00"))
    .option("--until <time>", "the same", moment("23:59:59.999"))
    .option("--user <name>", "only this person's calls")
    .option("--tool <name>", "only calls of this tool, such as execute_command")
    .addOption(new Option("--csv", "print CSV").conflicts("json"))
    .addHelpText(
      "after",
      examples(
        "audit --since 2h",
        "audit --machine env=prod --user sam --since 2026-03-01 --csv > march.csv",
      ),
    )
    .action(audit);
}

async function audit(options: Options): Promise<void> {
  if (options.csv) {
    const { timelineCsv } = await import("../../hub/timeline/csv.ts");
    for await (const text of timelineCsv(pagesFor(options)))
      process.stdout.write(process.stdout.isTTY ? revealText(text.replaceAll("\r\n", "\n")) : text);
    return;
  }
  for await (const { rows } of pagesFor(options)) {
    if (options.json) for (const row of rows) printJson(row);
    else if (rows.length === 0) remark("No call matches.");
    else printTable(["time", "machine", "user", "decision", "end", "call"], rows.map(cellsOf));
  }
}

/** The pages, at the pace of whoever reads the output. The missing machines are named last, where a person looks. */
async function* pagesFor({ key, machine: machines, since, until, user, tool }: Options) {
  const access = requireAccess(hubAccess({ key }));
  const query = { machines, since: since?.toISOString(), until: until?.toISOString(), user, tool };
  const read = (cursor?: string) =>
    callHubWithKey(
      access,
      "timeline.search",
      { ...query, cursor, limit: PAGE_ROWS },
      AbortSignal.timeout(PAGE_MS),
    );
  const missing = new Map<string, string>();
  for await (const page of timelinePages(read)) {
    for (const one of page.missing) missing.set(one.machine, describeMissing(one));
    yield page;
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
  for (const sentence of missing.values()) remark(sentence, "yellow");
}

function cellsOf(row: TimelineRow): Cell[] {
  const { time, from_copy, user, unattended, decision, tool } = row;
  const reason = explainDecision(row);
  const subject = revealText(subjectOfCall(row) + (reason && `  (${reason})`)).replaceAll("\n", "\\n");
  return [
    time.replace(/\.\d+Z$/, "Z"),
    from_copy ? `${nameOf(row)} (copy)` : nameOf(row),
    unattended ? `${user} (unattended)` : user,
    {
      text: describeDecision(row),
      style: decision === "allow" ? "green" : decision === "deny" ? "red" : "yellow",
    },
    { text: describeEnd(row) || "-", style: hasFailed(row) ? "red" : "dim" },
    tool === "execute_command" ? `$ ${subject}` : `${tool} ${subject}`,
  ];
}
