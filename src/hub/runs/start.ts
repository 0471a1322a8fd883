import { VERSION } from "../../base/version.ts";
import { newTarget } from "../../fleet/run.ts";
import type { Target } from "../../protocol/fleet.ts";
import { titleOf } from "../../protocol/messages.ts";
import type { Named } from "../../protocol/records.ts";
import type { RunPlan, RunTarget } from "../../protocol/runs.ts";
import { leaseOf } from "../auth/leases.ts";
import type { CallContext, Origin } from "../auth/principal.ts";
import type { HubContext } from "../context/context.ts";
import { type RunRow, saveTargets, Tally } from "./store.ts";

/** What it takes to act as the caller later on, when their request is long over. */
export async function accessOf({ db, actor }: CallContext): Promise<Pick<RunRow, "lease_id" | "origin">> {
  const { credential, address, path } = actor;
  const origin: Origin = { credential: { ...credential, hash: "" }, address, path };
  return { lease_id: (await leaseOf(db, credential)).id, origin: JSON.stringify(origin) };
}

/** Stores a run for this hub to drive. With `withPast`, it is one that was begun elsewhere, and is stored as ended. */
export async function insertRun(
  { db, vault, id: hub_id }: HubContext,
  run: Pick<RunRow, "id" | "workspace_id" | "user_id" | "lease_id" | "origin" | "routine_id">,
  plan: RunPlan,
  machines: readonly (Target & Named)[],
  withPast?: (target: RunTarget, position: number) => RunTarget,
): Promise<void> {
  const { task } = plan;
  const fresh = machines.map((machine) => newTarget(run.id, machine));
  const targets = withPast ? fresh.map(withPast) : fresh;
  const row: RunRow = {
    ...run,
    hub_id,
    plan: vault.seal(JSON.stringify(plan)),
    kind: "prompt" in task ? "ask" : "command" in task ? "exec" : "upgrade",
    title: vault.seal(
      titleOf("prompt" in task ? task.prompt : "command" in task ? task.command : `Upgrade to ${VERSION}`),
    ),
    input: plan.input === "given" ? "" : null,
    rolling_back: 0,
    restored: 0,
    round: 0,
    version: targets.length,
    started: Date.now(),
    status: withPast ? "failed" : "running",
    ended: withPast ? Date.now() : null,
    ...new Tally(plan, targets, !withPast).columns,
  };
  await db.insertInto("runs").values(row).execute();
  await saveTargets(db, run.id, 0, targets.entries());
}
