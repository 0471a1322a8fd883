import { Plus } from "lucide-react";
import { useState } from "react";
import type { Key } from "../../protocol/routes/account.ts";
import type { Input } from "../../protocol/routes/table.ts";
import { useHubView } from "../live/context.tsx";
import { useChange } from "../live/use-change.ts";
import { useQuery } from "../live/use-query.ts";
import { Button } from "../ui/button.tsx";
import { Select, Tick } from "../ui/controls.tsx";
import { Field } from "../ui/field.tsx";
import { FormModal } from "../ui/form.tsx";
import { SecretModal } from "../ui/secret.tsx";
import { Section } from "../ui/section.tsx";
import { KeyTable } from "./key-table.tsx";

const LIFETIMES = [
  { id: "1", name: "In a day" },
  ...[7, 30, 90, 365].map((days) => ({ id: String(days), name: `In ${days} days` })),
  { id: "", name: "Never" },
];

export function MyKeys() {
  const { workspace } = useHubView().account;
  const keys = useQuery("keys.list", {});
  const change = useChange(keys);
  const [making, setMaking] = useState(false);
  const [secret, setSecret] = useState<string>();
  return (
    <Section
      title="Keys"
      text={`For scripts and for enrolling machines, in the workspace ${workspace.name}.`}
      action={
        <Button icon={Plus} onClick={() => setMaking(true)}>
          New key
        </Button>
      }
    >
      <KeyTable keys={keys} />
      {making && (
        <NewKey
          onClose={() => setMaking(false)}
          onCreate={async (wanted) => setSecret((await change("keys.create", wanted)).key)}
        />
      )}
      {secret && (
        <SecretModal title="Your new key" what="key" secret={secret} onClose={() => setSecret(undefined)}>
          Keep it as you would a password. Give it to{" "}
          <code className="text-[13px] text-ink">farhand login</code> with{" "}
          <code className="whitespace-nowrap text-[13px] text-ink">--key</code>, or to the HTTP API as a
          bearer token.
        </SecretModal>
      )}
    </Section>
  );
}

function NewKey({
  onCreate,
  onClose,
}: {
  onCreate(wanted: Input<"keys.create">): Promise<void>;
  onClose(): void;
}) {
  const { workspace_admin } = useHubView().account;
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
      onClose={onClose}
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
      <Field label="Name" name="name" placeholder="What it is for" maxLength={100} autoFocus required />
      <fieldset aria-label="Kind" className="space-y-2">
        <Tick label="API key" hint="Acts as you, in this workspace." {...choice("api")} />
        <Tick label="Enrolment key" hint="Can only add machines." {...choice("enrol")} />
      </fieldset>
      {kind === "enrol" && (
        <div className="-mt-2 space-y-2 pl-6.5">
          <Tick label="Single use" name="single_use" hint="It ends with its first machine." />
          {workspace_admin && (
            <Tick label="Shared machines" name="shared" hint="They belong to the workspace, not to you." />
          )}
        </div>
      )}
      <Select label="Expires" name="days" defaultValue="90" options={LIFETIMES} />
    </FormModal>
  );
}
