import { Pencil } from "lucide-react";
import { use, useState } from "react";
import { useLocation } from "wouter";
import { FieldError } from "../../base/errors.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { changesFrom } from "../data/changes.ts";
import { useHub } from "../data/hub.tsx";
import { labelsOf } from "../data/lists.ts";
import { useAction } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { CloseDialog, DialogButton, Modal } from "../ui/dialog.tsx";
import { Fields } from "../ui/field-errors.tsx";
import { Field } from "../ui/form.tsx";
import { MachineTabs, PageHeader } from "../ui/page.tsx";
import { Notice, PresenceDot } from "../ui/status.tsx";
import { MachineAuditLog } from "./audit-log.tsx";
import { Overview } from "./overview.tsx";

/** A machine's Overview and Audit log tabs. Its Chat tab is the direct chat. */
export default function Inspector({ machine, tab }: { machine: Machine; tab: "overview" | "audit" }) {
  const { user, workspace_admin } = useHub().account;
  return (
    <>
      <PageHeader title={nameOf(machine)}>
        <PresenceDot online={machine.online} />
        <h1 className="flex-1 truncate font-semibold">{nameOf(machine)}</h1>
        {(workspace_admin || machine.owner?.id === user.id) && (
          <DialogButton text="Edit" icon={Pencil}>
            <EditMachine machine={machine} />
          </DialogButton>
        )}
      </PageHeader>
      <MachineTabs machine={machine.id} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <div tabIndex={0} className="min-h-0 flex-1 overflow-y-auto -outline-offset-2">
        <div className="mx-auto max-w-4xl space-y-6 p-4 md:p-6">
          {tab === "audit" ? <MachineAuditLog machine={machine} /> : <Overview machine={machine} />}
        </div>
      </div>
    </>
  );
}

function EditMachine({ machine }: { machine: Machine }) {
  const close = use(CloseDialog);
  const { connection } = useHub();
  const [, navigate] = useLocation();
  const [opened] = useState(machine);
  const [name, setName] = useState(machine.name ?? "");
  const [labels, setLabels] = useState(labelsOf(machine).join(" "));
  const [removing, setRemoving] = useState(false);
  const { mutate, isPending, error } = useAction();

  async function save() {
    const gone = Object.keys(opened.labels).map((key) => [key, null] as const);
    const wanted = labels
      .replace(/\s*=\s*/g, "=")
      .split(/[\s,]+/)
      .filter(Boolean)
      .map(splitLabel);
    await connection.call("machines.update", {
      machine: machine.id,
      ...changesFrom(opened, { name: name.trim() || null }),
      labels: changesFrom(opened.labels, Object.fromEntries<string | null>([...gone, ...wanted])) as Record<
        string,
        string | null
      >,
    });
    close();
  }

  async function remove() {
    await connection.call("machines.remove", { machine: machine.id });
    navigate("/machines");
  }

  return (
    <Modal title={`Edit ${machine.hostname}`}>
      <form className="space-y-4" action={() => mutate(save)}>
        <Fields error={error}>
          <Field
            label="Friendly name"
            name="name"
            placeholder={machine.hostname}
            value={name}
            onChange={({ target }) => setName(target.value)}
          />
          <Field
            label="Labels"
            name="labels"
            placeholder="env=prod role=web"
            value={labels}
            onChange={({ target }) => setLabels(target.value)}
          />
        </Fields>
        {removing && (
          <Notice tone="warning" action={<Button onClick={() => mutate(remove)}>Remove it</Button>}>
            Its link ends, and the hub's copies of its chats go. Nothing on the machine is deleted.
          </Notice>
        )}
        <div className="flex justify-between">
          <Button type="submit" look="primary" disabled={isPending}>
            Save
          </Button>
          <Button look="quiet" onClick={() => setRemoving(true)}>
            Remove from the hub
          </Button>
        </div>
      </form>
    </Modal>
  );
}

function splitLabel(label: string): [string, string] {
  const [key = "", value, more] = label.split("=");
  if (value !== undefined && more === undefined) return [key, value];
  throw new FieldError("invalid", "labels", `Write "${label}" as key=value.`);
}
