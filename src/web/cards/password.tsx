import { LockKeyhole } from "lucide-react";
import { useState } from "react";
import type { Target } from "../../protocol/fleet.ts";
import { useServices } from "../live/context.tsx";
import { Button } from "../ui/button.tsx";
import { useAction } from "../ui/use-action.ts";
import { CardFrame, NoteRow } from "./card-frame.tsx";

interface Props {
  machine: Target;
  onUnlocked(): unknown;
  onDismiss?(): void;
}

/** The password goes from this window to the machine, and never into a chat. */
export function PasswordForm({ machine: { id, hostname }, onUnlocked, onDismiss }: Props) {
  const { connection } = useServices().hub;
  const [password, setPassword] = useState("");
  const { busy, problem, run } = useAction();
  return (
    <CardFrame
      label="Machine password"
      icon={LockKeyhole}
      title={`${hostname} needs its password. It is remembered for 24 hours.`}
      problem={problem}
    >
      <NoteRow
        type="password"
        autoComplete="off"
        aria-label={`Password for ${hostname}`}
        value={password}
        onChange={(event) => setPassword(event.target.value)}
        onEnter={() =>
          run(() => connection.call("machine.unlock", { machine: id, password }).then(onUnlocked))
        }
      >
        <Button type="submit" look="primary" disabled={busy || password === ""}>
          Unlock
        </Button>
        {onDismiss && (
          <Button look="quiet" onClick={onDismiss}>
            Dismiss
          </Button>
        )}
      </NoteRow>
    </CardFrame>
  );
}
