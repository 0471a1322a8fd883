import type { ReactElement } from "react";
import { useState } from "react";
import { VList } from "virtua";
import { firstNames } from "../../base/lists.ts";
import { count } from "../ui/format.ts";

const FEW = 8;
const NAMES_PER_ROW = 20;

/** Such as "3 machines". */
export function machinesCounted(amount: number): string {
  return `${count(amount)} machine${amount === 1 ? "" : "s"}`;
}

/** The first few names, and how many more there are. */
export function someOf(names: readonly string[]): string {
  return firstNames(names, FEW, count);
}

/** The first few names, with the rest a click away. */
export function Names({ names }: { names: readonly string[] }) {
  const [open, setOpen] = useState(false);
  if (names.length <= FEW) return names.join(", ");
  if (open) return <AllNames names={names} />;
  return (
    <>
      {names.slice(0, FEW).join(", ")} and{" "}
      <button
        type="button"
        className="text-accent underline underline-offset-2"
        onClick={() => setOpen(true)}
      >
        {count(names.length - FEW)} more
      </button>
    </>
  );
}

export function AllNames({ names }: { names: readonly string[] }) {
  const starts = Array.from(
    { length: Math.ceil(names.length / NAMES_PER_ROW) },
    (_, row) => row * NAMES_PER_ROW,
  );
  return (
    <LongList label="Names" items={starts} few={3}>
      {(start) => (
        <p key={start} className="wrap-anywhere leading-6">
          {names.slice(start, start + NAMES_PER_ROW).join(", ")}
          {start + NAMES_PER_ROW < names.length && ","}
        </p>
      )}
    </LongList>
  );
}

/** A few items stand in the page. More scroll in a box, which draws only those in view. */
export function LongList<T>(props: {
  label: string;
  items: T[];
  few?: number;
  children(item: T, index: number): ReactElement;
}) {
  const { label, items, few = FEW, children } = props;
  if (items.length <= few) return items.map(children);
  return (
    <div className="h-60">
      <VList data={items} role="group" aria-label={label} tabIndex={0}>
        {children}
      </VList>
    </div>
  );
}
