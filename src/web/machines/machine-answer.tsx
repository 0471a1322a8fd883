import { CloudOff, Lock } from "lucide-react";
import { type ReactNode, use } from "react";
import { isKind } from "../../base/errors.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { PasswordForm } from "../cards/card-frame.tsx";
import { type Answered, isOutage } from "../data/queries.ts";
import { EmptyState, Loading, Notice, OutOfReach, Stale } from "../ui/status.tsx";
import { Ago, Moment } from "../ui/time.tsx";

/** Shows what a machine answered, or else what stands in the way. */
export function MachineAnswer<T>(props: {
  machine: Machine;
  query: Answered<T>;
  children(data: T): ReactNode;
}) {
  const { machine, query } = props;
  const { data, error, asOf } = query;
  const stale = use(Stale);
  if (!machine.online) {
    if (stale) return <OutOfReach />;
    const since = machine.last_seen ? (
      <>
        It was last seen <Ago time={machine.last_seen} />.
      </>
    ) : (
      "It has never linked."
    );
    return <EmptyState icon={CloudOff} title={`${nameOf(machine)} is offline`} text={since} />;
  }
  if (isKind(error, "password_required")) return <PasswordForm machine={machine} />;
  if (error && !(isOutage(error) && (stale || data !== undefined)))
    return (
      <EmptyState icon={isOutage(error) ? CloudOff : Lock} title="This can't be shown" text={error.message} />
    );
  if (data === undefined) return <Loading />;
  return (
    <>
      {asOf && !stale && (
        <Notice tone="warning">
          {nameOf(machine)} is not answering. This is from <Moment time={asOf} />.
        </Notice>
      )}
      {props.children(data)}
    </>
  );
}
