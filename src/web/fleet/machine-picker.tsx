import { useMemo } from "react";
import type { Machine } from "../../protocol/records.ts";
import { type Named, nameOf } from "../../protocol/records.ts";
import { labelsOf } from "../live/chats.ts";
import { Field } from "../ui/field.tsx";

const CHIPS = 12;
const NAMED = 8;

interface Props {
  machines: Machine[];
  /** Names, globs and labels, with commas between. */
  list: string;
  /** The machines that it names, or why it names none. */
  picked: Machine[] | string;
  onChange(list: string): void;
}

export function MachinePicker({ machines, list, picked, onChange }: Props) {
  const parts = list.split(",").flatMap((part) => part.trim() || []);
  const chips = useMemo(
    () => [
      "*",
      ...[...new Set(machines.flatMap(labelsOf))].sort().slice(0, CHIPS),
      ...new Set(machines.slice(0, CHIPS).map(nameOf)),
    ],
    [machines],
  );
  const toggle = (chip: string) =>
    onChange((parts.includes(chip) ? parts.filter((part) => part !== chip) : [...parts, chip]).join(", "));
  return (
    <div className="space-y-2">
      <Field
        label="Machines"
        placeholder="web-1, db-*, env=prod"
        value={list}
        onChange={({ target }) => onChange(target.value)}
      />
      <div className="flex flex-wrap gap-1.5">
        {chips.map((chip) => (
          <button
            key={chip}
            type="button"
            aria-pressed={parts.includes(chip)}
            className="h-6 rounded-full border px-2.5 text-muted text-xs hover:bg-wash aria-pressed:border-accent aria-pressed:text-accent"
            onClick={() => toggle(chip)}
          >
            {chip === "*" ? "All" : chip}
          </button>
        ))}
      </div>
      <p role="status" className="wrap-anywhere min-h-4 text-muted text-xs">
        {typeof picked === "string" ? picked : describePicked(picked)}
      </p>
    </div>
  );
}

function describePicked(picked: Machine[]): string {
  const offline = picked.filter(({ online }) => !online).length;
  return `${namesOf(picked)}${offline > 0 ? ` (${offline} offline)` : ""}`;
}

export function namesOf(machines: readonly Named[]): string {
  const names = machines.slice(0, NAMED).map(nameOf).join(", ");
  return machines.length > NAMED ? `${names} and ${machines.length - NAMED} more` : names;
}
