import { spawnSync } from "node:child_process";
import { FarhandError } from "../../base/errors.ts";
import { errorCode } from "../../platform/files.ts";

export type Outcome = { output: string } | { problem: string; missing: boolean };

export function attempt(program: string, ...args: string[]): Outcome {
  const { status, stdout, stderr, error } = spawnSync(program, args, { encoding: "utf8" });
  if (status === 0) return { output: stdout };
  const problem = error?.message ?? (stderr.trim() || `it exited with ${status}`);
  return { problem, missing: errorCode(error) === "ENOENT" };
}

export function run(program: string, ...args: string[]): string {
  const outcome = attempt(program, ...args);
  if ("output" in outcome) return outcome.output;
  throw new FarhandError("config", `"${[program, ...args].join(" ")}" failed: ${outcome.problem}`);
}
