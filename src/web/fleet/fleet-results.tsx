import { type ReactNode, useDeferredValue, useMemo, useState } from "react";
import { firstNames } from "../../base/lists.ts";
import { formGroups, type Group, outputOf, remarksOf, summarise } from "../../fleet/grouping.ts";
import { AGAINST_LARGEST, COMMON_LINES, type GroupsView, viewGroups } from "../../present/groups.ts";
import { plainText } from "../../present/text.ts";
import type { FleetResult, FleetStatus } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { Markdown } from "../markdown/markdown.tsx";

/** How many are drawn at first. Each press of "more" draws four times as many again. */
const PAGE = { groups: 25, names: 24, replies: 10, characters: 20_000 };

const LINK = "min-h-6 text-muted text-xs underline decoration-line underline-offset-4 hover:text-ink";
const COLOURS: Partial<Record<FleetStatus, string>> = {
  ok: "text-good",
  stopped: "text-muted",
  skipped: "text-muted",
  pending: "text-muted",
  running: "text-muted",
};
const MARKS: Record<string, string> = { "+": "text-good", "-": "text-bad", "@": "text-muted" };

interface Props {
  results: FleetResult[];
  onOpen?(result: FleetResult): void;
  /** Drawn in each group's header. */
  actions?(group: Group): ReactNode;
}

/** The machines' results, with those that are alike grouped, and each machine's own words one press away. */
export default function FleetResults({ results: latest, ...props }: Props) {
  const results = useDeferredValue(latest);
  const { groups, summary, view, byId } = useMemo(() => {
    const groups = formGroups(results);
    const byId = new Map(results.map((result) => [result.id, result]));
    return { groups, summary: summarise(groups), view: viewGroups(groups), byId };
  }, [results]);
  const [shown, more] = useFirst(groups, PAGE.groups, "groups");
  return (
    <>
      <p className="px-3 py-2 font-medium">{summary}</p>
      {view.common && (
        <figure aria-label="Common lines" className="space-y-1 px-3 py-2">
          <figcaption className="text-muted text-xs">{COMMON_LINES}</figcaption>
          <Lines text={view.common} inset />
        </figure>
      )}
      {shown.map((group) => (
        <GroupFigure key={group.ids[0]} group={group} view={view} byId={byId} {...props} />
      ))}
      {more && <div className="px-3 py-2">{more}</div>}
    </>
  );
}

function GroupFigure({
  group,
  view,
  byId,
  onOpen,
  actions,
}: Omit<Props, "results"> & { group: Group; view: GroupsView; byId: Map<string, FleetResult> }) {
  const { outcome, output, difference, remarks, hidesReplies } = useMemo(
    () => view.viewOf(group),
    [view, group],
  );
  const members = useMemo(() => group.ids.flatMap((id) => byId.get(id) ?? []), [group, byId]);
  const [named, moreNames] = useFirst(members, PAGE.names, "machines");
  const [isOpen, setOpen] = useState(false);
  const label = firstNames(group.names, PAGE.names);
  const colour = group.rollback?.exit_code ? "text-bad" : (COLOURS[group.status] ?? "text-bad");
  const isAbridged = hidesReplies || (output === "" && outputOf(group) !== "");
  return (
    <figure aria-label={label} className="space-y-1 px-3 py-2">
      <figcaption className="flex flex-wrap items-baseline gap-x-3">
        <span className="wrap-anywhere flex min-w-32 flex-1 flex-wrap items-baseline gap-x-3 font-medium">
          {named.map((result) =>
            onOpen ? (
              <button
                key={result.id}
                type="button"
                className="min-h-6 underline decoration-line underline-offset-4 hover:decoration-ink"
                onClick={() => onOpen(result)}
              >
                {nameOf(result)}
              </button>
            ) : (
              <span key={result.id}>{nameOf(result)}</span>
            ),
          )}
          {moreNames}
        </span>
        {isAbridged && (
          <button type="button" className={LINK} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {hidesReplies ? "Each machine's words" : "Whole output"}
          </button>
        )}
        <span className={`text-xs ${colour}`}>{outcome}</span>
        {actions?.(group)}
      </figcaption>
      {group.answer !== undefined && (
        <p className="wrap-anywhere w-fit rounded-md bg-wash px-2 py-0.5 font-semibold">
          <span className="sr-only">Answer: </span>
          {plainText(group.answer)}
        </p>
      )}
      {isOpen && hidesReplies && <Replies members={members} />}
      {group.text ? <Reply text={output} /> : <Lines text={isOpen ? outputOf(group) : output} />}
      {difference && !isOpen && (
        <>
          {!view.common && <p className="text-muted text-xs">{AGAINST_LARGEST}</p>}
          <Lines text={difference} marked />
        </>
      )}
      <Lines text={remarks} />
    </figure>
  );
}

function Replies({ members }: { members: FleetResult[] }) {
  const [shown, more] = useFirst(members, PAGE.replies, "replies");
  return (
    <div className="space-y-2 border-l-2 pl-3">
      {shown.map((result) => (
        <div key={result.id}>
          <p className="wrap-anywhere text-muted text-xs">{nameOf(result)}</p>
          <Reply text={result.text || "It gave only the answer."} />
          <Lines text={remarksOf(result)} />
        </div>
      ))}
      {more}
    </div>
  );
}

function Reply({ text }: { text: string }) {
  if (text === "") return null;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div tabIndex={0} className="max-h-48 overflow-auto">
      <Markdown text={text} />
    </div>
  );
}

/** Output as it was printed. `inset` leaves room for the marks of the `marked` lines below it. */
function Lines({ text, marked, inset }: { text: string; marked?: boolean; inset?: boolean }) {
  const [length, setLength] = useState(PAGE.characters);
  if (text === "") return null;
  const shown = plainText(text.slice(0, length));
  return (
    <pre
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
      tabIndex={0}
      className={`wrap-anywhere max-h-48 overflow-auto whitespace-pre-wrap text-xs leading-5 ${inset ? "pl-[2ch]" : ""}`}
    >
      {marked
        ? shown.split("\n").map((line, at) => (
            <span key={at} className={`block ${MARKS[line.charAt(0)] ?? ""}`}>
              {line}
            </span>
          ))
        : shown}
      {text.length > length && (
        <button type="button" className={`${LINK} block`} onClick={() => setLength(length * 5)}>
          Show more
        </button>
      )}
    </pre>
  );
}

/** The start of a long list, and a button that lengthens it. */
function useFirst<T>(all: T[], page: number, what: string): [T[], ReactNode] {
  const [count, setCount] = useState(page);
  const left = all.length - count;
  const more = left > 0 && (
    <button type="button" className={`${LINK} font-normal`} onClick={() => setCount(count + 4 * page)}>
      Show more {what} ({left.toLocaleString("en")} left)
    </button>
  );
  return [all.slice(0, count), more];
}
