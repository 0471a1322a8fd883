import { Check } from "lucide-react";
import { use } from "react";
import { useLocation } from "wouter";
import { capitalised, type Setting, type SettingChoice } from "../../present/settings.ts";
import { ChatAccess, type SessionSummary } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { Button, Copyable } from "../ui/button.tsx";
import { Checkbox } from "../ui/controls.tsx";
import { CloseDialog, Modal } from "../ui/dialog.tsx";
import { Confirm, Field, Form, FormModal, type FormValues } from "../ui/form.tsx";
import { Notice } from "../ui/status.tsx";
import { WorkButton } from "../ui/work-button.tsx";
import type { useChatActions } from "./use-chat.ts";

export type ChatDialog = Setting | "rename" | "delete" | "share" | "unshare";

interface Props {
  dialog: ChatDialog;
  chat: SessionSummary | undefined;
  hostname: string;
  choices: Record<Setting, SettingChoice[]>;
  actions: ReturnType<typeof useChatActions>;
}

export function ChatDialogs({ dialog, chat, hostname, choices, actions }: Props) {
  const close = use(CloseDialog);
  switch (dialog) {
    case "share":
      return chat && <ShareDialog chat={chat} hostname={hostname} />;
    case "unshare":
      return chat && <MakePrivateDialog chat={chat} />;
    case "rename":
      return (
        <Modal title="Rename this chat">
          <Form submit="Rename" onSubmit={({ text }) => actions.rename(text("title")).then(close)}>
            <Field label="Title" name="title" required maxLength={80} defaultValue={chat?.title} />
          </Form>
        </Modal>
      );
    case "delete":
      return (
        <Modal title="Delete this chat?">
          <p className="text-muted leading-relaxed">
            It goes from the hub and from {hostname} for good, with its attachments. A running turn is
            stopped, and its background jobs and its shell are ended, with whatever runs in them. The files
            that it changed stay as they are.
          </p>
          <div className="flex gap-2">
            <WorkButton look="primary" onClick={() => actions.delete().then(close)}>
              Delete
            </WorkButton>
            <Button onClick={close}>Keep it</Button>
          </div>
        </Modal>
      );
    default:
      return (
        <Modal title={capitalised(dialog)}>
          <div className="space-y-1">
            {choices[dialog].map(({ name, label, description, change, current, disabled }) => (
              <button
                key={name}
                type="button"
                disabled={disabled}
                aria-pressed={current}
                className="flex w-full items-center gap-3 rounded-md px-3 py-2 text-left text-[13px] enabled:hover:bg-wash disabled:opacity-45"
                onClick={() => actions.switchTo(change).then(close)}
              >
                <span className="font-medium">{label}</span>
                <span className="flex-1 text-muted">{description}</span>
                {current && <Check className="size-4 shrink-0 text-accent" />}
              </button>
            ))}
          </div>
        </Modal>
      );
  }
}

function ShareDialog({ chat, hostname }: { chat: SessionSummary; hostname: string }) {
  const { connection, account } = useHub();
  const choice = (value: string) => ({
    type: "radio",
    name: "access",
    value,
    defaultChecked: value === (chat.access ?? ""),
  });
  async function share({ text }: FormValues) {
    const access = ChatAccess.safeParse(text("access")).data ?? null;
    await connection.call("chats.share", { session: chat.id, access });
  }
  return (
    <FormModal title="Share this chat" submit="Save" onSubmit={share}>
      <fieldset aria-label="Access" className="space-y-3">
        <Checkbox
          label="Private"
          hint="It is not shared with the workspace. Messages that others have queued in it are withdrawn."
          {...choice("")}
        />
        <Checkbox
          label="Workspace can watch"
          hint={`Everyone in the workspace ${account.workspace.name} can read it as it happens.`}
          {...choice("watch")}
        />
        <Checkbox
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

/** Lets an admin unshare a chat whose owner has lost access. */
function MakePrivateDialog({ chat }: { chat: SessionSummary }) {
  const { connection } = useHub();
  const [, navigate] = useLocation();
  async function unshare() {
    await connection.call("chats.share", { session: chat.id, access: null });
    navigate(`/machines/${chat.machine}`);
  }
  return (
    <Confirm title="Make this chat private?" submit="Make private" danger={false} onSubmit={unshare}>
      {chat.shared_by} shared it, and no longer has access here. The workspace will stop seeing it, and so
      will you. It is not deleted.
    </Confirm>
  );
}
