import type { Command } from "commander";
import { FarhandError } from "../../../base/errors.ts";
import { timeAgo } from "../../../base/time.ts";
import type { Connection } from "../../../client/connection.ts";
import { withUnlock } from "../../../client/passwords.ts";
import { findMachine, offlineError } from "../../../fleet/targets.ts";
import { describeProcess, PROCESS_KINDS } from "../../../present/processes.ts";
import type { Target } from "../../../protocol/fleet.ts";
import { BEYOND_REACH } from "../../../protocol/processes.ts";
import { type ClientOptions, withHub } from "../../connections/hub.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { withClientOptions } from "../../parsing/options.ts";
import { printJson, printOutcome, printTable, remark } from "../../process/output.ts";
import { CardPrompter } from "../../turns/card-prompter.ts";

export function jobsCommand(command: Command): void {
  withClientOptions(command)
    .description("List the commands, shells and forwards that run on a machine, or end one")
    .argument("<machine>")
    .option("--stop <id>", "end this one, with all that it started")
    .addHelpText("after", examples("connect jobs web-1", "connect jobs web-1 --stop 3f9a61c2"))
    .action(jobs);
}

function jobs(name: string, options: ClientOptions & { stop?: string }): Promise<void> {
  return withHub(options, async (hub) => {
    const machine = await findMachine(hub, name, remark);
    if (!machine.online) throw offlineError(machine);
    await withUnlock(machine, new CardPrompter({ hub: async () => hub }), () =>
      options.stop === undefined
        ? list(hub, machine, options)
        : stop(hub, machine, options.stop.trim(), options),
    );
  });
}

async function list(hub: Connection, { id, hostname }: Target, { json }: ClientOptions): Promise<void> {
  const running = await hub.call("jobs.list", { machine: id });
  if (json) return printJson(running);
  if (running.length === 0) return remark(`Nothing that you may see is running on ${hostname}.`);
  printTable(
    ["id", "kind", "person", "started", "pid", "command"],
    running.map((job) => {
      const started = new Date(job.started).toISOString();
      const since = process.stdout.isTTY ? timeAgo(started) : started;
      return [
        job.id,
        PROCESS_KINDS[job.kind],
        job.person.name,
        since,
        `${job.pid ?? "-"}`,
        describeProcess(job),
      ];
    }),
  );
}

async function stop(hub: Connection, machine: Target, id: string, options: ClientOptions): Promise<void> {
  const { stopped } = await hub.call("jobs.stop", { machine: machine.id, id });
  if (!stopped) throw new FarhandError("denied", BEYOND_REACH);
  printOutcome(options, { id, stopped }, `Stopped ${id} on ${machine.hostname}.`);
}
