import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { FarhandError } from "../../base/errors.ts";
import type { Connection } from "../../client/connection.ts";
import { farhandPaths } from "../../config/paths.ts";
import { startRun } from "../../fleet/attend.ts";
import { readJson } from "../../platform/files.ts";
import { sha256 } from "../../platform/hashes.ts";
import { type Attempt, FleetResult } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Mode } from "../../protocol/policy.ts";

/** A fan-out as release 0.1.0 stored it, on the computer that drove it. */
const StoredRun = z.object({
  id: z.string(),
  started: z.number(),
  errand: z.union([z.object({ prompt: z.string() }), z.object({ command: z.string() })]),
  mode: Mode.optional(),
  timeout: z.number(),
  parallel: z.number(),
  canary: z.number().optional(),
  batch: z.number().optional(),
  check: z.string().optional(),
  /** Each machine's result, without its output. */
  machines: z.array(FleetResult.extend({ session: z.string() })),
});
type StoredRun = z.infer<typeof StoredRun>;

/** The stored run with this id or, with none, the latest. */
export function findStoredRun(id: string | undefined): StoredRun | undefined {
  const { runs } = farhandPaths();
  const ids = (existsSync(runs) ? readdirSync(runs) : []).flatMap(
    (name) => /^(\w+)\.json$/.exec(name)?.[1] ?? [],
  );
  const found = ids.sort().findLast((known) => id === undefined || known === id);
  return found ? readJson(join(runs, `${found}.json`), StoredRun) : undefined;
}

/** The id that a stored run has once it is on the hub. */
export function importedId({ id, started }: StoredRun): string {
  return sha256(`${id} ${started}`).slice(0, 16);
}

/** Hands a stored run to the hub, which keeps it from then on, and gives its id there. Machines that have gone are left out. */
export async function importRun(
  hub: Connection,
  stored: StoredRun,
  present: ReadonlySet<string>,
): Promise<string> {
  const { id, started, errand: task, machines: all, ...plan } = stored;
  if (Date.now() - started > LIMITS.commandMemoryMs) {
    const why = "The machines no longer know whether they did it, so a retry could do it twice.";
    throw new FarhandError("conflict", `Run ${id} is over seven days old. ${why}`);
  }
  const machines = all.filter((machine) => present.has(machine.id));
  if (machines.length === 0)
    throw new FarhandError("not_found", `None of the machines of run ${id} is in this workspace.`);
  const earlier = machines.map((machine) => ({ session: machine.session, outcome: outcomeOf(machine) }));
  return startRun(hub, { ...plan, task }, machines, { run: importedId(stored), earlier });
}

/** Undefined: it was not sent, as far as the file says. It is then sent under the same session, which can't run it twice. */
function outcomeOf({ status, exit_code, refused }: FleetResult): Attempt | undefined {
  if (refused) return { status, effect: "none" };
  // The exit code 0 with a failure is that of a command whose check failed.
  if (status === "ok" || exit_code === 0) return { status: "ok", effect: "done", exit_code, excerpt: true };
  if (exit_code) return { status, effect: "done", exit_code, excerpt: true };
  return ["skipped", "offline", "denied"].includes(status)
    ? undefined
    : { status: "unknown", effect: "maybe" };
}
