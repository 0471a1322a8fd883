import { Inbox, Network, Plus, Search, Server } from "lucide-react";
import { use } from "react";
import { AgentList } from "../agents/agent-list.tsx";
import { useHubView } from "../live/context.tsx";
import { MODIFIER, PLACES } from "../palette/shortcuts.ts";
import { Button } from "../ui/button.tsx";
import { Badge, Logo } from "../ui/marks.tsx";
import { WorkspaceSwitcher } from "../workspace/workspace-switcher.tsx";
import { AccountMenu } from "./account-menu.tsx";
import { NavRow, ROW } from "./nav-row.tsx";
import { ShowOverlay } from "./overlays.ts";

const ICONS = { Inbox, Machines: Server, Fleet: Network };

export function Sidebar() {
  const { lists } = useHubView();
  const show = use(ShowOverlay);
  const waiting = lists?.inbox.length ?? 0;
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
        {PLACES.map(({ name, href }) => {
          const Icon = ICONS[name];
          return (
            <NavRow key={href} href={href}>
              <Icon className="size-3.5 text-muted" />
              <span className="flex-1">{name}</span>
              {name === "Inbox" && waiting > 0 && <Badge tone="warn">{waiting}</Badge>}
            </NavRow>
          );
        })}
      </nav>
      <h2 className="mt-4 px-4 font-medium text-muted text-xs">Agents</h2>
      <div className="min-h-0 flex-1">{lists && <AgentList {...lists} />}</div>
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
      <AccountMenu onNavigate={() => show(undefined)} />
    </div>
  );
}
