import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { FarhandError } from "../../base/errors.ts";
import { farhandPaths } from "../../config/paths.ts";
import { readJson, writeJson } from "../../platform/files.ts";
import { FleetResult } from "../../protocol/fleet.ts";
import { Mode } from "../../protocol/policy.ts";

const KEPT_RUNS = 200;

/** A fan-out, saved before anything is sent, so that even after a crash a retry asks for the same sessions. */
const Run = z.object({
  id: z.string(),
  started: z.number(),
  /** The task. Saved runs have it under this name. */
  errand: z.union([
    z.object({ prompt: z.string() }),
    z.object({ command: z.string(), typed: z.boolean().optional() }),
  ]),
  /** The SHA-256 of a command's input. Null: it had input or attachments that no retry can give again. Absent: none. */
  input: z.string().nullish(),
  mode: Mode.optional(),
  timeout: z.number(),
  parallel: z.number(),
  canary: z.number().optional(),
  batch: z.number().optional(),
  check: z.string().optional(),
  /** Each machine's result, without its output. */
  machines: z.array(FleetResult.extend({ session: z.string() })),
});
export type Run = z.infer<typeof Run>;

/** Run ids sort by age. */
export function newRunId(): string {
  return Date.now().toString(36) + (process.pid % 36 ** 2).toString(36).padStart(2, "0");
}

export function saveRun(run: Run): void {
  const folder = farhandPaths().runs;
  writeJson(join(folder, `${run.id}.json`), run);
  for (const old of runIds().slice(0, -KEPT_RUNS)) rmSync(join(folder, `${old}.json`), { force: true });
}

/** Loads the run with this id or, with none, the latest. */
export function loadRun(id: string | undefined): Run {
  const found = runIds().findLast((known) => id === undefined || known === id);
  const run = found && readJson(join(farhandPaths().runs, `${found}.json`), Run);
  if (run) return run;
  throw new FarhandError(
    "not_found",
    id ? `There is no run ${id} on this computer.` : "No fan-out has been run from here.",
  );
}

function runIds(): string[] {
  const { runs } = farhandPaths();
  const names = existsSync(runs) ? readdirSync(runs) : [];
  return names.flatMap((name) => /^(\w+)\.json$/.exec(name)?.[1] ?? []).sort();
}
