import { useMemo } from "react";
import { timeAgo } from "../../base/time.ts";
import type { Account } from "../../protocol/http.ts";
import { isTagged, type Machine, nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { DialogButton } from "../ui/dialog.tsx";
import { Confirm } from "../ui/form.tsx";
import { Notice } from "../ui/status.tsx";

const NOTICES = 2;

/** Whether the person is one of the machine's approvers, who alone can replace or upgrade it. */
export function approves({ user, workspace_admin }: Account, { owner }: Machine): boolean {
  return owner ? owner.id === user.id : workspace_admin;
}

export function goesBy({ hostname, name }: Machine, word: string): boolean {
  return [hostname, name].some((known) => known?.toLowerCase() === word.toLowerCase());
}

/** The offline namesake that this machine could replace. Of several, it is the one that was seen last. */
export function predecessorOf(successor: Machine, machines: Machine[]): Machine | undefined {
  return machines
    .filter(({ id, online, owner }) => id !== successor.id && !online && owner?.id === successor.owner?.id)
    .filter((machine) => goesBy(machine, successor.hostname))
    .sort((a, b) => (b.last_seen ?? "").localeCompare(a.last_seen ?? ""))[0];
}

/** The first few of the person's machines that look rebuilt. Giving one a name of its own ends its notice. */
export function Rebuilt({ machines }: { machines: Machine[] }) {
  const { account } = useHub();
  const pairs = useMemo(() => {
    const own = machines.filter((machine) => approves(account, machine));
    const offline = own.filter(({ online }) => !online);
    const vacant = new Set(
      offline.flatMap(({ hostname, name }) => [hostname.toLowerCase(), name?.toLowerCase()]),
    );
    return own
      .filter((machine) => machine.online && isTagged(machine) && vacant.has(machine.hostname.toLowerCase()))
      .slice(0, NOTICES)
      .map((successor) => ({ successor, old: predecessorOf(successor, offline) }));
  }, [account, machines]);
  return pairs.map(
    ({ old, successor }) =>
      old && <ReplaceNotice key={`${old.id} ${successor.id}`} old={old} successor={successor} />,
  );
}

export function ReplaceNotice({ old, successor }: { old: Machine; successor: Machine }) {
  const { connection } = useHub();
  const [was, is] = [nameOf(old), nameOf(successor)];
  const seen = old.last_seen ? `was last seen ${timeAgo(old.last_seen)}` : "has never linked";
  const replace = (
    <DialogButton key={old.id} text="Replace…">
      <Confirm
        title={`Replace ${was} with ${is}?`}
        submit="Replace it"
        onSubmit={() => connection.call("machines.replace", { machine: old.id, successor: successor.id })}
      >
        {was}, which {seen}, is removed and its credential ends. {is} gets its name and labels, and its chats
        stay there to read. This can't be undone.
      </Confirm>
    </DialogButton>
  );
  return (
    <Notice tone="warning" action={replace}>
      {is} has the name of {was}, which is offline. If it was rebuilt, replace the old one to keep its labels
      and chats.
    </Notice>
  );
}
