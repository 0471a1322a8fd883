import { Check } from "lucide-react";
import { useState } from "react";
import type { Choice, Switch } from "../../present/choices.ts";
import { Button } from "../ui/button.tsx";
import { Field } from "../ui/field.tsx";
import { Modal } from "../ui/modal.tsx";

interface Closing {
  onClose(): void;
}

export function ChoiceDialog(
  props: Closing & { title: string; choices: Choice[]; onSwitch(change: Switch): void },
) {
  return (
    <Modal title={props.title} onClose={props.onClose}>
      <div className="space-y-1">
        {props.choices.map(({ name, label, description, change, current, disabled }) => (
          <button
            key={name}
            type="button"
            disabled={disabled}
            aria-pressed={current}
            className="flex w-full items-center gap-3 rounded-md px-3 py-2 text-left text-[13px] enabled:hover:bg-wash disabled:opacity-45"
            onClick={() => props.onSwitch(change)}
          >
            <span className="font-medium">{label}</span>
            <span className="flex-1 text-muted">{description}</span>
            {current && <Check className="size-4 shrink-0 text-accent" />}
          </button>
        ))}
      </div>
    </Modal>
  );
}

export function RenameDialog({
  title,
  onRename,
  onClose,
}: Closing & { title: string; onRename(title: string): void }) {
  const [typed, setTyped] = useState(title);
  return (
    <Modal title="Rename this chat" onClose={onClose}>
      <form className="space-y-4" action={() => onRename(typed)}>
        <Field
          label="Title"
          autoFocus
          required
          maxLength={80}
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
        />
        <Button type="submit" look="primary">
          Rename
        </Button>
      </form>
    </Modal>
  );
}

export function DeleteDialog({
  hostname,
  onDelete,
  onClose,
}: Closing & { hostname: string; onDelete(): void }) {
  return (
    <Modal title="Delete this chat?" onClose={onClose}>
      <p className="text-muted leading-relaxed">
        It goes from the hub and from {hostname} for good, with its attachments. A running turn is stopped,
        and its background jobs and its shell are ended, with whatever runs in them. The files that it changed
        stay as they are.
      </p>
      <div className="flex gap-2">
        <Button look="primary" onClick={onDelete}>
          Delete
        </Button>
        <Button onClick={onClose}>Keep it</Button>
      </div>
    </Modal>
  );
}
