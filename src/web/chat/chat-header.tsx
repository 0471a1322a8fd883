import { SquarePen } from "lucide-react";
import type { Mode } from "../../protocol/modes.ts";
import type { Machine } from "../../protocol/records.ts";
import { PageHeader } from "../shell/page-header.tsx";
import { Button } from "../ui/button.tsx";
import { PresenceDot } from "../ui/marks.tsx";

const MODE_MEANINGS: Record<Mode, string> = {
  plan: "The agent can read, and change nothing.",
  manual: "The agent asks before every change and command.",
  edit: "The agent edits files in this directory, and asks before a command.",
  auto: "The agent asks for nothing.",
};

interface Props {
  machine: Machine;
  directory?: string;
  mode?: Mode;
  model?: string | null;
  onStartAfresh?(): void;
}

export function ChatHeader({ machine, directory, mode, model, onStartAfresh }: Props) {
  const name = machine.name ?? machine.hostname;
  return (
    <PageHeader>
      <title>{`${name} · Farhand`}</title>
      <PresenceDot online={machine.online} />
      <div className="flex min-w-0 flex-1 flex-col md:flex-row md:items-baseline md:gap-3">
        <h1 className="truncate font-semibold md:max-w-1/2 md:shrink-0">{name}</h1>
        <span title={directory} className="truncate font-mono text-muted text-xs">
          {directory}
        </span>
      </div>
      {model && <span className="hidden max-w-48 truncate text-muted text-xs sm:block">{model}</span>}
      {mode && (
        <span
          title={MODE_MEANINGS[mode]}
          className="rounded-full border px-2 py-0.5 text-muted text-xs first-letter:uppercase"
        >
          {mode} mode
        </span>
      )}
      {onStartAfresh && <Button look="quiet" icon={SquarePen} label="New chat" onClick={onStartAfresh} />}
    </PageHeader>
  );
}
