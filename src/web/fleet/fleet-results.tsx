import { useMemo } from "react";
import { groupResults, outcomeOf, summarise, wordsOf } from "../../fleet/grouping.ts";
import { plainText } from "../../present/text.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { Markdown } from "../markdown/markdown.tsx";

const TEXT = "wrap-anywhere max-h-48 overflow-auto whitespace-pre-wrap text-xs leading-5";

/** The machines' own answers, with those that are alike grouped. */
export default function FleetResults({
  results,
  onOpen,
}: {
  results: FleetResult[];
  onOpen?(result: FleetResult): void;
}) {
  const groups = useMemo(() => groupResults(results), [results]);
  return (
    <>
      <p className="px-3 py-2 font-medium">{summarise(groups)}</p>
      {groups.map((group) => (
        <figure key={group.ids[0]} aria-label={group.names.join(", ")} className="space-y-1 px-3 py-2">
          <figcaption className="flex gap-3">
            <span className="wrap-anywhere flex max-h-24 flex-1 flex-wrap gap-x-3 overflow-y-auto font-medium">
              {onOpen
                ? results
                    .filter(({ id }) => group.ids.includes(id))
                    .map((result) => (
                      <button
                        key={result.id}
                        type="button"
                        className="min-h-6 underline decoration-line underline-offset-4 hover:decoration-ink"
                        onClick={() => onOpen(result)}
                      >
                        {nameOf(result)}
                      </button>
                    ))
                : group.names.join(", ")}
            </span>
            <span className={`text-xs ${group.status === "ok" ? "text-good" : "text-bad"}`}>
              {outcomeOf(group)}
            </span>
          </figcaption>
          {group.text ? (
            <div className="max-h-48 overflow-auto">
              <Markdown text={wordsOf(group)} />
            </div>
          ) : (
            <pre className={TEXT}>{plainText(wordsOf(group))}</pre>
          )}
          {group.difference && !group.text && (
            <pre className={`${TEXT} border-l-2 pl-2 text-muted`}>{plainText(group.difference)}</pre>
          )}
        </figure>
      ))}
    </>
  );
}
