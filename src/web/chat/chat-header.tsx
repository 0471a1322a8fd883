import { Download, Lock, Pencil, ShieldOff, SquarePen, SquareTerminal, Trash2, Users } from "lucide-react";
import type { Offer } from "../../present/settings.ts";
import { type Machine, nameOf, type SessionSummary } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { Button } from "../ui/button.tsx";
import { MenuItem, RowMenu } from "../ui/menu.tsx";
import { PageHeader } from "../ui/page.tsx";
import { Badge, PresenceDot } from "../ui/status.tsx";
import type { ChatDialog } from "./chat-dialogs.tsx";

const WORDS_IF_WIDE = "aria-pressed:bg-wash max-lg:w-8 max-lg:px-0";

interface Props {
  machine: Machine;
  chat?: SessionSummary;
  /** Absent: the machine has not said what it offers. */
  offer?: Offer;
  onDialog(dialog: ChatDialog): void;
  onStartAfresh(): void;
  onExport(): void;
  terminalOpen: boolean;
  /** Absent: this chat can have no terminal. */
  onToggleTerminal?(): void;
}

export function ChatHeader({ machine, chat, offer, terminalOpen, ...on }: Props) {
  const name = nameOf(machine);
  const { workspace_admin } = useHub().account;
  const own = !chat?.shared_by;
  const directory = chat?.directory ?? offer?.directory;
  return (
    <PageHeader title={chat?.title ? `${chat.title} · ${name}` : name}>
      <PresenceDot online={machine.online} />
      {/* On a phone the title has the first line, and the machine and its directory share the second. */}
      <div className="flex min-w-0 flex-1 flex-col-reverse md:flex-row md:items-baseline md:gap-3">
        <div className="flex min-w-0 items-baseline gap-1.5 md:contents">
          <h1
            className={`max-w-2/3 shrink-0 truncate font-semibold md:max-w-1/2 ${chat?.title ? "max-md:text-xs" : ""}`}
          >
            {name}
          </h1>
          <span dir="rtl" title={directory} className="truncate font-mono text-muted text-xs">
            <bdi dir="ltr">{directory}</bdi>
          </span>
        </div>
        <span className="min-w-0 truncate text-[13px] md:flex-1 md:text-right">{chat?.title}</span>
      </div>
      {offer?.unconfined_because && (
        <span
          title={`Commands are not confined: ${offer.unconfined_because}.`}
          className="flex shrink-0 items-center gap-1 text-warn text-xs"
        >
          <ShieldOff className="size-3.5" />
          <span className="max-sm:sr-only">No sandbox</span>
        </span>
      )}
      {chat?.shared_by && (
        <Badge>
          <span className="block max-w-32 truncate">Shared by {chat.shared_by}</span>
        </Badge>
      )}
      <div className="flex">
        {on.onToggleTerminal && (
          <Button
            look="quiet"
            icon={SquareTerminal}
            label="Terminal"
            aria-pressed={terminalOpen}
            className={WORDS_IF_WIDE}
            onClick={on.onToggleTerminal}
          >
            <span className="max-lg:hidden">Terminal</span>
          </Button>
        )}
        {own && chat?.title && (
          <Button
            look="quiet"
            icon={Users}
            label="Share chat"
            className={`${WORDS_IF_WIDE} ${chat.access ? "text-accent!" : ""}`}
            onClick={() => on.onDialog("share")}
          >
            <span className="max-lg:hidden">{chat.access ? "Shared" : "Share"}</span>
          </Button>
        )}
        {chat && (
          <RowMenu of="this chat">
            {own && (
              <MenuItem icon={SquarePen} onClick={on.onStartAfresh}>
                {chat.kind === "direct" ? "Start afresh" : "New chat here"}
              </MenuItem>
            )}
            {own && (
              <MenuItem icon={Pencil} onClick={() => on.onDialog("rename")}>
                Rename
              </MenuItem>
            )}
            <MenuItem icon={Download} onClick={on.onExport}>
              Export as Markdown
            </MenuItem>
            {!own && chat.sharer_gone && workspace_admin && (
              <MenuItem icon={Lock} onClick={() => on.onDialog("unshare")}>
                Make private
              </MenuItem>
            )}
            {own && (
              <MenuItem icon={Trash2} danger onClick={() => on.onDialog("delete")}>
                Delete
              </MenuItem>
            )}
          </RowMenu>
        )}
      </div>
    </PageHeader>
  );
}
