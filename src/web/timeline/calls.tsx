import { History } from "lucide-react";
import { revealCommand } from "../../present/text.ts";
import { describeDecision, describeEnd, explainDecision, hasFailed } from "../../present/timeline.ts";
import { nameOf } from "../../protocol/records.ts";
import { subjectOfCall, type TimelineRow } from "../../protocol/timeline.ts";
import { dateOf } from "../ui/format.ts";
import { Badge, EmptyState } from "../ui/status.tsx";

const COLOURS: Record<string, string> = { ask: "text-warn", deny: "text-bad" };

const WIDE_ONLY = "@max-4xl:hidden";
const COLUMNS = [
  { title: "When", Cell: When, style: `w-48 ${WIDE_ONLY}` },
  { title: "Machine", Cell: Where, style: `w-[15%] ${WIDE_ONLY}` },
  { title: "Person", Cell: Who, style: `w-[12%] ${WIDE_ONLY}` },
  { title: "Call", Cell: Call, style: "" },
  { title: "Decision", Cell: Decision, style: `w-[13%] ${WIDE_ONLY}` },
  { title: "End", Cell: End, style: `w-24 ${WIDE_ONLY}` },
];

/** Its columns have fixed widths, so that no name or command can push the rest out of view. */
export function CallTable({ rows }: { rows: TimelineRow[] }) {
  if (rows.length === 0) return <EmptyState icon={History} title="No call matches" />;
  return (
    <div className="@container overflow-hidden rounded-lg border">
      <table aria-label="Timeline" className="wrap-anywhere w-full table-fixed text-left text-[13px]">
        <thead className="bg-panel text-muted text-xs">
          <tr>
            {COLUMNS.map(({ title, style }) => (
              <th key={title} scope="col" className={`px-3 py-2 font-medium ${style}`}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.id} className="border-t align-baseline">
              {COLUMNS.map(({ title, Cell, style }) => (
                <td key={title} className={`px-3 py-2 ${style}`}>
                  <Cell {...row} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function When({ time }: TimelineRow) {
  return (
    <time dateTime={time} className="text-muted tabular-nums">
      {dateOf(time)}, {new Date(time).toLocaleTimeString()}
    </time>
  );
}

function Where({ from_copy, unchecked, ...machine }: TimelineRow) {
  return (
    <span className="inline-flex flex-wrap items-baseline gap-x-1.5 font-medium">
      {nameOf(machine)}
      {from_copy && <Badge>hub's copy</Badge>}
      {unchecked && <Badge tone="warn">unchecked</Badge>}
    </span>
  );
}

function Who({ user, unattended }: TimelineRow) {
  return (
    <span className="inline-flex flex-wrap items-baseline gap-x-1.5">
      {user}
      {unattended && <Badge tone="accent">unattended</Badge>}
    </span>
  );
}

/** In a narrow table, this cell has the whole row. */
function Call(row: TimelineRow) {
  const { tool, via } = row;
  const reason = explainDecision(row);
  return (
    <>
      {tool !== "execute_command" && <span className="text-muted">{tool} </span>}
      <code className="whitespace-pre-wrap text-xs">{revealCommand(subjectOfCall(row))}</code>
      {via && <p className="text-muted text-xs leading-5">Asked by the agent on {via}</p>}
      {reason && <p className="text-muted text-xs leading-5">{reason}</p>}
      <div className="mt-1 flex @4xl:hidden flex-wrap items-center gap-x-2.5 gap-y-0.5 text-xs">
        <Where {...row} />
        <Who {...row} />
        <Decision {...row} />
        <End {...row} />
        <When {...row} />
      </div>
    </>
  );
}

function Decision(row: TimelineRow) {
  return <span className={COLOURS[row.decision]}>{describeDecision(row)}</span>;
}

function End(row: TimelineRow) {
  return (
    <span className={`empty:hidden ${hasFailed(row) ? "text-bad" : "text-muted"}`}>{describeEnd(row)}</span>
  );
}
