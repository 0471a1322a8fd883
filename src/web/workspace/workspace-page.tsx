import { useHubView } from "../live/context.tsx";
import { SettingsPage } from "../shell/settings-page.tsx";
import { Members } from "./members.tsx";

export default function WorkspacePage() {
  const { workspace, workspace_admin, user } = useHubView().account;
  return (
    <SettingsPage title="Workspace">
      <Members workspace={workspace} manager={workspace_admin || user.admin} />
    </SettingsPage>
  );
}
