import { useState } from "react";
import { useLocation } from "wouter";
import { FarhandError } from "../../base/errors.ts";
import type { Machine } from "../../protocol/records.ts";
import { labelsOf } from "../live/chats.ts";
import { useServices } from "../live/context.tsx";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/field.tsx";
import { Modal } from "../ui/modal.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";

export function EditMachine({ machine, onClose }: { machine: Machine; onClose(): void }) {
  const { connection } = useServices().hub;
  const [, navigate] = useLocation();
  const [name, setName] = useState(machine.name ?? "");
  const [labels, setLabels] = useState(labelsOf(machine).join(" "));
  const [removing, setRemoving] = useState(false);
  const { busy, problem, run } = useAction();

  async function save() {
    const gone = Object.keys(machine.labels).map((key) => [key, null]);
    const wanted = labels
      .replace(/\s*=\s*/g, "=")
      .split(/[\s,]+/)
      .filter(Boolean)
      .map(splitLabel);
    await connection.call("machines.update", {
      machine: machine.id,
      name: name.trim() || null,
      labels: Object.fromEntries([...gone, ...wanted]),
    });
    onClose();
  }

  async function remove() {
    await connection.call("machines.remove", { machine: machine.id });
    navigate("/machines");
  }

  return (
    <Modal title={`Edit ${machine.hostname}`} onClose={onClose}>
      <form className="space-y-4" action={() => void run(save)}>
        <Field
          label="Friendly name"
          placeholder={machine.hostname}
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
        <Field
          label="Labels"
          placeholder="env=prod role=web"
          value={labels}
          onChange={({ target }) => setLabels(target.value)}
        />
        {problem && <Notice tone="error">{problem}</Notice>}
        {removing && (
          <Notice tone="warning" action={<Button onClick={() => run(remove)}>Remove it</Button>}>
            Its link ends, and the hub's copies of its chats go. Nothing on the machine is deleted.
          </Notice>
        )}
        <div className="flex justify-between">
          <Button type="submit" look="primary" disabled={busy}>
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

function splitLabel(label: string): string[] {
  const parts = label.split("=");
  if (parts.length === 2) return parts;
  throw new FarhandError("invalid", `Write "${label}" as key=value.`);
}
