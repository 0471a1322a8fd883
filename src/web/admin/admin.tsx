import { Lock } from "lucide-react";
import { Link, Redirect, useRoute } from "wouter";
import { KeyTable } from "../account/keys.tsx";
import { useHub } from "../data/hub.tsx";
import { useRouteQuery } from "../data/queries.ts";
import { SettingsPage } from "../ui/page.tsx";
import { Section } from "../ui/sections.tsx";
import { EmptyState } from "../ui/status.tsx";
import { Agents } from "./agents.tsx";
import { AuditLog } from "./audit-log.tsx";
import { Models } from "./models.tsx";
import { People } from "./people.tsx";
import { SingleSignOn } from "./single-sign-on.tsx";
import { Usage } from "./usage.tsx";
import { Workspaces } from "./workspaces.tsx";

const PAGES = [
  { path: "agents", title: "Agents", Page: Agents },
  { path: "people", title: "People", Page: People },
  { path: "workspaces", title: "Workspaces", Page: Workspaces },
  { path: "models", title: "Models", Page: Models },
  { path: "usage", title: "Usage", Page: Usage },
  { path: "keys", title: "Keys", Page: AllKeys },
  { path: "sso", title: "Single sign-on", Page: SingleSignOn },
  { path: "audit", title: "Audit log", Page: AuditLog },
];

export default function Admin() {
  const { user } = useHub().account;
  const [, params] = useRoute("/admin/:page/*?");
  const current = PAGES.find(({ path }) => path === params?.page);
  if (!user.admin)
    return (
      <SettingsPage title="Admin">
        <EmptyState icon={Lock} title="For admins only" text="An admin of the hub can make you one." />
      </SettingsPage>
    );
  if (!current) return <Redirect to="/admin/agents" replace />;
  const tabs = (
    <nav
      aria-label="Admin"
      className="flex shrink-0 gap-1 overflow-x-auto border-b px-2 py-1.5 [scrollbar-width:none]"
    >
      {PAGES.map(({ path, title }) => (
        <Link
          key={path}
          href={`/admin/${path}`}
          ref={path === current.path ? reveal : undefined}
          aria-current={path === current.path ? "page" : undefined}
          className="flex h-8 shrink-0 items-center rounded-md px-2.5 font-medium text-[13px] text-muted hover:text-ink aria-[current]:bg-wash aria-[current]:text-ink"
        >
          {title}
        </Link>
      ))}
    </nav>
  );
  return (
    <SettingsPage title="Admin" tabs={tabs}>
      <current.Page />
    </SettingsPage>
  );
}

/** Scrolls the current tab into view, since on a phone they don't all fit. */
function reveal(tab: HTMLElement | null): void {
  tab?.scrollIntoView({ block: "nearest", inline: "center" });
}

function AllKeys() {
  return (
    <Section
      title="Keys"
      text="Everyone's API and enrolment keys that are in force. People make their own under Account."
    >
      <KeyTable keys={useRouteQuery("keys.listAll", {})} showOwners />
    </Section>
  );
}
