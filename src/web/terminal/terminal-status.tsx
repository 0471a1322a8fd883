import type { Machine } from "../../protocol/records.ts";
import { nameOf } from "../../protocol/records.ts";
import { PasswordForm } from "../cards/password.tsx";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/notice.tsx";
import type { TerminalState } from "./use-terminal.ts";

/** Why typing does nothing right now, and what to do about it. */
export function TerminalStatus(props: { machine: Machine; state: TerminalState; onReopen(): void }) {
  const { machine, state, onReopen } = props;
  const { failure, exitCode, unreachable, directory } = state;
  const button = (text: string) => <Button onClick={onReopen}>{text}</Button>;
  if (failure?.kind === "password_required") return <PasswordForm machine={machine} onUnlocked={onReopen} />;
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
  return (
    <Notice tone="warning">{nameOf(machine)} is out of reach. What you type is sent when it is back.</Notice>
  );
}
