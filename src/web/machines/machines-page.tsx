import { Plus, SearchX, Server } from "lucide-react";
import { use, useDeferredValue, useMemo, useState } from "react";
import { VList } from "virtua";
import { Link } from "wouter";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { labelsOf, searchMachines } from "../data/lists.ts";
import { Button } from "../ui/button.tsx";
import { INPUT } from "../ui/form.tsx";
import { PageHeader, ShowOverlay } from "../ui/page.tsx";
import { EmptyState, PresenceDot, Stale } from "../ui/status.tsx";
import { Ago } from "../ui/time.tsx";

export default function MachinesPage({ machines }: { machines: Machine[] }) {
  const show = use(ShowOverlay);
  const stale = use(Stale);
  const [query, setQuery] = useState("");
  const wanted = useDeferredValue(query);
  const found = useMemo(() => searchMachines(machines, wanted), [machines, wanted]);
  return (
    <>
      <PageHeader title="Machines">
        <h1 className="font-semibold">Machines</h1>
        <span role="status" className="flex-1 truncate text-muted text-xs">
          {found.length > 0 &&
            !stale &&
            `${found.filter(({ online }) => online).length} of ${found.length} online`}
        </span>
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
        <div className="border-b px-4 py-3">
          <input
            type="search"
            aria-label="Search machines"
            placeholder="Search by name, label or system"
            className={`${INPUT} max-w-md`}
            value={query}
            onChange={({ target }) => setQuery(target.value)}
          />
        </div>
      )}
      {found.length === 0 && machines.length > 0 && <EmptyState icon={SearchX} title="No machine matches" />}
      {found.length > 0 && (
        <div className="min-h-0 flex-1">
          <VList data={found} role="navigation" aria-label="Machines found">
            {(machine) => <Row key={machine.id} machine={machine} />}
          </VList>
        </div>
      )}
    </>
  );
}

function Row({ machine }: { machine: Machine }) {
  const { id, name, hostname, online, os, version, last_seen, owner } = machine;
  return (
    <Link
      href={`/machines/${id}/overview`}
      className="flex h-13 items-center gap-3 border-b px-4 text-[13px] -outline-offset-2 hover:bg-panel"
    >
      <PresenceDot online={online} />
      <span className="w-36 shrink-0 lg:w-56">
        <span className={`block truncate font-medium ${online ? "" : "text-muted"}`}>{nameOf(machine)}</span>
        <span className="block truncate text-muted text-xs">
          {[name && hostname, owner?.name ?? "shared"].filter(Boolean).join(" · ")}
        </span>
      </span>
      <span className="flex min-w-0 flex-1 gap-1 overflow-hidden">
        <Labels machine={machine} />
      </span>
      <span className="w-56 truncate text-muted max-xl:hidden">{os}</span>
      <span className="w-14 truncate text-muted max-lg:hidden">{version}</span>
      <span className="w-36 text-right text-muted max-sm:hidden">
        {use(Stale) ? (
          "Unknown"
        ) : online ? (
          "Online"
        ) : last_seen ? (
          <>
            Seen <Ago time={last_seen} />
          </>
        ) : (
          "Never linked"
        )}
      </span>
    </Link>
  );
}

export function Labels({ machine }: { machine: Machine }) {
  return labelsOf(machine).map((label) => (
    <span key={label} className="shrink-0 rounded bg-wash px-1.5 py-0.5 font-mono text-[11px] text-muted">
      {label}
    </span>
  ));
}
