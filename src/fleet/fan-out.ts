import type { FleetResult, Target } from "../protocol/fleet.ts";
import type { Named } from "../protocol/records.ts";

interface FanOutPlan<T extends Target & Named> {
  /** How many machines work at once. */
  parallel: number;
  /** Absent: one batch. The first batch has `canary` machines, and each later one `batch`. */
  stages?: { canary?: number; batch?: number };
  /** Machines that have not started by the time that this aborts are skipped. */
  signal?: AbortSignal;
  run(machine: T): Promise<FleetResult>;
  onResult?(result: FleetResult): void;
}

/** Gives a result for each machine, in the order asked. With stages, it stops at the first batch that is not all ok. */
export async function fanOut<T extends Target & Named>(
  machines: readonly T[],
  plan: FanOutPlan<T>,
): Promise<FleetResult[]> {
  const results = new Map<string, FleetResult>();
  for (const batch of batchesOf(machines, plan.stages)) {
    const waiting = [...batch];
    const worker = async () => {
      for (let next = waiting.shift(); next && !plan.signal?.aborted; next = waiting.shift()) {
        const result = { ...namesOf(next), ...(await plan.run(next)) };
        results.set(next.id, result);
        plan.onResult?.(result);
      }
    };
    await Promise.all(batch.slice(0, plan.parallel).map(worker));
    if (batch.some(({ id }) => results.get(id)?.status !== "ok")) break;
  }
  return machines.map((machine) => results.get(machine.id) ?? { ...namesOf(machine), status: "skipped" });
}

export function namesOf({ id, hostname, name }: Target & Named) {
  return { id, hostname, ...(name && { name }) };
}

function batchesOf<T>(
  machines: readonly T[],
  { canary = 0, batch = machines.length }: FanOutPlan<Target>["stages"] = {},
): T[][] {
  const batches = [machines.slice(0, canary)];
  for (let start = canary; start < machines.length; start += batch)
    batches.push(machines.slice(start, start + batch));
  return batches;
}
