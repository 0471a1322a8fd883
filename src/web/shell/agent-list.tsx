import { CircleAlert, type LucideIcon, MessageSquare, Plus, SquareTerminal, Users } from "lucide-react";
import { type ReactNode, use, useDeferredValue, useEffect, useMemo, useRef, useState } from "react";
import { VList, type VListHandle } from "virtua";
import { Link, useLocation, useRoute } from "wouter";
import { nameOf, type SessionSummary } from "../../protocol/records.ts";
import { type Lists, useChat } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { count } from "../ui/format.ts";
import { ShowOverlay } from "../ui/page.tsx";
import { PresenceDot, Spinner, Stale } from "../ui/status.tsx";
import { byName, isLarge, type Row, rowsOf } from "./agent-rows.ts";

export const ROW =
  "flex h-9 min-w-0 items-center gap-2 rounded-md px-2 text-[13px] -outline-offset-2 hover:bg-wash md:h-8";

/** A section for each machine, with its chats under it. Only the rows in view are drawn. */
export function AgentList({ machines, chats, inbox }: Lists) {
  const show = use(ShowOverlay);
  const [unfolded, setUnfolded] = useState<string[]>([]);
  const waiting = useMemo(() => new Set(inbox.map(({ session }) => session)), [inbox]);
  const stale = use(Stale);
  const [typed, setTyped] = useState("");
  const large = isLarge(machines);
  const filter = useDeferredValue(large ? typed.trim() : "");
  const openChat = useChat(useRoute("/chats/:id")[1]?.id, chats).chat;
  const openMachine = useRoute("/machines/:id/*?")[1]?.id;
  const sorted = useMemo(() => byName(machines), [machines]);
  const rows = useMemo(
    () => rowsOf(sorted, chats, { waiting, unfolded, filter, openChat, openMachine }),
    [sorted, chats, waiting, unfolded, filter, openChat, openMachine],
  );

  // The list goes to what is open when that changes or moves. A person who has scrolled away is left where they are.
  const list = useRef<VListHandle>(null);
  const at = rows.findIndex((row) =>
    row.kind === "chat" ? row.chat === openChat : row.kind === "machine" && row.machine.id === openMachine,
  );
  const view = `${openChat?.id ?? openMachine} ${filter}`;
  const last = useRef({ view: "", at });
  useEffect(() => {
    const before = last.current;
    last.current = { view, at };
    if (!list.current) return;
    const { scrollOffset, viewportSize, findItemIndex, scrollToIndex } = list.current;
    const inView = (index: number) =>
      index >= findItemIndex(scrollOffset) && index <= findItemIndex(scrollOffset + viewportSize);
    if (filter) {
      if (view !== before.view && !inView(at)) scrollToIndex(0);
    } else if (at >= 0 && (view !== before.view || before.at < 0 || inView(before.at)))
      scrollToIndex(at, { align: inView(at) ? "nearest" : "center" });
  }, [view, at, filter]);

  function draw(row: Row) {
    if (row.kind === "note")
      return (
        <p key={row.text} className="px-2 pt-4 pb-1 font-medium text-muted text-xs">
          {row.text}
        </p>
      );
    const { id, online } = row.machine;
    if (row.kind === "more") {
      return (
        <button
          key={`more ${id}`}
          type="button"
          className={`${ROW} w-full pl-7.5 text-muted`}
          onClick={() => setUnfolded([...unfolded, id])}
        >
          Show {row.count} more
        </button>
      );
    }
    const mark = (
      <ChatMark chat={row.chat} online={online && !stale} waiting={waiting.has(row.chat?.id ?? "")} />
    );
    if (row.kind === "chat") {
      const [Icon, meaning] = iconOf(row.chat);
      return (
        <NavRow
          key={row.chat.id}
          href={`/chats/${row.chat.id}`}
          className={`pl-7.5 ${online ? "" : "text-muted"}`}
        >
          <Icon role="img" aria-label={meaning} className="size-3.5 shrink-0 text-muted" />
          <span className={`flex-1 truncate ${row.chat.unread ? "font-medium" : ""}`}>
            {row.chat.title || "New chat"}
          </span>
          {mark}
        </NavRow>
      );
    }
    return (
      <div key={id} className="flex items-center pt-1">
        <NavRow
          href={`/machines/${id}`}
          covers={[`/machines/${id}`]}
          className={`flex-1 font-medium ${online ? "" : "text-muted"}`}
        >
          <span className="flex w-3.5 shrink-0 justify-center">
            <PresenceDot online={online} />
          </span>
          <span className="flex-1 truncate">{nameOf(row.machine)}</span>
          {mark}
        </NavRow>
        <Button
          look="quiet"
          icon={Plus}
          label={`New chat on ${nameOf(row.machine)}`}
          disabled={!online}
          onClick={() => show({ newChatOn: row.machine })}
        />
      </div>
    );
  }

  return (
    <div className="flex h-full flex-col">
      {large && (
        <input
          type="search"
          aria-label="Filter the sidebar"
          placeholder={`Filter ${count(machines.length)} machines`}
          className="mx-2 my-1.5 h-9 shrink-0 rounded-md border bg-page px-2 text-base placeholder:text-muted md:h-7 md:text-[13px]"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
      )}
      <div className="min-h-0 flex-1">
        <VList ref={list} data={rows} role="navigation" aria-label="Agents" className="px-2">
          {draw}
        </VList>
      </div>
    </div>
  );
}

function iconOf({ shared_by, access, terminal, kind }: SessionSummary): [LucideIcon, string] {
  if (access) return [Users, shared_by ? `shared by ${shared_by}` : "shared"];
  return terminal || kind === "ask" ? [SquareTerminal, "from a terminal"] : [MessageSquare, "chat"];
}

/** What a chat most needs its person to know: that it waits for them, that it runs, or that it has news. */
function ChatMark({ chat, online, waiting }: { chat?: SessionSummary; online: boolean; waiting: boolean }) {
  if (waiting) return <CircleAlert role="img" aria-label="waiting" className="size-3.5 shrink-0 text-warn" />;
  if (chat?.running && online) return <Spinner label="running" />;
  return chat?.unread ? (
    <span role="img" aria-label="unread" className="mx-[3px] size-2 shrink-0 rounded-full bg-accent" />
  ) : null;
}

/** A link in the sidebar. It is also current at and under the paths that it `covers`. */
export function NavRow(props: { href: string; covers?: string[]; className?: string; children: ReactNode }) {
  const { href, covers = [], className = "", children } = props;
  const [location] = useLocation();
  const show = use(ShowOverlay);
  const here = location === href || covers.some((path) => `${location}/`.startsWith(`${path}/`));
  return (
    <Link
      href={href}
      onClick={() => show(undefined)}
      aria-current={here ? "page" : undefined}
      className={`${ROW} aria-[current]:bg-wash aria-[current]:font-medium ${className}`}
    >
      {children}
    </Link>
  );
}
