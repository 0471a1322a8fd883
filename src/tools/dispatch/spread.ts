import { setMaxListeners } from "node:events";
import type { ToolResult } from "../../agent/tool.ts";
import { fanOut } from "../../client/fan-out.ts";
import type { Attendant, Errand } from "../../client/funnel.ts";
import { outcomeOf } from "../../client/grouping.ts";
import { Deadlines } from "../../protocol/deadlines.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Machine } from "../../protocol/records.ts";
import { dispatch, type Reachable, seconds } from "./fleet.ts";
import { reportMany } from "./report.ts";
import type { Sender } from "./sender.ts";

interface Limits {
  operation?: string;
  timeout?: number | null;
  total_timeout?: number | null;
}

/** One errand to several machines, with a deadline for each and one for all. */
export async function spread(
  fleet: Reachable,
  machines: Machine[],
  errand: Errand,
  sender: Sender,
  limits: Limits,
): Promise<ToolResult> {
  const timeout = seconds(limits.timeout);
  const total = seconds(limits.total_timeout, Math.max(timeout, LIMITS.fanOutSeconds));
  const overdue = new AbortController();
  const signal = AbortSignal.any([sender.signal, overdue.signal]);
  setMaxListeners(0, signal);
  const deadlines = new Deadlines(() => undefined);
  deadlines.set("all", total * 1000, () => overdue.abort());

  let waits = 0;
  const waitOnPerson = () => {
    if (waits++ === 0) deadlines.pause();
    return () => --waits === 0 && deadlines.resume();
  };
  const attendant: Attendant = {
    show(...card) {
      const [resume, close] = [waitOnPerson(), sender.attendant.show(...card)];
      return (end) => [resume(), close(end)];
    },
    unlock: (machine) => sender.attendant.unlock(machine).finally(waitOnPerson()),
  };
  const permit: Sender["permit"] = (effect) => sender.permit(effect).finally(waitOnPerson());
  const late = { kind: "timeout", message: `The fan-out's ${total} s ran out.` } as const;

  let done = 0;
  const results = await fanOut(machines, {
    parallel: LIMITS.parallelMachines,
    signal,
    async run(machine): Promise<FleetResult> {
      const options = { operation: limits.operation, timeout };
      const result = await dispatch(
        fleet,
        machine,
        errand,
        { ...sender, permit, signal, attendant },
        options,
      );
      return overdue.signal.aborted && result.status !== "ok" && result.status !== "unknown"
        ? { ...result, status: "timeout", error: late }
        : result;
    },
    onResult: (result) =>
      sender.emit(`${++done}/${machines.length} ${result.hostname}: ${outcomeOf(result)}\n`),
  }).finally(() => deadlines.clear());
  sender.signal.throwIfAborted();
  return reportMany(results);
}
