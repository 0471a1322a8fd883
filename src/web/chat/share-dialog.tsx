import { useLocation } from "wouter";
import { ChatAccess, type SessionSummary } from "../../protocol/records.ts";
import { useHubView, useServices } from "../live/context.tsx";
import { Tick } from "../ui/controls.tsx";
import { type Filled, FormModal } from "../ui/form.tsx";
import { Notice } from "../ui/notice.tsx";
import { Copyable } from "../ui/secret.tsx";

export function ShareDialog({
  chat,
  hostname,
  onClose,
}: {
  chat: SessionSummary;
  hostname: string;
  onClose(): void;
}) {
  const { hub } = useServices();
  const { workspace } = useHubView().account;
  const choice = (value: string) => ({
    type: "radio",
    name: "access",
    value,
    defaultChecked: value === (chat.access ?? ""),
  });
  async function share({ text }: Filled) {
    const access = ChatAccess.safeParse(text("access")).data ?? null;
    await hub.connection.call("chats.share", { session: chat.id, access });
    hub.refresh();
  }
  return (
    <FormModal title="Share this chat" submit="Save" onSubmit={share} onClose={onClose}>
      <fieldset aria-label="Access" className="space-y-3">
        <Tick
          label="Private"
          hint="It is not shared with the workspace. Messages that others have queued in it are withdrawn."
          {...choice("")}
        />
        <Tick
          label="Workspace can watch"
          hint={`Everyone in the workspace ${workspace.name} can read it as it happens.`}
          {...choice("watch")}
        />
        <Tick
          label="Workspace can drive"
          hint={`They can also send messages and stop turns. A driver is bound by ${hostname}'s rules as themselves, not as you.`}
          {...choice("drive")}
        />
      </fieldset>
      <Notice tone="info">Sharing shows the whole history, with every file and command output in it.</Notice>
      {chat.access && (
        <Copyable text={new URL(`chats/${chat.id}`, document.baseURI).href} label="Copy the link" />
      )}
    </FormModal>
  );
}

/** For an admin, when whoever shared the chat has gone. */
export function MakePrivateDialog({ chat, onClose }: { chat: SessionSummary; onClose(): void }) {
  const { hub } = useServices();
  const [, navigate] = useLocation();
  async function unshare() {
    await hub.connection.call("chats.share", { session: chat.id, access: null });
    hub.refresh();
    navigate(`/machines/${chat.machine}`);
  }
  return (
    <FormModal title="Make this chat private?" submit="Make private" onSubmit={unshare} onClose={onClose}>
      <p className="text-muted leading-relaxed">
        {chat.shared_by} shared it, and no longer has access here. The workspace will stop seeing it, and so
        will you. It is not deleted.
      </p>
    </FormModal>
  );
}
