import { Pencil, ShieldOff, SquarePen, Trash2, Users } from "lucide-react";
import type { Offer } from "../../client/choices.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { PageHeader } from "../shell/page-header.tsx";
import { Button } from "../ui/button.tsx";
import { Badge, PresenceDot } from "../ui/marks.tsx";

interface Props {
  machine: Machine;
  chat?: SessionSummary;
  /** Absent: the machine has not said what it offers. */
  offer?: Offer;
  onAsk(dialog: "rename" | "delete" | "share"): void;
  onStartAfresh(): void;
}

export function ChatHeader({ machine, chat, offer, onAsk, onStartAfresh }: Props) {
  const name = machine.name ?? machine.hostname;
  const directory = chat?.directory ?? offer?.directory;
  return (
    <PageHeader>
      <title>{[chat?.title, name, "Farhand"].filter(Boolean).join(" · ")}</title>
      <PresenceDot online={machine.online} />
      <div className="flex min-w-0 flex-1 flex-col md:flex-row md:items-baseline md:gap-3">
        <h1 className="truncate font-semibold md:max-w-1/2 md:shrink-0">{name}</h1>
        <span title={directory} className="truncate font-mono text-muted text-xs">
          {directory}
        </span>
        <span className="min-w-0 flex-1 truncate text-right text-[13px] max-md:hidden">{chat?.title}</span>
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
      {chat?.title && !chat.shared_by && (
        <div className="flex">
          <Button
            look="quiet"
            icon={Users}
            label="Share chat"
            className={`max-md:w-8 max-md:px-0 ${chat.access ? "text-accent!" : ""}`}
            onClick={() => onAsk("share")}
          >
            <span className="max-md:hidden">{chat.access ? "Shared" : "Share"}</span>
          </Button>
          <Button look="quiet" icon={Pencil} label="Rename chat" onClick={() => onAsk("rename")} />
          <Button look="quiet" icon={Trash2} label="Delete chat" onClick={() => onAsk("delete")} />
          <Button look="quiet" icon={SquarePen} label="New chat" onClick={onStartAfresh} />
        </div>
      )}
    </PageHeader>
  );
}
