import { ChevronsUpDown, CircleUser, LogOut, Settings, Users } from "lucide-react";
import { useLocation } from "wouter";
import { forgetDrafts } from "../composer/drafts.ts";
import { request } from "../live/api.ts";
import { useHubView } from "../live/context.tsx";
import { restart } from "../live/restart.ts";
import { Menu, MenuItem, MenuLine } from "../ui/menu.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";

export function AccountMenu({ onNavigate }: { onNavigate(): void }) {
  const { account } = useHubView();
  const { name, admin } = account.user;
  const [, navigate] = useLocation();
  const { problem, run } = useAction();
  const goTo = (path: string) => () => {
    navigate(path);
    onNavigate();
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
      {problem && <Notice tone="error">{problem}</Notice>}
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
        <MenuLine />
        <MenuItem
          icon={LogOut}
          onClick={() =>
            run(() =>
              request("session.end", {}, account)
                .then(forgetDrafts)
                .then(() => restart()),
            )
          }
        >
          Sign out
        </MenuItem>
      </Menu>
    </div>
  );
}
