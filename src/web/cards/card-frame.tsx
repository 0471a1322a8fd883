import { useMutation } from "@tanstack/react-query";
import { LockKeyhole, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useState } from "react";
import type { Target } from "../../protocol/fleet.ts";
import { useHub } from "../data/hub.tsx";
import { Button } from "../ui/button.tsx";
import { INPUT } from "../ui/form.tsx";
import { ErrorNotice } from "../ui/status.tsx";

interface Props {
  label: string;
  icon: LucideIcon;
  title: string;
  error: Error | null;
  children: ReactNode;
}

export function CardFrame({ label, icon: Icon, title, error, children }: Props) {
  return (
    <section aria-label={label} className="space-y-3 rounded-lg border border-accent/60 bg-raised p-3">
      <h2 className="wrap-anywhere flex gap-2 whitespace-pre-wrap font-medium text-[13px]">
        <Icon className="mt-0.5 size-4 shrink-0 text-accent" />
        {title}
      </h2>
      {children}
      <ErrorNotice error={error} />
    </section>
  );
}

/** A line of text and its buttons. Enter does what `onEnter` says, which is never to allow. */
export function NoteRow({ onEnter, children, ...input }: ComponentProps<"input"> & { onEnter(): void }) {
  return (
    <form
      className="flex flex-wrap gap-2"
      onSubmit={(event) => {
        event.preventDefault();
        onEnter();
      }}
    >
      <div className="min-w-40 flex-1">
        <input maxLength={10_000} className={`${INPUT} h-8!`} {...input} />
      </div>
      {children}
    </form>
  );
}

interface PasswordProps {
  machine: Target;
  onUnlocked?(): void;
  onDismiss?(): void;
}

/** Asks for a machine's password. It goes from this client to the machine, and never into a chat. */
export function PasswordForm({ machine: { id, hostname }, onUnlocked, onDismiss }: PasswordProps) {
  const { connection } = useHub();
  const [password, setPassword] = useState("");
  const { mutate, isPending, error } = useMutation({
    mutationFn: () => connection.call("machine.unlock", { machine: id, password }),
    onSuccess: () => onUnlocked?.(),
  });
  return (
    <CardFrame
      label="Machine password"
      icon={LockKeyhole}
      title={`${hostname} needs its password. It is remembered for 24 hours.`}
      error={error}
    >
      <NoteRow
        type="password"
        autoComplete="off"
        aria-label={`Password for ${hostname}`}
        value={password}
        onChange={(event) => setPassword(event.target.value)}
        onEnter={() => mutate()}
      >
        <Button type="submit" look="primary" disabled={isPending || password === ""}>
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
