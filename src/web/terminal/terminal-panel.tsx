import { Power, SquareTerminal, X } from "lucide-react";
import { useRef, useState } from "react";
import { randomId } from "../../base/ids.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import type { ShellCommand } from "../../protocol/terminal.ts";
import { Unlock } from "../cards/password-focus.tsx";
import type { DraftStore } from "../data/drafts.ts";
import { useHub } from "../data/hub.tsx";
import { useAction } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { ErrorNotice, Notice, Spinner } from "../ui/status.tsx";
import { asAttachment, CommandBar, TouchKeys } from "./terminal-bars.tsx";
import { type TerminalState, useTerminal } from "./use-terminal.ts";

export interface PanelProps {
  machine: Machine;
  /** Undefined: a direct chat that has no message yet. */
  session: string | undefined;
  /** Where a command is attached. */
  draft: DraftStore;
  onClose(): void;
}

/** A shell beside a chat. Closing the panel leaves the shell running. */
export default function TerminalPanel(props: PanelProps) {
  const [attempt, setAttempt] = useState(0);
  return <Attached key={attempt} {...props} onReopen={() => setAttempt(attempt + 1)} />;
}

function Attached({ machine, session, draft, onClose, onReopen }: PanelProps & { onReopen(): void }) {
  const [auto, setAuto] = useState(false);
  const [confirming, setConfirming] = useState(false);
  const closeButton = useRef<HTMLButtonElement>(null);
  const attach = (command: ShellCommand) =>
    draft.change({ clips: [...draft.get().clips, { ...asAttachment(command), id: randomId() }] });
  const { screen, state, press, focus, current, end } = useTerminal({
    machine: machine.id,
    session,
    onCommand: (command) => auto && attach(command),
    onLeave: () => closeButton.current?.focus(),
  });
  const ending = useAction({ skipRefresh: true });
  const { directory, failure, exitCode, latest, overflows } = state;
  const shown = directory !== undefined;
  const sending = useAction({ skipRefresh: true });
  const send = () => sending.mutate(() => current().then((command) => command && attach(command)));
  const running = shown && !failure && exitCode === undefined;
  const confirm = (asking: boolean) => {
    setConfirming(asking);
    if (!asking) focus();
  };
  const endButtons = (
    <div className="flex gap-1.5">
      <Button disabled={ending.isPending} onClick={() => ending.mutate(end)}>
        End
      </Button>
      <Button disabled={ending.isPending} onClick={() => ending.mutate(() => end().then(onReopen))}>
        Restart
      </Button>
      <Button look="quiet" onClick={() => confirm(false)}>
        Cancel
      </Button>
    </div>
  );

  return (
    <section aria-label="Terminal" className="flex size-full min-h-0 min-w-0 flex-col bg-panel">
      <header className="flex min-h-10 shrink-0 items-center gap-2 border-b pr-1.5 pl-3 text-[13px]">
        {shown || failure ? (
          <SquareTerminal className="size-4 shrink-0 text-muted" />
        ) : (
          <Spinner label="Opening the terminal" />
        )}
        <span className="max-w-2/5 shrink-0 truncate font-medium">{nameOf(machine)}</span>
        {/* Right to left, so that a long path loses its start. */}
        <span dir="rtl" title={directory} className="min-w-0 truncate font-mono text-muted text-xs">
          <bdi dir="ltr">{directory}</bdi>
        </span>
        <div className="ml-auto flex">
          <Button
            look="quiet"
            icon={Power}
            label="End or restart the shell"
            disabled={!running}
            onClick={() => confirm(!confirming)}
          />
          <Button ref={closeButton} look="quiet" icon={X} label="Close the terminal" onClick={onClose} />
        </div>
      </header>
      <div className="relative min-h-0 flex-1">
        <div
          ref={screen}
          className={`absolute inset-x-0 top-2 bottom-1 bg-panel text-ink [&_.xterm-viewport]:hidden [&_.xterm]:w-fit [&_.xterm]:min-w-full [&_.xterm]:pl-8 ${overflows ? "overflow-auto" : "overflow-hidden"} ${failure && !shown ? "invisible" : ""}`}
        />
        {/* Over the screen, since taking room from it would resize the shell. */}
        <div
          className={`absolute inset-x-2 z-10 space-y-2 *:rounded-lg *:bg-raised *:shadow-sm ${shown && !running ? "bottom-2" : "top-2"}`}
        >
          <div className="empty:hidden">
            <TerminalStatus machine={machine} state={state} onReopen={onReopen} />
          </div>
          <div className="empty:hidden">
            <ErrorNotice error={sending.error} />
          </div>
          {running && confirming && (
            <div>
              <Notice tone={ending.error ? "error" : "warning"} action={endButtons}>
                {ending.error?.message ?? "This stops the shell and all that runs in it."}
              </Notice>
            </div>
          )}
        </div>
        {running && overflows && (
          <p className="pointer-events-none absolute top-2 right-2 z-9 rounded-md border bg-raised px-2 py-1 text-muted text-xs">
            Sized for another window. Type to fit it here.
          </p>
        )}
      </div>
      <TouchKeys onPress={press} />
      <CommandBar
        latest={latest}
        running={running ? state.running : undefined}
        auto={auto}
        onAuto={setAuto}
        onSend={send}
      />
    </section>
  );
}

/** Why typing does nothing right now, and what to do about it. */
function TerminalStatus(props: { machine: Machine; state: TerminalState; onReopen(): void }) {
  const { machine, state, onReopen } = props;
  const { failure, exitCode, unreachable, directory } = state;
  const { lostSince } = useHub();
  const button = (text: string) => <Button onClick={onReopen}>{text}</Button>;
  if (failure?.kind === "password_required") return <Unlock machine={machine} onUnlocked={onReopen} />;
  if (failure) {
    const gone = failure.kind === "not_found" && directory !== undefined;
    return (
      <Notice tone={gone ? "info" : "error"} action={button(gone ? "New shell" : "Try again")}>
        {failure.message}
      </Notice>
    );
  }
  if (exitCode !== undefined) {
    return (
      <Notice tone="info" action={button("New shell")}>
        The shell has ended{exitCode === 0 ? "" : `, with status ${exitCode}`}.
      </Notice>
    );
  }
  if (!unreachable) return null;
  const lost = lostSince === undefined ? nameOf(machine) : "The hub";
  return <Notice tone="warning">{lost} is out of reach. What you type is sent when it is back.</Notice>;
}
