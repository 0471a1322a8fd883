import { KeyRound } from "lucide-react";
import { useState } from "react";
import { timeAgo } from "../../base/time.ts";
import type { Key } from "../../protocol/routes/account.ts";
import { useChange } from "../live/use-change.ts";
import type { Query } from "../live/use-query.ts";
import { EmptyState } from "../ui/empty-state.tsx";
import { Field } from "../ui/field.tsx";
import { Confirm, FormModal } from "../ui/form.tsx";
import { dateOf, momentOf } from "../ui/format.ts";
import { Loaded } from "../ui/loaded.tsx";
import { Badge } from "../ui/marks.tsx";
import { MenuItem, RowMenu } from "../ui/menu.tsx";
import { Subject, Table } from "../ui/table.tsx";

const nameOf = (key: Key) => key.name || "Unnamed key";

/** With `everyones`, each row says whose the key is. */
export function KeyTable({ keys, everyones }: { keys: Query<Key[]>; everyones?: boolean }) {
  const change = useChange(keys);
  const [{ expire, revoke }, setDialog] = useState<{ expire?: Key; revoke?: Key }>({});
  const close = () => setDialog({});
  const subject = (key: Key) => (
    <Subject name={nameOf(key)} note={everyones && `${key.user.name}, in ${key.workspace.name}`}>
      <Badge>{key.kind === "api" ? "API" : "Enrolment"}</Badge>
      {key.shared && <Badge>Shared machines</Badge>}
      {key.single_use && <Badge>Single use</Badge>}
    </Subject>
  );
  const menu = (key: Key) => (
    <RowMenu of={nameOf(key)}>
      <MenuItem onClick={() => setDialog({ expire: key })}>Set expiry…</MenuItem>
      <MenuItem danger onClick={() => setDialog({ revoke: key })}>
        Revoke…
      </MenuItem>
    </RowMenu>
  );
  return (
    <>
      <Loaded query={keys}>
        {(rows) => (
          <Table
            label="Keys"
            rows={rows}
            keyOf={({ id }) => id}
            empty={
              <EmptyState
                icon={KeyRound}
                title="No keys"
                text="Each farhand login makes one, and a script needs its own."
              />
            }
            columns={[
              { title: "Key", kind: "main", cell: subject },
              { title: "Created", minor: true, cell: ({ created }) => dateOf(created) },
              {
                title: "Last used",
                minor: true,
                cell: ({ last_used }) => (last_used ? timeAgo(last_used) : "Never"),
              },
              {
                title: "Expires",
                cell: ({ expires }) =>
                  expires ? <span title={momentOf(expires)}>{dateOf(expires)}</span> : "Never",
              },
              { title: "Actions", kind: "menu", cell: menu },
            ]}
          />
        )}
      </Loaded>
      {expire && (
        <FormModal
          title={`Set when ${nameOf(expire)} expires`}
          submit="Set expiry"
          onClose={close}
          onSubmit={({ text }) =>
            change("keys.expire", { key: expire.id, expires: new Date(text("at")).toISOString() })
          }
        >
          <Field
            label="Expires"
            name="at"
            type="datetime-local"
            autoFocus
            required
            hint="In your time zone. It can be brought forward later, but never put back."
          />
        </FormModal>
      )}
      {revoke && (
        <Confirm
          title={`Revoke ${nameOf(revoke)}?`}
          verb="Revoke"
          onClose={close}
          onConfirm={() => change("keys.revoke", { key: revoke.id })}
        >
          It stops working now, and so do the keys and browser sign-ins that were made with it. The turns,
          commands and shells begun with them stop. This can't be undone.
        </Confirm>
      )}
    </>
  );
}
