import { memo, use, useState } from "react";
import { COMPACTED, describeRetry, describeSettings, INTERRUPTED } from "../../present/events.ts";
import { type Item, openCards } from "../../protocol/transcript.ts";
import { Card, Watching } from "../cards/card.tsx";
import { GroupedCards } from "../cards/grouped-cards.tsx";
import { useHub } from "../data/hub.tsx";
import { Notice, Spinner } from "../ui/status.tsx";
import { FilesOf } from "./download.tsx";
import { useHit } from "./hit.tsx";
import { Folded, PastMessage, Prose } from "./messages.tsx";
import { ShowEarlier } from "./scroller.tsx";
import { ToolCard } from "./tool-card.tsx";
import { type Followed, useSession } from "./use-chat.ts";

/** A long chat is drawn from its end, this many items at a time. */
const PAGE_SIZE = 40;

interface Props {
  session: string;
  view: Followed;
  approver: boolean;
  /** It is shown inside a call of another chat, which also shows its open cards. */
  nested?: boolean;
}

export function Conversation({ session, view, approver, nested }: Props) {
  const { transcript } = view;
  const { items, drafts, turn, mode, lowered } = transcript;
  const reader = useHub().account.user.id;
  // The paths that a coordinator names are on other machines.
  const hasFiles = !use(Watching) && !transcript.session?.targets;
  const cards = openCards(transcript);
  const relayed = cards.flatMap((card) =>
    card.kind === "relayed" ? { machine: card.machine, session: card.from, card: card.card } : [],
  );
  const waiting = new Set(cards.map(({ call }) => call));
  const approved = new Set(
    items.flatMap((item) => (item.type === "card" && item.end?.outcome === "accepted" ? item.call : [])),
  );
  const busy = drafts.length > 0 || items.some((item) => item.type === "tool" && item.status === "running");

  // The `seq` of the first item that is drawn. It is fixed when the first items come, so that later ones move nothing.
  const [start, setStart] = useState<number>();
  const firstCard = cards[0] ? items.indexOf(cards[0]) - 1 : items.length;
  const from = Math.max(
    0,
    start === undefined ? Math.min(firstCard, items.length - PAGE_SIZE) : indexOf(start, items),
  );
  if (start === undefined && items[from]) setStart(items[from].seq);

  async function findEarlier(): Promise<() => void> {
    const all = from > 0 ? items : (await view.readWhole()).items;
    return () => setStart(all[Math.max(0, indexOf(start, all) - PAGE_SIZE)]?.seq);
  }

  // One list, so that a draft and the item that replaces it are the same element.
  const rows = items.slice(from).map((item) => {
    if (nested && (item.type === "message" || (item.type === "card" && !item.end))) return null;
    if (item.type === "text" || item.type === "thinking") {
      return <Prose key={item.item} kind={item.type} text={item.text} finished />;
    }
    if (item.type === "card")
      return <Card key={item.seq} session={session} card={item} approver={approver} />;
    if (item.type !== "tool") return <SimpleRow key={item.seq} item={item} reader={reader} />;
    const streamed = drafts.find((draft) => draft.item === item.id)?.text;
    return (
      <ToolCard
        key={item.seq}
        call={item}
        streamed={streamed}
        waiting={waiting.has(item.id)}
        approved={approved.has(item.id)}
        Nested={NestedConversation}
      />
    );
  });
  for (const { item, kind, text } of drafts) {
    if (kind !== "output") rows.push(<Prose key={item} kind={kind} text={text} finished={false} />);
  }
  const shown = useHit(nested ? undefined : view, rows, from, setStart);

  return (
    <div
      role="log"
      aria-label="Conversation"
      aria-busy={turn && cards.length === 0}
      className="flex flex-col gap-2.5 empty:hidden"
    >
      {(from > 0 || transcript.partial) && <ShowEarlier find={findEarlier} />}
      <FilesOf value={hasFiles ? session : undefined}>{shown}</FilesOf>
      {!nested && turn && <GroupedCards key={turn.id} cards={relayed} fanOut />}
      {turn && lowered && (
        <Notice tone="info">
          This turn runs in {mode} mode, not {lowered.from}: {lowered.reason}
        </Notice>
      )}
      {turn && view.state === "live" && !busy && (
        <p className="flex items-center gap-2 text-[13px] text-muted">
          <Spinner label="Running" /> {transcript.compacting ? "Summarising the conversation…" : "Working…"}
        </p>
      )}
    </div>
  );
}

function indexOf(seq: number | undefined, items: readonly Item[]): number {
  return items.findLastIndex((item) => item.seq === seq);
}

function NestedConversation({ session }: { session: string }) {
  const view = useSession(session);
  if (view.transcript.items.length === 0) return <p className="text-muted">{view.problem?.message}</p>;
  return <Conversation session={session} view={view} approver nested />;
}

/** The items that need nothing else of the transcript to be drawn. */
type SimpleItem = Exclude<Item, { type: "text" | "thinking" | "tool" | "card" }>;

const SimpleRow = memo(function SimpleRow({ item, reader }: { item: SimpleItem; reader: string }) {
  switch (item.type) {
    case "message":
      return <PastMessage message={item} reader={reader} />;
    case "retry":
      return <p className="wrap-anywhere text-muted text-xs">{describeRetry(item)}</p>;
    case "report":
      return (
        <pre
          aria-label="Report"
          role="note"
          className="wrap-anywhere whitespace-pre-wrap rounded-lg border bg-panel p-3 text-xs leading-5"
        >
          {item.text}
        </pre>
      );
    case "compacted":
      return <Folded title={COMPACTED} text={item.summary} />;
    case "settings":
      return <p className="wrap-anywhere text-muted text-xs">{describeSettings(item)}</p>;
    case "error":
      return <Notice tone="error">{item.message}</Notice>;
    case "done":
      if (item.status === "cancelled") return <p className="text-muted text-xs">Stopped.</p>;
      if (item.status !== "interrupted") return null;
      return <Notice tone="warning">{INTERRUPTED}</Notice>;
  }
});
