import { setMaxListeners } from "node:events";
import { mkdirSync, readdirSync, rmdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { inParallel } from "../../base/async.ts";
import { FarhandError, toFailure } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import { Partials, removeAbandoned } from "../../client/node/copy/partials.ts";
import { failureAt, requireNoLink, type Side } from "../../client/node/copy/side.ts";
import { Target } from "../../client/node/copy/target.ts";
import { nameOfSource, pull, push, type Transfer } from "../../client/node/copy/transfer.ts";
import { withUnlock } from "../../client/passwords.ts";
import { farhandPaths } from "../../config/paths.ts";
import { failed } from "../../fleet/run-on-machine.ts";
import { findMachines, namesSeveral, offlineError } from "../../fleet/targets.ts";
import { realPath } from "../../platform/files.ts";
import { FileName } from "../../protocol/files.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { Machine } from "../../protocol/records.ts";
import { type ClientOptions, withHub } from "../connections/hub.ts";
import { interruption, outputClosed } from "../process/lifetime.ts";
import { remark } from "../process/output.ts";
import { CardPrompter } from "../turns/card-prompter.ts";
import { CopyReport } from "./report.ts";

/** What all the machines of a copy may have on its way together, and the least that one gets. */
const WINDOWS = { total: 4 * LIMITS.streamWindowBytes, least: 64 * 1024 };
const INTERRUPTED_CODE = 130;

export interface Copy {
  direction: "to" | "from";
  machines: string;
  sources: string[];
  target: string;
}

export interface CopyOptions extends ClientOptions {
  recursive?: boolean;
  mode?: Mode;
  maxParallel?: number;
}

/** This computer, where only the account's own permissions apply. */
export const HERE: Side = {
  resolve: (given) => resolve(given),
  admit: (_action, path) => realPath(path),
  mayLook: () => true,
  label: (path) => path,
};

export function runCopy(copy: Copy, options: CopyOptions): Promise<void> {
  const { recursive, mode, maxParallel: parallel = LIMITS.parallelMachines, json } = options;
  return withHub(options, async (hub) => {
    const machines = await findMachines(hub, copy.machines, remark);
    const prompts = new CardPrompter({ hub: async () => hub });
    const report = new CopyReport(copy.sources, machines, prompts, json);
    const interrupted = interruption();
    const signal = AbortSignal.any([interrupted, outputClosed()]);
    setMaxListeners(0, signal);
    const share = Math.floor(WINDOWS.total / Math.min(parallel, machines.length));
    const window = Math.min(LIMITS.streamWindowBytes, Math.max(WINDOWS.least, share));
    if (copy.direction === "from") removeAbandoned(farhandPaths().partials);

    async function run(machine: Machine): Promise<FleetResult> {
      const { id, hostname } = machine;
      const transfer = {
        machine: id,
        sources: copy.sources,
        recursive,
        mode,
        signal,
        window,
        ...report.listenTo(machine),
      };
      const folder = namesSeveral(copy.machines) ? folderOf(machine, machines) : undefined;
      try {
        if (!machine.online) throw offlineError(machine);
        await withUnlock(machine, prompts, () =>
          copy.direction === "to"
            ? push(hub, transfer, HERE, copy.target)
            : fetchInto(hub, transfer, copy.target, folder),
        );
        return { id, hostname, status: report.statusOf(machine) };
      } catch (error) {
        return signal.aborted ? { id, hostname, status: "failed" } : failed(machine, toFailure(error));
      }
    }

    signal.addEventListener("abort", () => prompts.close());
    const results = machines.map(
      ({ id, hostname, name }): FleetResult => ({ id, hostname, ...(name && { name }), status: "skipped" }),
    );
    await inParallel([...machines.entries()], parallel, async ([position, machine]) => {
      if (signal.aborted) return;
      const result = { ...results[position], ...(await run(machine)) };
      results[position] = result;
      report.add(result);
    });
    prompts.close();
    report.end(results);
    if (interrupted.aborted) remark("The copy was stopped. No file was left half written.", "yellow");
    if (results.some(({ status }) => status !== "ok"))
      process.exitCode ??= interrupted.aborted ? INTERRUPTED_CODE : 1;
  });
}

/** Copies from one machine to `target` or, for one of several, into its `folder` there. */
async function fetchInto(
  hub: Connection,
  transfer: Transfer,
  target: string,
  folder?: string,
): Promise<void> {
  const own = folder && makeFolder(target, folder);
  const wanted = { target: own ?? target, names: transfer.sources.map(nameOfSource) };
  try {
    await pull(hub, transfer, new Target(HERE, wanted, new Partials(farhandPaths().partials, randomId())));
  } finally {
    if (own && readdirSync(own).length === 0) rmdirSync(own);
  }
}

function makeFolder(target: string, name: string): string {
  const folder = join(realPath(resolve(target)), name);
  try {
    requireNoLink(folder);
    mkdirSync(folder, { recursive: true });
    return folder;
  } catch (error) {
    throw FarhandError.from(failureAt(HERE, "write", folder, error));
  }
}

/** A machine chooses its own hostname, so its id is used if that is no plain name, or is another's too. */
function folderOf({ id, hostname }: Machine, all: readonly Machine[]): string {
  const isShared = all.some(
    (other) => other.id !== id && [other.id, other.hostname.toLowerCase()].includes(hostname.toLowerCase()),
  );
  return isShared || hostname.startsWith(".") || !FileName.safeParse(hostname).success ? id : hostname;
}
