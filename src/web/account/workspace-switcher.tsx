import { Check, ChevronsUpDown } from "lucide-react";
import { useHub } from "../data/hub.tsx";
import { useAction, useRouteQuery } from "../data/queries.ts";
import { CloseDialog, Modal } from "../ui/dialog.tsx";
import { Menu, MenuItem } from "../ui/menu.tsx";
import { ErrorNotice, Spinner } from "../ui/status.tsx";

/** With `stay`, the same page is loaded again in the other workspace. Unsent messages wait for the way back. */
export async function switchWorkspace(
  hub: Pick<ReturnType<typeof useHub>, "request">,
  workspace: string,
  { stay = false },
): Promise<void> {
  await hub.request("session.switch", { workspace });
  if (stay) location.reload();
  else location.assign(document.baseURI);
}

export function WorkspaceSwitcher({ stay }: { stay?: boolean }) {
  const { account, request } = useHub();
  const { mutate, error, reset } = useAction({ skipRefresh: true });
  const choose = (workspace: string) => mutate(() => switchWorkspace({ request }, workspace, { stay }));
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
        <WorkspaceItems current={account.workspace.id} onChoose={choose} />
      </Menu>
      {error && (
        <CloseDialog value={reset}>
          <Modal title="The workspace was not switched">
            <ErrorNotice error={error} />
          </Modal>
        </CloseDialog>
      )}
    </>
  );
}

function WorkspaceItems({ current, onChoose }: { current: string; onChoose(id: string): void }) {
  const { data, error } = useRouteQuery("account.get", {});
  if (!data || error)
    return <div className="p-2 text-muted text-xs">{error?.message ?? <Spinner label="Loading" />}</div>;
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
