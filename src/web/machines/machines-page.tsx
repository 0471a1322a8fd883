import { Plus, SearchX, Server } from "lucide-react";
import { use, useDeferredValue, useMemo, useState } from "react";
import { VList } from "virtua";
import { machineOf } from "../../base/ids.ts";
import type { Machine } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { searchMachines } from "../data/lists.ts";
import { useLists } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { INPUT } from "../ui/form.tsx";
import { PageHeader, ShowOverlay } from "../ui/page.tsx";
import { EmptyState } from "../ui/status.tsx";
import { HEADINGS, Headings, MachineRow } from "./machine-row.tsx";
import { inOrder, useOrder } from "./order.ts";
import { Readings } from "./readings.ts";
import { Rebuilt } from "./replace.tsx";
import { UpgradeButton } from "./upgrade.tsx";

export default function MachinesPage({ machines }: { machines: Machine[] }) {
  const show = use(ShowOverlay);
  const { connection } = useHub();
  const { lists, stale } = useLists();
  const [readings] = useState(() => new Readings(connection));
  const waiting = useMemo(() => countByMachine(lists?.inbox ?? []), [lists?.inbox]);
  const { order, pending, sortBy } = useOrder(machines, waiting, readings);
  const sorted = useMemo(() => inOrder(machines, order), [machines, order]);
  const [query, setQuery] = useState("");
  const wanted = useDeferredValue(query);
  const found = useMemo(() => searchMachines(sorted, wanted), [sorted, wanted]);
  const behind = found.filter(({ behind }) => behind);
  return (
    <>
      <PageHeader title="Machines">
        <h1 className="font-semibold">Machines</h1>
        <span role="status" className="flex-1 truncate text-muted text-xs">
          {found.length > 0 && !stale && (
            <>
              <span>{`${found.filter(({ online }) => online).length} of ${found.length} online`}</span>
              {behind.length > 0 && <span className="max-sm:hidden"> · {behind.length} behind</span>}
            </>
          )}
        </span>
        <UpgradeButton behind={behind} />
      </PageHeader>
      {machines.length === 0 ? (
        <EmptyState
          icon={Server}
          title="No machines yet"
          text="Add one, and talk to the agent on it from here."
        >
          <Button look="primary" icon={Plus} onClick={() => show("add-machine")}>
            Add a machine
          </Button>
        </EmptyState>
      ) : (
        <div className="flex items-center gap-3 border-b px-3 py-3 md:px-4">
          <input
            type="search"
            aria-label="Search machines"
            placeholder="Search by name, label or system"
            className={`${INPUT} max-w-md`}
            value={query}
            onChange={({ target }) => setQuery(target.value)}
          />
          {order.ranks && (
            <Button look="quiet" className="ml-auto" onClick={() => sortBy(order.column, order.reversed)}>
              <span className="font-normal max-lg:hidden">
                By {HEADINGS[order.column][0].toLowerCase()} at
              </span>
              <span className="font-normal">{clockTime(order.ranks.at)} ·</span> Sort again
            </Button>
          )}
        </div>
      )}
      {found.length === 0 && machines.length > 0 && <EmptyState icon={SearchX} title="No machine matches" />}
      {found.length > 0 && (
        <div className="@container flex min-h-0 flex-1 flex-col">
          <Headings order={order} pending={pending} onSort={sortBy} />
          <div className="min-h-0 flex-1">
            {/* A new order starts at its top. */}
            <VList
              key={`${order.reversed} ${order.ranks?.at}`}
              data={found}
              role="navigation"
              aria-label="Machines found"
              className="[scrollbar-gutter:stable]"
            >
              {(machine) => (
                <MachineRow
                  key={machine.id}
                  machine={machine}
                  waiting={waiting.get(machine.id) ?? 0}
                  readings={readings}
                  stale={stale}
                />
              )}
            </VList>
          </div>
        </div>
      )}
      {/* It is under the list, so that no row moves when it comes. */}
      <div className="space-y-2 border-t p-3 empty:hidden">{!stale && <Rebuilt machines={found} />}</div>
    </>
  );
}

function countByMachine(cards: { session: string }[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const machine of cards.map(({ session }) => machineOf(session)))
    counts.set(machine, (counts.get(machine) ?? 0) + 1);
  return counts;
}

function clockTime(at: number): string {
  return new Date(at).toLocaleTimeString(undefined, { timeStyle: "short" });
}
