import { groupResults, outcomeOf, wordsOf } from "../../fleet/grouping.ts";
import { formatGroups } from "../../present/node/groups.ts";
import { paint } from "../../present/node/paint.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { oneLine, print, printJson, remark } from "../process/output.ts";
import type { CardPrompter } from "../turns/card-prompter.ts";

const CLEAR_LINE = "\r\x1b[K";

/** A line on stderr for each result as it arrives and, on a terminal, a count that keeps up. */
export class Progress {
  private done = 0;
  private readonly held: string[] = [];

  constructor(
    private readonly total: number,
    private readonly prompter: CardPrompter,
  ) {
    this.flush();
  }

  add(result: FleetResult): void {
    const ok = result.status === "ok";
    const line = oneLine(
      `${nameOf(result)}  ${outcomeOf(result)}  ${wordsOf(result).slice(0, 300)}`,
      (process.stderr.columns || 120) - 3,
    );
    this.done++;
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
    process.stderr.write(
      process.stderr.isTTY ? `${CLEAR_LINE}${lines}${this.done} of ${this.total} done` : lines,
    );
  }
}

export function printResults(
  results: FleetResult[],
  { run, staged, json }: { run?: string; staged?: boolean; json?: boolean },
): void {
  const groups = groupResults(results);
  const stages = staged ? stagesOf(results) : undefined;
  if (json) {
    printJson({ results, groups, run, ...stages });
    return;
  }
  print(formatGroups(groups, process.stdout));
  for (const [word, hostnames] of Object.entries(stages ?? {}))
    print(`${word}: ${hostnames.join(", ") || "none"}`);
  if (!run || results.every(({ status }) => status === "ok")) return;
  const anyFailed = results.some(({ status }) => status === "failed" || status === "timeout");
  const again = anyFailed ? " Add --again to repeat it where it failed." : "";
  remark(`\n"farhand connect retry ${run}" takes up the rest, and runs nothing twice.${again}`);
}

/** A machine counts as untouched only if it is certain that the command never ran there. */
export function isUntouched(status: FleetResult["status"]): boolean {
  return ["skipped", "offline", "denied"].includes(status);
}

function stagesOf(results: FleetResult[]) {
  const stageOf = ({ status }: FleetResult) =>
    status === "ok" ? "changed" : isUntouched(status) ? "untouched" : "failed";
  const named = (stage: string) =>
    results.filter((result) => stageOf(result) === stage).map(({ hostname }) => hostname);
  return { changed: named("changed"), failed: named("failed"), untouched: named("untouched") };
}
