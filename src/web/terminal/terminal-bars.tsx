import { Paperclip, Zap } from "lucide-react";
import type { ShellCommand } from "../../protocol/terminal.ts";
import { Button, CopyButton } from "../ui/button.tsx";

const NAME_LENGTH = 48;

export function asAttachment({ command, output, exit_code }: ShellCommand) {
  const line = command.replace(/\s+/g, " ") || "command";
  return {
    name: line.length > NAME_LENGTH ? `${line.slice(0, NAME_LENGTH - 1).toWellFormed()}…` : line,
    text: [`$ ${command}`, output, exit_code === undefined ? "[still running]" : `[exit code ${exit_code}]`]
      .filter(Boolean)
      .join("\n"),
  };
}

interface CommandBarProps {
  latest: ShellCommand | undefined;
  running: string | undefined;
  auto: boolean;
  onAuto(auto: boolean): void;
  onSend(): void;
}

/** The latest command, and the only ways in which any of a terminal reaches the chat. */
export function CommandBar({ latest, running, auto, onAuto, onSend }: CommandBarProps) {
  const finished = running === undefined ? latest : undefined;
  const command = running ?? latest?.command;
  const colour = finished && (finished.exit_code === 0 ? "text-good" : "text-bad");
  return (
    <div className="flex shrink-0 items-center gap-1 border-t py-1 pr-1.5 pl-3 text-xs">
      {command !== undefined ? (
        <p className="flex min-w-0 flex-1 gap-2 font-mono">
          <span className={`shrink-0 font-semibold ${colour ?? "text-accent"}`}>
            {finished ? `exit ${finished.exit_code}` : "running"}
          </span>
          <span className="truncate text-muted">{command}</span>
        </p>
      ) : (
        <p className="min-w-0 flex-1 truncate text-muted">Hidden from the agent</p>
      )}
      <fieldset disabled={command === undefined} aria-label="Latest command" className="flex items-center">
        <fieldset disabled={!finished}>
          <CopyButton label="Copy" text={finished ? asAttachment(finished).text : ""} />
        </fieldset>
        <Button
          look="quiet"
          icon={Paperclip}
          title="Attach this command and its output to your message"
          className="px-2!"
          onClick={onSend}
        >
          Send
        </Button>
      </fieldset>
      <Button
        look="quiet"
        icon={Zap}
        title="Attach every command to your message as it ends"
        aria-pressed={auto}
        className="px-2! aria-pressed:bg-accent/12 aria-pressed:text-accent!"
        onClick={() => onAuto(!auto)}
      >
        Auto
      </Button>
    </div>
  );
}

const TOUCH_KEYS = [
  ["Esc", "Esc", "\x1b"],
  ["Tab", "Tab", "\t"],
  ["^C", "Control C", "\x03"],
  ["^D", "Control D", "\x04"],
  ["←", "Left", "D"],
  ["↓", "Down", "B"],
  ["↑", "Up", "A"],
  ["→", "Right", "C"],
] as const;

/** The keys that a phone's keyboard lacks. */
export function TouchKeys({ onPress }: { onPress(key: string): void }) {
  return (
    <div className="pointer-coarse:flex hidden shrink-0 border-t px-1.5 py-1">
      {TOUCH_KEYS.map(([face, label, key]) => (
        <Button
          key={label}
          look="quiet"
          label={label}
          className="flex-1 px-0! font-mono"
          // The keyboard would close if the focus came here.
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => onPress(key)}
        >
          {face}
        </Button>
      ))}
    </div>
  );
}
