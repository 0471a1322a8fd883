import { Check } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import type { SettingsChange } from "../../client/session.ts";
import type { Setting, SettingChoice } from "../../present/settings.ts";
import { ChatAccess, type SessionSummary } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { Button, Copyable } from "../ui/button.tsx";
import { Checkbox } from "../ui/controls.tsx";
import { Modal } from "../ui/dialog.tsx";
import { Field, FormModal, type FormValues } from "../ui/form.tsx";
import { Notice } from "../ui/status.tsx";
import { SETTING_NAMES } from "./composer-controls.tsx";
import type { useChatActions } from "./use-chat.ts";

interface Closing {
  onClose(): void;
}

export type ChatDialog = Setting | "rename" | "delete" | "share" | "unshare";

interface Props extends Closing {
  dialog: ChatDialog;
  chat: SessionSummary | undefined;
  hostname: string;
  choices: Record<Setting, SettingChoice[]>;
  actions: ReturnType<typeof useChatActions>;
}

export function ChatDialogs({ dialog, chat, hostname, choices, actions, onClose }: Props) {
  switch (dialog) {
    case "share":
      return chat && <ShareDialog chat={chat} hostname={hostname} onClose={onClose} />;
    case "unshare":
      return chat && <MakePrivateDialog chat={chat} onClose={onClose} />;
    case "rename":
      return (
        <RenameDialog
          title={chat?.title ?? ""}
          onRename={(title) => actions.rename(title, onClose)}
          onClose={onClose}
        />
      );
    case "delete":
      return <DeleteDialog hostname={hostname} onDelete={() => actions.delete(onClose)} onClose={onClose} />;
    default:
      return (
        <ChoiceDialog
          title={SETTING_NAMES[dialog]}
          choices={choices[dialog]}
          onSwitch={(change) => actions.switchTo(change, onClose)}
          onClose={onClose}
        />
      );
  }
}

function ChoiceDialog(
  props: Closing & { title: string; choices: SettingChoice[]; onSwitch(change: SettingsChange): void },
) {
  return (
    <Modal title={props.title} onClose={props.onClose}>
      <div className="space-y-1">
        {props.choices.map(({ name, label, description, change, current, disabled }) => (
          <button
            key={name}
            type="button"
            disabled={disabled}
            aria-pressed={current}
            className="flex w-full items-center gap-3 rounded-md px-3 py-2 text-left text-[13px] enabled:hover:bg-wash disabled:opacity-45"
            onClick={() => props.onSwitch(change)}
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

function RenameDialog({
  title,
  onRename,
  onClose,
}: Closing & { title: string; onRename(title: string): void }) {
  const [typed, setTyped] = useState(title);
  return (
    <Modal title="Rename this chat" onClose={onClose}>
      <form className="space-y-4" action={() => onRename(typed)}>
        <Field
          label="Title"
          autoFocus
          required
          maxLength={80}
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        <Button type="submit" look="primary">
          Rename
        </Button>
      </form>
    </Modal>
  );
}

function DeleteDialog({ hostname, onDelete, onClose }: Closing & { hostname: string; onDelete(): void }) {
  return (
    <Modal title="Delete this chat?" onClose={onClose}>
      <p className="text-muted leading-relaxed">
        It goes from the hub and from {hostname} for good, with its attachments. A running turn is stopped,
        and its background jobs and its shell are ended, with whatever runs in them. The files that it changed
        stay as they are.
      </p>
      <div className="flex gap-2">
        <Button look="primary" onClick={onDelete}>
          Delete
        </Button>
        <Button onClick={onClose}>Keep it</Button>
      </div>
    </Modal>
  );
}

function ShareDialog({ chat, hostname, onClose }: Closing & { chat: SessionSummary; hostname: string }) {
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
    <FormModal title="Share this chat" submit="Save" onSubmit={share} onClose={onClose}>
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
function MakePrivateDialog({ chat, onClose }: { chat: SessionSummary; onClose(): void }) {
  const { connection } = useHub();
  const [, navigate] = useLocation();
  async function unshare() {
    await connection.call("chats.share", { session: chat.id, access: null });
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
