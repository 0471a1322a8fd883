import { Download } from "lucide-react";
import { useState } from "react";
import { useSearchParams } from "wouter";
import type { Input } from "../../protocol/routes/table.ts";
import { urlOf } from "../data/api.ts";
import { useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { PageHeader } from "../ui/page.tsx";
import { Loaded } from "../ui/status.tsx";
import { CallTable } from "./calls.tsx";
import { FilterForm, filtersIn } from "./filters.tsx";
import { MissingMachines } from "./missing.tsx";

const ROWS = 100;

export default function TimelinePage() {
  const [params, setParams] = useSearchParams();
  // Asking again for the same filters starts afresh from the newest.
  const [asked, setAsked] = useState(0);
  const filters = filtersIn(params);
  return (
    <>
      <PageHeader title="Timeline">
        <h1 className="flex-1 truncate font-semibold">Timeline</h1>
        <a
          href={urlOf("timeline.csv", filters)}
          download
          className="flex h-8 items-center gap-1.5 rounded-md border bg-raised px-3 font-medium text-[13px] hover:bg-wash"
        >
          <Download className="size-4" /> Download CSV
        </a>
      </PageHeader>
      <div className="relative min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-7xl space-y-4 p-4 pb-12 md:p-6">
          <FilterForm
            filters={filters}
            onSubmit={(chosen) => {
              if (`${chosen}` !== `${params}`) setParams(chosen);
              setAsked(asked + 1);
            }}
          />
          <Pages key={`${params} ${asked}`} filters={filters} />
        </div>
      </div>
    </>
  );
}

/** A page asks every machine, so it is read once and says when, rather than refreshed. */
function Pages({ filters }: { filters: Input<"timeline.csv"> }) {
  // Where each page after the newest began, up to this one.
  const [cursors, setCursors] = useState<string[]>([]);
  const input = { ...filters, order: "newest", cursor: cursors.at(-1), limit: ROWS } as const;
  const query = useRouteQuery("timeline.read", input, { once: true });
  const [readAt] = useState(() => new Date().toLocaleTimeString());
  const next = query.data?.next;
  return (
    <>
      <div className="flex flex-wrap items-center gap-2">
        <p className="min-w-48 flex-1 text-muted text-xs">
          Newest first, as of {readAt}. You see everyone's calls on the machines that you approve for, and
          your own on the rest.
        </p>
        <Button disabled={cursors.length === 0} onClick={() => setCursors(cursors.slice(0, -1))}>
          Newer
        </Button>
        <Button disabled={!next} onClick={() => next && setCursors([...cursors, next])}>
          Older
        </Button>
      </div>
      <Loaded query={query}>
        {({ rows, missing }) => (
          <>
            <MissingMachines missing={missing} />
            <CallTable rows={rows} />
          </>
        )}
      </Loaded>
    </>
  );
}
