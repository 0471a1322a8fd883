import { formGroups, groupResults, outcomeOf, wordsOf } from "../../fleet/grouping.ts";
import { accountOf, isRollout } from "../../fleet/run.ts";
import { isRunning, type RunView } from "../../fleet/watch.ts";
import { formatEach, formatGroups } from "../../present/node/groups.ts";
import { paint } from "../../present/node/paint.ts";
import { ACCOUNT } from "../../present/runs.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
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

  /** Takes the count off its line, for something else to be written there. */
  clear(): void {
    if (process.stderr.isTTY) process.stderr.write(CLEAR_LINE);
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
  view: RunView,
  results: FleetResult[],
  { json, each }: { json?: boolean; each?: boolean },
): void {
  const { id, plan, summary } = view;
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
  const advice = adviceFor(view, results);
  if (advice.length > 0) remark(`\n${advice.join("\n")}`);
}

function adviceFor(
  { summary: { id, status }, plan, rollingBack }: RunView,
  results: FleetResult[],
): string[] {
  if (isRunning({ status })) return [`It is still going. "farhand runs show ${id} --follow" follows it.`];
  if (status === "ok" || plan.unattended) return [];
  if (status === "rolled_back") return ["A stage failed, and every change was rolled back."];
  // Once a stage has failed, a retry only goes on with the rollback.
  const steps = results.flatMap((result) => {
    const step = rollingBack && result.rollback ? result.rollback : result;
    return result.effect === "none"
      ? []
      : { ...step, hostname: result.hostname, isCurrent: !rollingBack || !!result.rollback };
  });
  const again = steps.some(({ exit_code, isCurrent }) => exit_code && isCurrent)
    ? " Add --again to repeat it where it failed."
    : "";
  const doubtful = steps.find(
    ({ status, exit_code }) => exit_code !== 0 && ["unknown", "timeout", "stopped"].includes(status),
  )?.hostname;
  const [retry, choice] = rollingBack
    ? ["goes on with the rollback", `--rerun ${doubtful} to run the rollback there`]
    : ["takes up the rest", `--rerun ${doubtful} to run it again, or --skip ${doubtful} to go on without`];
  return [
    `"farhand connect retry ${id}" ${retry}, and runs nothing twice.${again}`,
    ...(doubtful ? [`Where it may have run, look first. Then add ${choice}.`] : []),
  ];
}
