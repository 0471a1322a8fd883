import { ChevronsUpDown, CircleUser, LogOut, Plus, Search, Settings, Users } from "lucide-react";
import { use } from "react";
import { useLocation } from "wouter";
import { WorkspaceSwitcher } from "../account/workspace-switcher.tsx";
import { signOut } from "../data/api.ts";
import { useHub } from "../data/hub.tsx";
import { useAction, useLists } from "../data/queries.ts";
import { FLEET_TABS } from "../fleet/fleet-tabs.tsx";
import { Button } from "../ui/button.tsx";
import { Menu, MenuItem, MenuSeparator } from "../ui/menu.tsx";
import { InboxBadge, ShowOverlay } from "../ui/page.tsx";
import { ErrorNotice, Logo } from "../ui/status.tsx";
import { AgentList, NavRow, ROW } from "./agent-list.tsx";
import { MAIN_PAGES, MODIFIER } from "./shortcuts.tsx";

export function Sidebar() {
  const { lists, stale } = useLists();
  const show = use(ShowOverlay);
  return (
    <div className="flex h-full flex-col bg-panel">
      <div className="flex h-13 shrink-0 items-center gap-1 pr-2 pl-4">
        <Logo className="size-5" />
        <WorkspaceSwitcher />
      </div>
      <nav aria-label="Pages" className="px-2">
        <button type="button" className={`${ROW} w-full`} onClick={() => show("palette")}>
          <Search className="size-3.5 text-muted" />
          <span className="flex-1 text-left">Search</span>
          <kbd className="font-sans text-[11px] text-muted max-md:hidden">{MODIFIER} K</kbd>
        </button>
        {MAIN_PAGES.map(({ name, href, Icon }) => (
          <NavRow key={href} href={href} covers={name === "Fleet" ? Object.keys(FLEET_TABS) : []}>
            <Icon className="size-3.5 text-muted" />
            <span className="flex-1">{name}</span>
            {name === "Inbox" && <InboxBadge />}
          </NavRow>
        ))}
      </nav>
      <h2 className="mt-4 px-4 font-medium text-muted text-xs">Agents</h2>
      <div className={`min-h-0 flex-1 ${stale ? "grayscale" : ""}`}>{lists && <AgentList {...lists} />}</div>
      <div className="px-2 pb-1">
        <Button
          look="quiet"
          icon={Plus}
          className="w-full justify-start! px-2!"
          onClick={() => show("add-machine")}
        >
          Add a machine
        </Button>
      </div>
      <AccountMenu />
    </div>
  );
}

function AccountMenu() {
  const show = use(ShowOverlay);
  const { account } = useHub();
  const { name, admin } = account.user;
  const [, navigate] = useLocation();
  const { mutate, error } = useAction({ skipRefresh: true });
  const goTo = (path: string) => () => {
    navigate(path);
    show(undefined);
  };
  const trigger = (
    <button
      type="button"
      aria-label={`Account: ${name}`}
      className="flex h-9 w-full items-center gap-2 rounded-md px-2 text-left text-[13px] hover:bg-wash"
    >
      <span
        data-initial={[...name][0]}
        className="flex size-5 shrink-0 items-center justify-center rounded-full bg-accent/15 font-semibold text-[10px] text-accent uppercase before:content-[attr(data-initial)]"
      />
      <span className="flex-1 truncate">{name}</span>
      <ChevronsUpDown className="size-3.5 shrink-0 text-muted" />
    </button>
  );
  return (
    <div className="shrink-0 space-y-2 border-t p-2">
      <ErrorNotice error={error} />
      <Menu trigger={trigger}>
        <MenuItem icon={CircleUser} onClick={goTo("/account")}>
          Account
        </MenuItem>
        <MenuItem icon={Users} onClick={goTo("/workspace")}>
          Workspace
        </MenuItem>
        {admin && (
          <MenuItem icon={Settings} onClick={goTo("/admin")}>
            Admin
          </MenuItem>
        )}
        <MenuSeparator />
        <MenuItem icon={LogOut} onClick={() => mutate(() => signOut("session.end", account))}>
          Sign out
        </MenuItem>
      </Menu>
    </div>
  );
}
