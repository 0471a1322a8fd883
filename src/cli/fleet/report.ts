import { formGroups, groupResults, outcomeOf, wordsOf } from "../../fleet/grouping.ts";
import { accountOf, isRollout } from "../../fleet/run.ts";
import { isRunning, type RunView } from "../../fleet/watch.ts";
import { formatEach, formatGroups } from "../../present/node/groups.ts";
import { paint } from "../../present/node/paint.ts";
import { ACCOUNT } from "../../present/runs.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import type { RunSummary } from "../../protocol/runs.ts";
import { oneLine, print, printJson, remark } from "../process/output.ts";
import type { CardPrompter } from "../turns/card-prompter.ts";

const CLEAR_LINE = "\r\x1b[K";

/** A line on stderr for each result as it arrives and, on a terminal, a count that keeps up. */
export class Progress {
  private count = "";
  private readonly held: string[] = [];

  constructor(private readonly prompter: CardPrompter) {}

  update({ id, summary: { counts, machines }, rollingBack }: RunView): void {
    const left = (counts.pending ?? 0) + (counts.running ?? 0);
    this.count = `${rollingBack ? "Rolling back" : `${machines - left} of ${machines} done`} in run ${id}`;
    if (!this.prompter.isPrompting) this.flush();
  }

  add(result: FleetResult): void {
    const ok = result.status === "ok";
    const line = oneLine(
      `${nameOf(result)}  ${outcomeOf(result)}  ${wordsOf(result).slice(0, 300)}`,
      (process.stderr.columns || 120) - 3,
    );
    this.held.push(
      `${paint(ok ? "green" : "red", ok ? "✓" : "✗", process.stderr)} ${paint("dim", line, process.stderr)}\n`,
    );
    if (!this.prompter.isPrompting) this.flush();
  }

  end(): void {
    process.stderr.write(process.stderr.isTTY ? `${CLEAR_LINE}${this.held.join("")}\n` : this.held.join(""));
  }

  private flush(): void {
    const lines = this.held.splice(0).join("");
    process.stderr.write(process.stderr.isTTY ? `${CLEAR_LINE}${lines}${this.count}` : lines);
  }
}

/** The object of `--json`, for one machine as for many. */
export function printResults(results: FleetResult[], more?: object): void {
  printJson({ results, groups: groupResults(results), ...more });
}

export function printRun(
  { id, plan, summary }: RunView,
  results: FleetResult[],
  { json, each }: { json?: boolean; each?: boolean },
): void {
  const account = isRollout(plan) ? accountOf(results) : undefined;
  if (json) {
    printResults(results, { run: id, status: summary.status, ...account });
    return;
  }
  const whereReplies = `"farhand runs show ${id} --each" gives each machine's own words.`;
  print(
    each
      ? formatEach(results, process.stdout)
      : formatGroups(formGroups(results), process.stdout, whereReplies),
  );
  const isShown = {
    uncertain: false,
    checked: plan.check !== undefined,
    rolled_back: plan.rollback !== undefined,
  };
  if (account) print();
  for (const [name, hostnames] of Object.entries(account ?? {}) as [keyof typeof ACCOUNT, string[]][])
    if (hostnames.length > 0 || Object(isShown)[name] !== false)
      print(`${ACCOUNT[name]}: ${hostnames.join(", ") || "none"}`);
  const advice = adviceFor(summary, results);
  if (advice.length > 0) remark(`\n${advice.join("\n")}`);
}

function adviceFor({ id, status }: RunSummary, results: FleetResult[]): string[] {
  if (status === "ok") return [];
  if (isRunning({ status })) return [`It is still going. "farhand runs show ${id} --follow" follows it.`];
  if (status === "rolled_back") return ["A stage failed, and every change was rolled back."];
  const hasFailure = results.some(
    ({ effect, exit_code, rollback }) => (effect === "done" && exit_code) || rollback?.exit_code,
  );
  const [doubtful] = results.filter(
    ({ effect, status }) => effect !== "none" && ["unknown", "timeout", "stopped"].includes(status),
  );
  return [
    `"farhand connect retry ${id}" takes up the rest, and runs nothing twice.${hasFailure ? " Add --again to repeat it where it failed." : ""}`,
    doubtful
      ? `Where it may have run, look first. Then add --rerun ${doubtful.hostname} to run it again, or --skip ${doubtful.hostname} to go on without.`
      : [],
  ].flat();
}
