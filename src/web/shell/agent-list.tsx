import { CircleAlert, type LucideIcon, MessageSquare, Plus, SquareTerminal, Users } from "lucide-react";
import { type ReactNode, use, useMemo, useState } from "react";
import { VList } from "virtua";
import { Link, useLocation } from "wouter";
import { type Machine, nameOf, type SessionSummary } from "../../protocol/records.ts";
import { directChats } from "../data/lists.ts";
import type { Lists } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { ShowOverlay } from "../ui/page.tsx";
import { PresenceDot, Spinner } from "../ui/status.tsx";

export const ROW =
  "flex h-9 min-w-0 items-center gap-2 rounded-md px-2 text-[13px] -outline-offset-2 hover:bg-wash md:h-8";
const CHATS_SHOWN = 5;

type Row = { machine: Machine } & (
  | { kind: "machine"; chat?: SessionSummary }
  | { kind: "chat"; chat: SessionSummary }
  | { kind: "more"; count: number }
);

/** A section for each machine, with its chats under it. Only the rows in view are drawn. */
export function AgentList({ machines, chats, inbox }: Lists) {
  const show = use(ShowOverlay);
  const [unfolded, setUnfolded] = useState<string[]>([]);
  const waiting = useMemo(() => new Set(inbox.map(({ session }) => session)), [inbox]);
  const rows = useMemo(
    () => rowsOf(machines, chats, waiting, unfolded),
    [machines, chats, waiting, unfolded],
  );

  function draw(row: Row) {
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
    const mark = <ChatMark chat={row.chat} online={online} waiting={waiting.has(row.chat?.id ?? "")} />;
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
        <NavRow href={`/machines/${id}`} deep className={`flex-1 font-medium ${online ? "" : "text-muted"}`}>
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
    <VList data={rows} role="navigation" aria-label="Agents" className="px-2">
      {draw}
    </VList>
  );
}

function rowsOf(
  machines: Machine[],
  chats: SessionSummary[],
  waiting: Set<string>,
  unfolded: string[],
): Row[] {
  const direct = directChats(chats);
  const byMachine = new Map<string, SessionSummary[]>();
  for (const chat of chats) {
    // A chat with no title gets a row only if a person made it here on purpose.
    const listed = chat.title ? direct.get(chat.machine) !== chat : chat.kind === "agent" && !chat.terminal;
    if (listed) byMachine.set(chat.machine, byMachine.get(chat.machine)?.concat(chat) ?? [chat]);
  }
  return machines.flatMap((machine): Row[] => {
    const own = byMachine.get(machine.id)?.sort((a, b) => b.updated.localeCompare(a.updated)) ?? [];
    const shown = own.filter(
      (chat, at) => at < CHATS_SHOWN || unfolded.includes(machine.id) || chat.unread || waiting.has(chat.id),
    );
    const count = own.length - shown.length;
    return [
      { kind: "machine", machine, chat: direct.get(machine.id) },
      ...shown.map((chat): Row => ({ kind: "chat", machine, chat })),
      ...(count > 0 ? [{ kind: "more", machine, count } as const] : []),
    ];
  });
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

/** A link in the sidebar. With `deep`, it is also current on the pages under it. */
export function NavRow(props: { href: string; deep?: boolean; className?: string; children: ReactNode }) {
  const { href, deep, className = "", children } = props;
  const [location] = useLocation();
  const show = use(ShowOverlay);
  const here = location === href || (deep && location.startsWith(`${href}/`));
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
