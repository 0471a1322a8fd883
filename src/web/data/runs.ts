import type { Target } from "../../protocol/fleet.ts";
import { useMethodQuery, useRouteQuery } from "./queries.ts";

/** As many runs as a person can have going. */
const RUNNING = { running: true, limit: 100 };

/** A machine that waits for its password, and the runs that it holds up. */
export interface LockedMachine {
  machine: Target;
  runs: string[];
}

export function useLockedMachines(): LockedMachine[] {
  const { data = [] } = useMethodQuery("runs.list", RUNNING);
  const byId = new Map<string, LockedMachine>();
  for (const { id, locked } of data)
    for (const machine of locked)
      byId.set(machine.id, { machine, runs: [...(byId.get(machine.id)?.runs ?? []), id] });
  return [...byId.values()];
}

/** How many cards, passwords and notices wait in the inbox. */
export function useInboxCount(): number {
  const { data: cards = [] } = useMethodQuery("inbox.list", {});
  const { data: notices = [] } = useRouteQuery("notices.list", {});
  return cards.length + useLockedMachines().length + notices.length;
}
