import { ShieldOff, SquarePen } from "lucide-react";
import type { Params, Result } from "../../protocol/api.ts";
import { MODES, Mode } from "../../protocol/modes.ts";
import type { Machine } from "../../protocol/records.ts";
import type { Transcript } from "../../protocol/transcript.ts";
import { useHubView } from "../live/context.tsx";
import { PageHeader } from "../shell/page-header.tsx";
import { Button } from "../ui/button.tsx";
import { PresenceDot } from "../ui/marks.tsx";

const MODE_NAMES: Record<Mode, { name: string; meaning: string }> = {
  plan: { name: "Plan", meaning: "The agent can read, and change nothing." },
  manual: { name: "Manual", meaning: "The agent asks before every change." },
  edit: { name: "Edit", meaning: "The agent edits files in this directory, and asks before other changes." },
  auto: { name: "Auto", meaning: "The agent asks only to go beyond the roots." },
};

const SELECT =
  "field-sizing-content h-8 truncate rounded-md bg-page px-1.5 text-muted text-xs enabled:hover:bg-wash";

export type Switch = Pick<Params<"session.configure">, "mode" | "model">;

interface Props {
  machine: Machine;
  directory?: string;
  transcript: Transcript;
  /** Absent: the machine has not said what it offers. */
  offer?: Result<"machine.describe">;
  onSwitch(change: Switch): void;
  onStartAfresh?(): void;
}

export function ChatHeader({ machine, directory, transcript, offer, onSwitch, onStartAfresh }: Props) {
  const { hub } = useHubView().account;
  const name = machine.name ?? machine.hostname;
  const mode = transcript.mode ?? offer?.mode;
  const usual = offer && (offer.model ?? (hub.default_model && `hub/${hub.default_model}`));
  const models = new Set(
    [usual, transcript.model, ...hub.models.map((lent) => `hub/${lent}`)].flatMap((model) => model || []),
  );
  const unreachable = !offer || !machine.online;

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
      {offer?.unconfined_because && (
        <span
          title={`Commands are not confined: ${offer.unconfined_because}.`}
          className="flex items-center gap-1 text-warn text-xs"
        >
          <ShieldOff className="size-3.5" />
          <span className="max-sm:sr-only">No sandbox</span>
        </span>
      )}
      {usual && (
        <select
          aria-label="Model"
          disabled={unreachable || models.size < 2}
          className={`${SELECT} max-w-20 sm:max-w-48 ${models.size < 2 ? "appearance-none max-sm:hidden" : ""}`}
          value={transcript.model ?? usual}
          onChange={({ target }) => onSwitch({ model: target.value === usual ? null : target.value })}
        >
          {[...models].map((model) => (
            <option key={model}>{model}</option>
          ))}
        </select>
      )}
      {mode && (
        <select
          aria-label="Mode"
          title={
            transcript.lowered
              ? `Lowered from ${transcript.lowered.from}: ${transcript.lowered.reason}`
              : MODE_NAMES[mode].meaning
          }
          disabled={unreachable}
          className={`${SELECT} shrink-0 border`}
          value={mode}
          onChange={({ target }) => onSwitch({ mode: Mode.parse(target.value) })}
        >
          {MODES.map((choice, rank) => {
            const tooHigh = rank > MODES.indexOf(offer?.max_mode ?? "auto");
            const remark =
              choice === mode && transcript.lowered ? " (lowered)" : tooHigh ? " (above max_mode)" : "";
            return (
              <option key={choice} value={choice} disabled={tooHigh}>
                {MODE_NAMES[choice].name + remark}
              </option>
            );
          })}
        </select>
      )}
      {onStartAfresh && <Button look="quiet" icon={SquarePen} label="New chat" onClick={onStartAfresh} />}
    </PageHeader>
  );
}
