import { CloudOff, Lock } from "lucide-react";
import type { ReactNode } from "react";
import { isKind } from "../../base/errors.ts";
import { timeAgo } from "../../base/time.ts";
import type { Machine } from "../../protocol/records.ts";
import { PasswordForm } from "../cards/card-frame.tsx";
import type { Fetched } from "../data/queries.ts";
import { EmptyState, Loading } from "../ui/status.tsx";

/** Shows what a machine answered, or else what stands in the way. */
export function MachineAnswer<T>(props: {
  machine: Machine;
  query: Fetched<T>;
  children(data: T): ReactNode;
}) {
  const { machine, query } = props;
  if (!machine.online) {
    const since = machine.last_seen
      ? `It was last seen ${timeAgo(machine.last_seen)}.`
      : "It has never linked.";
    return <EmptyState icon={CloudOff} title={`${machine.hostname} is offline`} text={since} />;
  }
  if (isKind(query.error, "password_required")) return <PasswordForm machine={machine} />;
  if (query.error) return <EmptyState icon={Lock} title="This can't be shown" text={query.error.message} />;
  return query.data === undefined ? <Loading /> : props.children(query.data);
}
