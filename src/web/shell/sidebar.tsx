import { type LucideIcon, MessageSquare, Plus, SquareTerminal, Users } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useRoute } from "wouter";
import type { SessionSummary } from "../../protocol/records.ts";
import { useHubView } from "../live/context.tsx";
import { Button } from "../ui/button.tsx";
import { Logo, PresenceDot, Spinner } from "../ui/marks.tsx";
import { WorkspaceSwitcher } from "../workspace/workspace-switcher.tsx";
import { AccountMenu } from "./account-menu.tsx";

const RECENT_CHATS = 15;

export function Sidebar({ onNavigate, onAddMachine }: { onNavigate(): void; onAddMachine(): void }) {
  const { machines = [], chats: all = [] } = useHubView().lists ?? {};
  const chats = all.filter(({ shared_by }) => !shared_by);
  // A machine's newest direct chat is the machine's own row.
  const current = new Map(
    chats.toReversed().flatMap((chat) => (chat.kind === "direct" ? [[chat.machine, chat]] : [])),
  );
  const others = chats.filter((chat) => chat.title && current.get(chat.machine) !== chat);

  return (
    <div className="flex h-full flex-col bg-panel">
      <div className="flex h-13 shrink-0 items-center gap-1 pr-2 pl-4">
        <Logo className="size-5" />
        <WorkspaceSwitcher />
      </div>
      <div className="min-h-0 flex-1 space-y-4 overflow-y-auto px-2 pt-1">
        <Section
          title="Machines"
          action={<Button look="quiet" icon={Plus} label="Add a machine" onClick={onAddMachine} />}
        >
          {machines.map(({ id, hostname, name, online }) => (
            <Row
              key={id}
              href={`/machines/${id}`}
              running={online && current.get(id)?.running}
              onClick={onNavigate}
            >
              <span className="flex w-3.5 justify-center">
                <PresenceDot online={online} />
              </span>
              <span className={`flex-1 truncate ${online ? "" : "text-muted"}`}>{name ?? hostname}</span>
            </Row>
          ))}
        </Section>
        <Chats
          title="Shared with you"
          icon={Users}
          chats={all.filter(({ shared_by }) => shared_by)}
          onNavigate={onNavigate}
        />
        <Chats
          title="Terminal sessions"
          icon={SquareTerminal}
          chats={others.filter(({ terminal }) => terminal)}
          onNavigate={onNavigate}
        />
        <Chats
          title="Other chats"
          icon={MessageSquare}
          chats={others.filter(({ terminal }) => !terminal)}
          onNavigate={onNavigate}
        />
      </div>
      <AccountMenu onNavigate={onNavigate} />
    </div>
  );
}

function Chats(props: { title: string; icon: LucideIcon; chats: SessionSummary[]; onNavigate(): void }) {
  const { title, icon: Icon, chats, onNavigate } = props;
  const machines = useHubView().lists?.machines;
  const [shown, setShown] = useState(RECENT_CHATS);
  if (chats.length === 0) return null;
  return (
    <Section title={title}>
      {chats.slice(0, shown).map(({ id, title, machine, running, shared_by }) => {
        const host = machines?.find((known) => known.id === machine);
        return (
          <Row key={id} href={`/chats/${id}`} running={running && host?.online} onClick={onNavigate}>
            <Icon className="size-3.5 shrink-0 text-muted" />
            <span className="flex-1 truncate">{title}</span>
            <span className="max-w-16 truncate text-muted text-xs">{shared_by ?? host?.hostname}</span>
          </Row>
        );
      })}
      {chats.length > shown && (
        <Button look="quiet" onClick={() => setShown(shown + RECENT_CHATS)}>
          Show more
        </Button>
      )}
    </Section>
  );
}

function Section({ title, action, children }: { title: string; action?: ReactNode; children: ReactNode }) {
  return (
    <nav aria-label={title}>
      <div className="flex h-8 items-center justify-between pl-2 font-medium text-muted text-xs">
        {title}
        {action}
      </div>
      {children}
    </nav>
  );
}

function Row(props: { href: string; running?: boolean; onClick(): void; children: ReactNode }) {
  const [here] = useRoute(props.href);
  return (
    <Link
      href={props.href}
      onClick={props.onClick}
      aria-current={here ? "page" : undefined}
      className="flex h-9 items-center gap-2 rounded-md px-2 text-[13px] hover:bg-wash aria-[current]:bg-wash aria-[current]:font-medium md:h-8"
    >
      {props.children}
      {props.running && <Spinner label="running" />}
    </Link>
  );
}
