import type { Command } from "commander";
import { timeAgo } from "../../base/time.ts";
import { WholeOutput } from "../../fleet/attend.ts";
import { readRun, watchRun } from "../../fleet/watch.ts";
import { describeCounts, RUN_STATUSES } from "../../present/runs.ts";
import type { RunSummary } from "../../protocol/runs.ts";
import { type ClientOptions, withHub } from "../connections/hub.ts";
import { printRun } from "../fleet/report.ts";
import { followRun, hubRunId } from "../fleet/run.ts";
import { examples } from "../parsing/lazy-command.ts";
import { withClientOptions } from "../parsing/options.ts";
import { count } from "../parsing/values.ts";
import { printJson, printOutcome, printTable, remark } from "../process/output.ts";

const PAGE_RUNS = 200;

export function runsCommand(runs: Command): void {
  runs
    .description("List, follow and stop your fan-outs and rollouts")
    .addHelpText("after", examples("runs list", "runs show 9c41e7a05b3d2f68 --follow"));
  withClientOptions(runs.command("list", { isDefault: true }))
    .description("List your runs, newest first")
    .option("--limit <n>", "how many", count, 50)
    .action(list);
  withClientOptions(runs.command("show <run>"))
    .description("Show a run's results so far")
    .option("-f, --follow", "wait for its end, and answer its cards; Ctrl-C leaves it going")
    .option("--each", "give each machine's own words, whole, in place of the groups")
    .action(show);
  withClientOptions(runs.command("stop <run>"))
    .description("Stop what a run is doing, and start nothing more")
    .action(stop);
}

function list(options: ClientOptions & { limit: number }): Promise<void> {
  return withHub(options, async (hub) => {
    const found: RunSummary[] = [];
    // One more than is wanted shows whether there are more.
    for (let isFull = true; isFull && found.length <= options.limit; ) {
      const limit = Math.min(PAGE_RUNS, options.limit + 1 - found.length);
      const page = await hub.call("runs.list", { before: found.at(-1)?.id, limit });
      found.push(...page);
      isFull = page.length === limit;
    }
    const runs = found.slice(0, options.limit);
    if (options.json) printJson(runs);
    else if (runs.length === 0) remark("No runs yet. \"farhand connect exec '*' -- uptime\" is one.");
    else {
      printTable(
        ["id", "status", "started", "machines", "task"],
        runs.map(({ id, status, started, counts, kind, title }) => [
          id,
          {
            text: RUN_STATUSES[status],
            style: status === "ok" ? "green" : status === "failed" ? "red" : "yellow",
          },
          process.stdout.isTTY ? timeAgo(started) : started,
          describeCounts(counts),
          kind === "exec" ? `$ ${title}` : title,
        ]),
      );
    }
    if (found.length > runs.length) remark(`These are the latest ${runs.length}. --limit gives more.`);
  });
}

function show(given: string, options: ClientOptions & { follow?: boolean; each?: boolean }): Promise<void> {
  return withHub(options, async (hub) => {
    const id = await hubRunId(hub, given);
    if (options.follow) return followRun(hub, id, { json: options.json, each: options.each });
    const view = await readRun(hub, id);
    printRun(view, await new WholeOutput(hub).resultsOf(view), options);
  });
}

function stop(given: string, options: ClientOptions): Promise<void> {
  return withHub(options, async (hub) => {
    const id = await hubRunId(hub, given);
    await hub.call("runs.stop", { run: id });
    const { summary } = await watchRun(hub, id);
    const how = summary.status === "stopped" ? "is stopped" : "had ended already";
    printOutcome(options, summary, `Run ${id} ${how}: ${describeCounts(summary.counts)}.`);
  });
}
