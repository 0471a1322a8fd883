import { Check, ChevronsUpDown } from "lucide-react";
import { request } from "../live/api.ts";
import { useHubView } from "../live/context.tsx";
import { restart } from "../live/restart.ts";
import { useQuery } from "../live/use-query.ts";
import { Spinner } from "../ui/marks.tsx";
import { Menu, MenuItem } from "../ui/menu.tsx";
import { Modal } from "../ui/modal.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";

/** With `stay`, the same page is loaded again in the other workspace. */
export function WorkspaceSwitcher({ stay }: { stay?: boolean }) {
  const { account } = useHubView();
  const { problem, run, dismiss } = useAction();
  const switchTo = (workspace: string) =>
    run(async () => {
      await request("session.switch", { workspace }, account);
      restart(stay ? location.pathname + location.search : undefined);
    });
  const trigger = (
    <button
      type="button"
      aria-label={`Workspace: ${account.workspace.name}`}
      className="flex h-8 min-w-0 max-w-full items-center gap-1.5 rounded-md px-2 font-medium text-[13px] hover:bg-wash"
    >
      <span className="truncate">{account.workspace.name}</span>
      <ChevronsUpDown className="size-3.5 shrink-0 text-muted" />
    </button>
  );
  return (
    <>
      <Menu trigger={trigger}>
        <Choices current={account.workspace.id} onChoose={switchTo} />
      </Menu>
      {problem && (
        <Modal title="The workspace was not switched" onClose={dismiss}>
          <Notice tone="error">{problem}</Notice>
        </Modal>
      )}
    </>
  );
}

/** Mounted each time that the menu opens, so a workspace that was joined meanwhile is there. */
function Choices({ current, onChoose }: { current: string; onChoose(id: string): void }) {
  const { data, problem } = useQuery("account.get", {});
  if (!data) return <div className="p-2 text-muted text-xs">{problem ?? <Spinner label="Loading" />}</div>;
  const reachable = data.workspaces.filter(({ id }) => data.full_sign_in || id === current);
  return (
    <>
      {reachable.map(({ id, name }) => (
        <MenuItem key={id} onClick={() => id === current || onChoose(id)}>
          <span className="flex-1 truncate">{name}</span>
          {id === current && (
            <Check role="img" aria-label="current" className="size-4 shrink-0 text-accent" />
          )}
        </MenuItem>
      ))}
      {reachable.length < data.workspaces.length && (
        <p className="max-w-56 p-2 text-muted text-xs leading-5">
          An API key is for one workspace. To reach your others, sign in with a password or single sign-on.
        </p>
      )}
    </>
  );
}
