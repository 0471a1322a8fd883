import { Menu } from "lucide-react";
import { createContext, type ReactNode, use } from "react";
import { Link, useLocation } from "wouter";
import type { Machine } from "../../protocol/records.ts";
import { useLists } from "../data/queries.ts";
import { useInboxCount } from "../data/runs.ts";
import { Button } from "./button.tsx";
import { Badge, Logo } from "./status.tsx";

/** What lies over the page, one at a time. `menu` is the sidebar, on a narrow screen. */
export type Overlay = "menu" | "add-machine" | "palette" | "shortcuts" | { newChatOn: Machine };

export const ShowOverlay = createContext<(overlay: Overlay | undefined) => void>(() => undefined);

/** `title` names the browser's tab. */
export function PageHeader({ title, children }: { title?: string; children?: ReactNode }) {
  const show = use(ShowOverlay);
  const { stale } = useLists();
  return (
    <header className="flex h-13 shrink-0 items-center gap-2.5 border-b px-2 md:px-4">
      <span className="relative md:hidden">
        <Button look="quiet" icon={Menu} label="Menu" onClick={() => show("menu")} />
        <InboxDot />
      </span>
      {title && <title>{`${title} · Farhand`}</title>}
      {stale && <Badge tone="warn">Not up to date</Badge>}
      {children}
    </header>
  );
}

/** The header of a page that shows no heading of its own. On a phone, it holds the only way to the menu. */
export function BareHeader({ heading }: { heading: string }) {
  return (
    <PageHeader>
      <h1 className="sr-only">{heading}</h1>
    </PageHeader>
  );
}

function InboxDot() {
  return useInboxCount() > 0 && <span className="absolute top-1 right-1 size-2 rounded-full bg-warn" />;
}

/** It keeps the count itself, so that the news of a large run redraws nothing else. */
export function InboxBadge() {
  const count = useInboxCount();
  return count > 0 && <Badge tone="warn">{count > 99 ? "99+" : count}</Badge>;
}

export function SettingsPage(props: { title: string; tabs?: ReactNode; children: ReactNode }) {
  return (
    <>
      <PageHeader title={props.title}>
        <h1 className="truncate font-semibold">{props.title}</h1>
      </PageHeader>
      {props.tabs}
      <div className="relative min-h-0 flex-1 overflow-y-auto">
        <div className="mx-auto max-w-5xl space-y-10 p-4 pb-12 md:p-8">{props.children}</div>
      </div>
    </>
  );
}

export function MachineTabs({ machine }: { machine: string }) {
  const [location] = useLocation();
  const base = `/machines/${machine}`;
  const tabs = { [base]: "Chat", [`${base}/overview`]: "Overview", [`${base}/audit`]: "Audit log" };
  return <Tabs name="Inspector" tabs={tabs} current={location} />;
}

/** `tabs` has each one's label by its address. */
export function Tabs({
  name,
  tabs,
  current,
}: {
  name: string;
  tabs: Record<string, string>;
  current: string;
}) {
  return (
    <nav aria-label={name} className="flex shrink-0 gap-4 border-b px-4 text-[13px]">
      {Object.entries(tabs).map(([href, label]) => (
        <Link
          key={href}
          href={href}
          aria-current={href === current ? "page" : undefined}
          className="-mb-px border-transparent border-b-2 py-2 text-muted hover:text-ink aria-[current]:border-accent aria-[current]:font-medium aria-[current]:text-ink"
        >
          {label}
        </Link>
      ))}
    </nav>
  );
}

/** A page with one thing to do, outside the app's frame. */
export function StandalonePage({ title, children }: { title: string; children: ReactNode }) {
  return (
    <main className="flex min-h-dvh bg-panel p-4">
      <title>{title}</title>
      <div className="m-auto w-full max-w-100 space-y-4 rounded-xl border bg-raised p-6 shadow-xs">
        <Logo className="size-9" />
        <h1 className="wrap-anywhere font-semibold text-lg">{title}</h1>
        {children}
      </div>
    </main>
  );
}
