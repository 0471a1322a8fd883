import { ScrollText } from "lucide-react";
import { useState } from "react";
import { revealText } from "../../present/text.ts";
import type { Decision, Machine } from "../../protocol/records.ts";
import { useMethodQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { SegmentedControl } from "../ui/controls.tsx";
import { EmptyState } from "../ui/status.tsx";
import { Moment } from "../ui/time.tsx";
import { MachineAnswer } from "./machine-answer.tsx";

const FILTERS = { all: "All", allow: "Allowed", ask: "Asked", deny: "Denied" };
const COLOURS: Record<string, string> = { allow: "text-good", ask: "text-warn", deny: "text-bad" };

export function MachineAuditLog({ machine }: { machine: Machine }) {
  const [filter, setFilter] = useState<keyof typeof FILTERS>("all");
  // Where each page after the newest began, up to this one.
  const [cursors, setCursors] = useState<number[]>([]);
  const params = {
    machine: machine.id,
    before: cursors.at(-1),
    decision: filter === "all" ? undefined : filter,
  };
  const query = useMethodQuery("audit.read", params, { enabled: machine.online });
  return (
    <>
      <div className="flex flex-wrap items-center justify-between gap-3">
        <SegmentedControl
          label="Decision"
          options={FILTERS}
          value={filter}
          onChange={(next) => {
            setFilter(next);
            setCursors([]);
          }}
        />
        <p className="text-muted text-xs">Approvers see everyone's decisions; others see their own.</p>
      </div>
      <MachineAnswer machine={machine} query={query}>
        {({ entries, next }) => (
          <>
            {entries.length === 0 && (
              <EmptyState icon={ScrollText} title={next ? "Nothing in this stretch" : "No decisions yet"} />
            )}
            <ol aria-label="Decisions" className="divide-y rounded-lg border text-[13px] empty:hidden">
              {entries.map((entry) => (
                <Entry key={entry.n} {...entry} />
              ))}
            </ol>
            <div className="flex gap-2">
              {cursors.length > 0 && <Button onClick={() => setCursors(cursors.slice(0, -1))}>Newer</Button>}
              {next && (
                <Button disabled={!query.current} onClick={() => setCursors([...cursors, next])}>
                  Older
                </Button>
              )}
            </div>
          </>
        )}
      </MachineAnswer>
    </>
  );
}

function Entry({ time, user, tool, subject, decision, source, reason, answer, answered_by }: Decision) {
  return (
    <li className="flex gap-3 px-3 py-2.5">
      <span className={`w-10 shrink-0 font-medium capitalize ${COLOURS[decision] ?? ""}`}>{decision}</span>
      <div className="min-w-0 flex-1 space-y-0.5">
        <p className="wrap-anywhere">
          <span className="font-medium">{tool}</span>{" "}
          <code className="whitespace-pre-wrap text-xs">{revealText(subject)}</code>
        </p>
        <p className="wrap-anywhere text-muted text-xs">
          <Moment time={time} seconds /> ·{" "}
          {[user, answered_by ? `${answer} by ${answered_by}` : answer, `${source}: ${reason}`]
            .filter(Boolean)
            .join(" · ")}
        </p>
      </div>
    </li>
  );
}
