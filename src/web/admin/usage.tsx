import { ChartColumn, Download } from "lucide-react";
import { useState } from "react";
import type { UsageQuery, UsageRow } from "../../protocol/routes/admin.ts";
import { urlOf } from "../data/api.ts";
import { useRouteQuery } from "../data/queries.ts";
import { SegmentedControl } from "../ui/controls.tsx";
import { INPUT } from "../ui/form.tsx";
import { alignedCredits, count } from "../ui/format.ts";
import { RowTitle, Section, Table } from "../ui/sections.tsx";
import { Badge, EmptyState, Loaded } from "../ui/status.tsx";
import { Chart } from "./usage-chart.tsx";
import { dayOf, daysBetween, seriesOf, sum, type Total, totalsOf, type Unit } from "./usage-series.ts";

const SUBJECTS = { person: "Person", model: "Model", machine: "Machine" };
const UNITS = { credits: "Credits", tokens: "Tokens" };

export function Usage() {
  const [query, setQuery] = useState((): Required<UsageQuery> => {
    const to = dayOf(Date.now());
    return { by: "person", from: `${to.slice(0, 8)}01`, to };
  });
  const [chosenUnit, setUnit] = useState<Unit>();
  const usage = useRouteQuery("usage.get", query);
  // Models without prices cost no credits, and a chart of those would be blank.
  const isFree = usage.data?.length && usage.data.every(({ cost }) => cost === 0);
  const unit = chosenUnit ?? (isFree ? "tokens" : "credits");
  const date = (end: "from" | "to", label: string) => (
    <input
      type="date"
      aria-label={label}
      min="2000-01-01"
      max="2999-12-31"
      required
      className={`${INPUT} h-8! sm:text-[13px]!`}
      defaultValue={query[end]}
      // A half-typed date is not valid, and asks for nothing.
      onChange={({ target }) => target.validity.valid && setQuery({ ...query, [end]: target.value })}
    />
  );
  const download = usage.data && (
    <a
      href={urlOf("usage.csv", query)}
      download
      className="flex h-8 items-center gap-1.5 rounded-md border bg-raised px-3 font-medium text-[13px] hover:bg-wash"
    >
      <Download className="size-4" /> Download CSV
    </a>
  );
  return (
    <Section title="Usage" text="Calls to the hub's models, by day in UTC." action={download}>
      <div className="flex flex-wrap gap-2">
        <SegmentedControl
          label="By"
          options={SUBJECTS}
          value={query.by}
          onChange={(by) => setQuery({ ...query, by })}
        />
        <SegmentedControl label="Unit" options={UNITS} value={unit} onChange={setUnit} />
        <div className="flex w-full items-center gap-2 text-muted sm:ml-auto sm:w-80 *:[input]:text-ink">
          {date("from", "First day")}–{date("to", "Last day")}
        </div>
      </div>
      <Loaded query={usage}>
        {(rows) => (
          <>
            {rows.length > 0 && (
              <Chart days={daysBetween(query.from, query.to)} series={seriesOf(rows, unit)} unit={unit} />
            )}
            <Totals rows={rows} by={query.by} unit={unit} />
          </>
        )}
      </Loaded>
    </Section>
  );
}

function Totals({ rows, by, unit }: { rows: UsageRow[]; by: UsageQuery["by"]; unit: Unit }) {
  const total = sum(rows, "", "Total");
  const subject = ({ name, estimated_calls }: Total) => (
    <RowTitle name={name}>
      {estimated_calls > 0 && <Badge tone="warn">{count(estimated_calls)} estimated</Badge>}
    </RowTitle>
  );
  const inCredits = unit === "credits";
  return (
    <>
      <Table
        label="Totals"
        rows={totalsOf(rows, unit)}
        total={total}
        empty={
          <EmptyState
            icon={ChartColumn}
            title="No calls in these days"
            text="A machine's own model is not counted."
          />
        }
        columns={[
          { title: SUBJECTS[by], kind: "main", cell: subject },
          { title: "Calls", kind: "number", minor: !inCredits, cell: (row) => count(row.calls) },
          { title: "Input", kind: "number", minor: inCredits, cell: (row) => count(row.input) },
          { title: "Cached input", kind: "number", minor: true, cell: (row) => count(row.cached_input) },
          { title: "Output", kind: "number", minor: inCredits, cell: (row) => count(row.output) },
          { title: "Credits", kind: "number", minor: !inCredits, cell: (row) => alignedCredits(row.cost) },
        ]}
      />
      {total.estimated_calls > 0 && (
        <p className="text-muted text-xs">
          A call's tokens are estimated if it did not finish, or its provider reported no usage.
        </p>
      )}
    </>
  );
}
