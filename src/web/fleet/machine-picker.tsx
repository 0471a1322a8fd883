import { useMemo } from "react";
import { messageOf } from "../../base/errors.ts";
import { resolveMachines } from "../../fleet/targets.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { BY_NAME, labelsOf } from "../data/lists.ts";
import { Field } from "../ui/form.tsx";
import { Checked } from "./checked.tsx";
import { partsOf } from "./draft.ts";
import { machinesCounted, Names } from "./names.tsx";

const CHIPS = 12;

/** The machines that a list names, or why it names none. */
export function pick(machines: Machine[], list: string): Machine[] | string {
  try {
    return partsOf(list).length > 0 ? resolveMachines(machines, list) : [];
  } catch (error) {
    return messageOf(error).replace(/ "farhand .*/, "");
  }
}

/** Only a few machines get a chip, so those that can answer come first. */
function onlineFirst(machines: Machine[]): Machine[] {
  return machines.toSorted(
    (a, b) => Number(b.online) - Number(a.online) || BY_NAME.compare(nameOf(a), nameOf(b)),
  );
}

interface Props {
  machines: Machine[];
  /** Names, globs and labels, with commas between. */
  list: string;
  picked: ReturnType<typeof pick>;
  /** Why the form was not sent. */
  problem?: string;
  onChange(list: string): void;
}

export function MachinePicker({ machines, list, picked, problem, onChange }: Props) {
  const parts = partsOf(list);
  const chips = useMemo(
    () => [
      "*",
      ...[...new Set(machines.flatMap(labelsOf))].sort().slice(0, CHIPS),
      ...new Set(onlineFirst(machines).slice(0, CHIPS).map(nameOf)),
    ],
    [machines],
  );
  const toggle = (chip: string) =>
    onChange((parts.includes(chip) ? parts.filter((part) => part !== chip) : [...parts, chip]).join(", "));
  return (
    <div className="space-y-2">
      <Checked problem={problem}>
        {(marks) => (
          <Field
            label="Machines"
            placeholder="web-1, db-*, env=prod, !web-3"
            value={list}
            onChange={({ target }) => onChange(target.value)}
            {...marks}
          />
        )}
      </Checked>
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
      <div role="status" className="wrap-anywhere min-h-4 text-muted text-xs">
        {!problem && <Picked picked={picked} />}
      </div>
    </div>
  );
}

/** Such as "3 machines, 1 offline: web-1, web-2, web-3". */
export function Picked({ picked }: Pick<Props, "picked">) {
  if (typeof picked === "string") return picked;
  if (picked.length === 0) return null;
  const offline = picked.filter(({ online }) => !online).length;
  return (
    <>
      {machinesCounted(picked.length)}
      {offline > 0 && `, ${offline} offline`}: <Names names={picked.map(nameOf)} />
    </>
  );
}
