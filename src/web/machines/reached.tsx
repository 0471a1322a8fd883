import { CloudOff, Lock } from "lucide-react";
import type { ReactNode } from "react";
import { timeAgo } from "../../base/time.ts";
import type { Machine } from "../../protocol/records.ts";
import { PasswordForm } from "../cards/password.tsx";
import { useServices } from "../live/context.tsx";
import type { Answered } from "../live/use-call.ts";
import { EmptyState } from "../ui/empty-state.tsx";
import { Loading } from "../ui/loaded.tsx";

/** Shows what a machine answered, or else what stands in the way. */
export function Reached<T>(props: {
  machine: Machine;
  answered: Answered<T>;
  children(value: T): ReactNode;
}) {
  const { hub } = useServices();
  const {
    machine,
    answered: { value, failure },
  } = props;
  if (!machine.online) {
    const since = machine.last_seen
      ? `It was last seen ${timeAgo(machine.last_seen)}.`
      : "It has never linked.";
    return <EmptyState icon={CloudOff} title={`${machine.hostname} is offline`} text={since} />;
  }
  if (failure?.kind === "password_required")
    return <PasswordForm machine={machine} onUnlocked={() => hub.refresh()} />;
  if (failure) return <EmptyState icon={Lock} title="This can't be shown" text={failure.message} />;
  if (value !== undefined) return props.children(value);
  return <Loading />;
}
