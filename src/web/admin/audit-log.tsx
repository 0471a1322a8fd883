import { ScrollText } from "lucide-react";
import { useState } from "react";
import { formatCredits, Prices } from "../../protocol/credits.ts";
import type { HubAuditEntry } from "../../protocol/routes/admin.ts";
import { useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { SegmentedControl } from "../ui/controls.tsx";
import { dateTimeOf } from "../ui/format.ts";
import { type Column, RowTitle, Section, Table } from "../ui/sections.tsx";
import { EmptyState, Loaded } from "../ui/status.tsx";
import { Moment } from "../ui/time.tsx";

const PAGE = 50;
const KINDS = { all: "All", "sign-in": "Sign-ins", change: "Changes", dispatch: "Dispatches" };

const COLUMNS: Column<HubAuditEntry>[] = [
  {
    title: "When",
    cell: ({ at }) => <Moment time={at} seconds />,
  },
  { title: "Who", minor: true, cell: ({ actor, address }) => <RowTitle name={actor} note={address} /> },
  {
    title: "What",
    kind: "main",
    cell: ({ action, target, actor, detail }) => (
      <RowTitle name={action} note={describeDetail(detail)}>
        {target}
        <span className="@2xl:hidden text-muted">by {actor}</span>
      </RowTitle>
    ),
  },
];

export function AuditLog() {
  const [kind, setKind] = useState<keyof typeof KINDS>("all");
  // The id of the last entry on each newer page.
  const [cursors, setCursors] = useState<string[]>([]);
  // One more than is shown tells whether there is an older page.
  const entries = useRouteQuery("audit.list", {
    kind: kind === "all" ? undefined : kind,
    before: cursors.at(-1),
    limit: PAGE + 1,
  });
  const last = entries.data?.[PAGE] && entries.data[PAGE - 1];
  return (
    <Section
      title="Audit log"
      text="Sign-ins, changes and dispatches on this hub, newest first. What an agent did is in its machine's own log."
    >
      <div className="flex flex-wrap justify-between gap-2">
        <SegmentedControl
          label="Kind"
          options={KINDS}
          value={kind}
          onChange={(chosen) => {
            setKind(chosen);
            setCursors([]);
          }}
        />
        <div className="flex gap-2">
          <Button disabled={cursors.length === 0} onClick={() => setCursors(cursors.slice(0, -1))}>
            Newer
          </Button>
          <Button disabled={!last} onClick={() => last && setCursors([...cursors, last.id])}>
            Older
          </Button>
        </div>
      </div>
      <Loaded query={entries}>
        {(rows) => (
          <Table
            label="Audit log"
            rows={rows.slice(0, PAGE)}
            columns={COLUMNS}
            empty={<EmptyState icon={ScrollText} title="Nothing of this kind yet" />}
          />
        )}
      </Loaded>
    </Section>
  );
}

function describeDetail(detail: HubAuditEntry["detail"]): string {
  return Object.entries(detail)
    .filter(([, value]) => value !== "")
    .map(([name, value]) => `${name}: ${describeValue(name, value)}`)
    .join(" · ");
}

/** The log holds money in micro-credits. */
function describeValue(name: string, value: unknown): string {
  if (name === "budget" && typeof value === "number") return `${formatCredits(value)} credits`;
  const prices = Prices.safeParse(value).data;
  if (prices) return Object.values(prices).map(formatCredits).join(" / ");
  if (value === null) return "none";
  if (name === "expires" && typeof value === "string") return dateTimeOf(value);
  if (Array.isArray(value)) return value.join(", ") || "none";
  return typeof value === "string" ? value : JSON.stringify(value);
}
