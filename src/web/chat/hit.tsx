import { type ReactNode, useEffect, useRef, useState } from "react";
import { useSearchParams } from "wouter";
import { useHistoryState } from "wouter/use-browser-location";
import type { SessionSummary } from "../../protocol/records.ts";
import type { Item } from "../../protocol/transcript.ts";
import { Button } from "../ui/button.tsx";
import type { Followed } from "./use-chat.ts";

/* Opening a chat at a search's hit. */

/** How many items are drawn on each side of a hit, and at the chat's end. All between would take seconds to draw. */
const AROUND = 20;

/** The words that were found. They are kept out of the address, which proxies log. */
type HitState = { words?: string[] } | null;

/** Where a chat opens: at its match, if it has one. */
export function linkTo({ id, match }: SessionSummary): { href: string; state?: HitState } {
  if (!match) return { href: `/chats/${id}` };
  const words = match.marks.map((mark) => match.snippet.slice(...mark));
  return { href: `/chats/${id}?at=${match.seq}`, state: { words } };
}

/**
 * Goes to the event that the address names. `rows` are those of the items from the index `from` on, and `drawFrom` moves
 * that start to a `seq`. Gives the rows to draw: the hit's is marked, and a long stretch after it is folded away.
 */
export function useHit(
  view: Followed | undefined,
  rows: ReactNode[],
  from: number,
  drawFrom: (seq: number) => void,
): ReactNode[] {
  const at = Number(useSearchParams()[0].get("at"));
  const state = useHistoryState<HitState>();
  // Both are a `seq`. `resume` is where the chat's last items start.
  const [place, setPlace] = useState<{ hit: number; resume: number; after: number; state: HitState }>();
  const { items = [], seq = 0, partial } = view?.transcript ?? {};
  const unread = partial && !items.some((item) => item.seq <= at);
  const arrived = at > 0 && seq >= at;

  useEffect(() => {
    if (!arrived) return;
    // If this fails, the chat says why, and it is tried again when the chat's state changes.
    if (unread) return void view?.readWhole().catch(() => undefined);
    const hit = itemOf(at, items);
    const start = items[Math.max(0, hit - AROUND)];
    if (!start || (place && place.hit === items[hit]?.seq && place.state === state)) return;
    const openCard = items.findIndex((item) => item.type === "card" && !item.end);
    const resume =
      items[Math.max(0, Math.min(items.length - AROUND, openCard < 0 ? Infinity : openCard - 1))];
    drawFrom(start.seq);
    setPlace({ hit: items[hit]?.seq ?? 0, resume: resume?.seq ?? 0, after: AROUND, state });
  }, [at, state, arrived, unread, view?.state]);

  if (!place) return rows;
  const rowOf = (seq: number) => items.findIndex((item) => item.seq === seq) - from;
  const [hit, resume] = [rowOf(place.hit), rowOf(place.resume)];
  if (hit < 0) return rows;
  const shown = rows.with(
    hit,
    <Hit key={`hit ${place.hit}`} state={place.state}>
      {rows[hit]}
    </Hit>,
  );
  const gap = hit + place.after;
  if (gap >= resume) return shown;
  const more = (
    <Button
      key={`after ${place.after}`}
      className="my-2 self-center"
      onClick={() => setPlace({ ...place, after: place.after + 5 * AROUND })}
    >
      Show the messages in between
    </Button>
  );
  return [...shown.slice(0, gap), more, ...shown.slice(resume)];
}

/** The index of the item that shows an event: its own or, for the answer to a card, the last before it. */
function itemOf(seq: number, items: readonly Item[]): number {
  const own = items.findIndex((item) => item.seq === seq || (item.type === "card" && item.end?.seq === seq));
  return own >= 0 ? own : items.findLastIndex((item) => item.seq < seq);
}

/** Frames a row, highlights the words in it, and scrolls to the first of them. */
function Hit({ state, children }: { state: HitState; children: ReactNode }) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const row = box.current;
    const scroller = row?.closest("[data-scroller]");
    if (!row || !scroller) return;
    const ranges = rangesOf(state?.words ?? [], row);
    CSS.highlights?.set("hit", new Highlight(...ranges));
    scroller.dispatchEvent(new Event("stay"));
    // A long message scrolls inside its own box.
    for (const frame of [ranges[0]?.startContainer.parentElement, scroller]) {
      const { top } = (ranges[0] ?? row).getBoundingClientRect();
      frame?.scrollBy(0, top - frame.getBoundingClientRect().top - frame.clientHeight / 3);
    }
    return () => void CSS.highlights?.delete("hit");
  }, [state]);
  return (
    <div ref={box} aria-current="location" className="-mx-2 rounded-lg px-2 py-1.5 ring-1 ring-accent/50">
      {children}
    </div>
  );
}

function rangesOf(words: string[], within: Element): Range[] {
  const ranges: Range[] = [];
  const texts = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    for (const word of new Set(words)) {
      const start = node.textContent?.indexOf(word) ?? -1;
      if (start < 0) continue;
      const range = new Range();
      range.setStart(node, start);
      range.setEnd(node, start + word.length);
      ranges.push(range);
    }
  }
  return ranges;
}
