import { KeyRound, Plus } from "lucide-react";
import { useState } from "react";
import type { Key } from "../../protocol/routes/account.ts";
import type { Input } from "../../protocol/routes/table.ts";
import { useHub } from "../data/hub.tsx";
import { type Fetched, useRouteQuery } from "../data/queries.ts";
import { Checkbox, Select } from "../ui/controls.tsx";
import { DialogButton, SecretModal, useDialog } from "../ui/dialog.tsx";
import { Confirm, Field, FormModal } from "../ui/form.tsx";
import { dateOf } from "../ui/format.ts";
import { RowMenu } from "../ui/menu.tsx";
import { DialogItem, QueryTable, RowTitle, Section } from "../ui/sections.tsx";
import { Badge, EmptyState } from "../ui/status.tsx";
import { Ago, Moment } from "../ui/time.tsx";
import { LIFETIMES } from "./lifetimes.ts";

const EXPIRIES = [...LIFETIMES, { id: "", name: "Never" }];

export function MyKeys() {
  const keys = useRouteQuery("keys.list", {});
  const hub = useHub();
  const [dialog, open] = useDialog();
  async function create(wanted: Input<"keys.create">) {
    const { key } = await hub.request("keys.create", wanted);
    open(
      <SecretModal title="Your new key" what="key" secret={key}>
        Keep it as you would a password. Give it to{" "}
        <code className="text-[13px] text-ink">farhand login</code> with{" "}
        <code className="whitespace-nowrap text-[13px] text-ink">--key</code>, or to the HTTP API as a bearer
        token.
      </SecretModal>,
    );
  }
  return (
    <Section
      title="Keys"
      text={`For scripts and for enrolling machines, in the workspace ${hub.account.workspace.name}.`}
      action={
        <DialogButton text="New key" icon={Plus}>
          <NewKey onCreate={create} />
        </DialogButton>
      }
    >
      <KeyTable keys={keys} />
      {dialog}
    </Section>
  );
}

function NewKey({ onCreate }: { onCreate(wanted: Input<"keys.create">): Promise<void> }) {
  const { workspace_admin } = useHub().account;
  const [kind, setKind] = useState<Key["kind"]>("api");
  const choice = (own: Key["kind"]) => ({
    type: "radio",
    name: "kind",
    checked: kind === own,
    onChange: () => setKind(own),
  });
  return (
    <FormModal
      title="New key"
      submit="Create key"
      onSubmit={({ text, ticked }) =>
        onCreate({
          kind,
          name: text("name"),
          expires_in: Number(text("days")) * 86_400 || undefined,
          single_use: ticked("single_use"),
          shared: ticked("shared"),
        })
      }
    >
      <Field label="Name" name="name" placeholder="What it is for" maxLength={100} required />
      <fieldset aria-label="Kind" className="space-y-2">
        <Checkbox label="API key" hint="Acts as you, in this workspace." {...choice("api")} />
        <Checkbox label="Enrolment key" hint="Can only add machines." {...choice("enrol")} />
      </fieldset>
      {kind === "enrol" && (
        <div className="-mt-2 space-y-2 pl-6.5">
          <Checkbox label="Single use" name="single_use" hint="It ends with its first machine." />
          {workspace_admin && (
            <Checkbox
              label="Shared machines"
              name="shared"
              hint="They belong to the workspace, not to you."
            />
          )}
        </div>
      )}
      <Select label="Expires" name="days" defaultValue="90" options={EXPIRIES} />
    </FormModal>
  );
}

const nameOf = (key: Key) => key.name || "Unnamed key";

export function KeyTable({ keys, showOwners }: { keys: Fetched<Key[]>; showOwners?: boolean }) {
  const hub = useHub();
  const subject = (key: Key) => (
    <RowTitle name={nameOf(key)} note={showOwners && `${key.user.name}, in ${key.workspace.name}`}>
      <Badge>{key.kind === "api" ? "API" : "Enrolment"}</Badge>
      {key.shared && <Badge>Shared machines</Badge>}
      {key.single_use && <Badge>Single use</Badge>}
    </RowTitle>
  );
  const menu = (key: Key) => (
    <RowMenu of={nameOf(key)}>
      <DialogItem text="Set expiry…">
        <FormModal
          title={`Set when ${nameOf(key)} expires`}
          submit="Set expiry"
          onSubmit={({ text }) =>
            hub.request("keys.expire", { key: key.id, expires: new Date(text("expires")).toISOString() })
          }
        >
          <Field
            label="Expires"
            name="expires"
            type="datetime-local"
            required
            hint="In your time zone. It can be brought forward later, but never put back."
          />
        </FormModal>
      </DialogItem>
      <DialogItem text="Revoke…" danger>
        <Confirm
          title={`Revoke ${nameOf(key)}?`}
          submit="Revoke"
          onSubmit={() => hub.request("keys.revoke", { key: key.id })}
        >
          It stops working now, and so do the keys and browser sign-ins that were made with it. The turns,
          commands and shells begun with them stop. This can't be undone.
        </Confirm>
      </DialogItem>
    </RowMenu>
  );
  return (
    <QueryTable
      label="Keys"
      query={keys}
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
          cell: ({ last_used }) => (last_used ? <Ago time={last_used} /> : "Never"),
        },
        {
          title: "Expires",
          cell: ({ expires }) => (expires ? <Moment time={expires} /> : "Never"),
        },
      ]}
      menu={menu}
    />
  );
}
