import { ArrowDown, ArrowUp } from "lucide-react";
import { type ReactNode, useCallback, useSyncExternalStore } from "react";
import { Link } from "wouter";
import { timeAgo } from "../../base/time.ts";
import { type Glance, isTagged, type Machine, nameOf } from "../../protocol/records.ts";
import { labelsOf } from "../data/lists.ts";
import { Badge, PresenceDot, Spinner } from "../ui/status.tsx";
import type { Column, Order } from "./order.ts";
import type { Readings } from "./readings.ts";

/** The headings and each row share these columns. A narrow list has no room for the version's. */
const GRID =
  "grid grid-cols-[minmax(0,1fr)_repeat(5,2.75rem)] items-center px-3 @2xl:grid-cols-[minmax(0,1fr)_repeat(5,4.75rem)_8.5rem] @2xl:px-4";

/** Each column's heading, and a shorter one for a phone. */
export const HEADINGS: Record<Column, [string, string?]> = {
  name: ["Name"],
  load: ["Load"],
  memory: ["Memory", "Mem"],
  disk: ["Disk"],
  running: ["Running", "Runs"],
  waiting: ["Waiting", "Waits"],
  version: ["Version"],
};

/** The share of a machine's CPUs, memory or disk from which a figure stands out. */
const NEARLY_FULL = 0.9;

interface HeadingsProps {
  order: Order;
  pending?: Column;
  onSort(column: Column, reversed: boolean): void;
}

export function Headings({ order, pending, onSort }: HeadingsProps) {
  return (
    <fieldset
      aria-label="Sort by"
      className={`${GRID} overflow-y-hidden border-b text-muted text-xs [scrollbar-gutter:stable]`}
    >
      {(Object.keys(HEADINGS) as Column[]).map((column) => {
        const [heading, short = heading] = HEADINGS[column];
        const isSorted = order.column === column;
        const Arrow = order.reversed === (column === "name") ? ArrowDown : ArrowUp;
        const place = { name: "pl-5", version: "hidden pl-6 @2xl:flex" }[column as string] ?? "justify-end";
        return (
          <button
            key={column}
            type="button"
            aria-pressed={isSorted}
            className={`flex h-11 items-center gap-0.5 -outline-offset-2 hover:text-ink aria-pressed:font-medium aria-pressed:text-ink @2xl:h-8 ${place}`}
            onClick={() => onSort(column, isSorted && !order.reversed)}
          >
            {pending === column ? (
              <Spinner label="Sorting" />
            ) : (
              isSorted && <Arrow className="size-3 shrink-0" />
            )}
            <span className="@2xl:hidden">{short}</span>
            <span className="@max-2xl:hidden">{heading}</span>
          </button>
        );
      })}
    </fieldset>
  );
}

interface RowProps {
  machine: Machine;
  /** How many cards wait there for this person. */
  waiting: number;
  readings: Readings;
  /** The hub is out of reach, so nothing is known of the machine's present state. */
  stale: boolean;
}

export function MachineRow({ machine, waiting, readings, stale }: RowProps) {
  const { id, name, hostname, online, os, version, behind, last_seen, owner } = machine;
  const isLive = online && !stale;
  const reading = useSyncExternalStore(
    useCallback(
      (onChange) => (isLive ? readings.watch(id, onChange) : () => undefined),
      [readings, id, isLive],
    ),
    () => (isLive ? readings.get(id) : undefined),
  );
  const absence = last_seen ? `Seen ${timeAgo(last_seen)}` : "Never linked";
  return (
    <Link
      href={`/machines/${id}/overview`}
      className={`${GRID} h-13 border-b text-[13px] tabular-nums -outline-offset-2 hover:bg-panel`}
    >
      <span className="flex items-center gap-3 pr-1">
        <PresenceDot online={online} />
        <span className="min-w-0 flex-1 @4xl:w-64 @4xl:flex-none">
          <span className={`wrap-anywhere line-clamp-2 font-medium leading-4 ${online ? "" : "text-muted"}`}>
            {nameOf(machine)}
          </span>
          <span className="block truncate text-muted text-xs">
            {behind && <span className="text-warn @2xl:hidden">behind · </span>}
            {[name && !isTagged(machine) && hostname, owner?.name ?? "shared", os]
              .filter(Boolean)
              .join(" · ")}
          </span>
        </span>
        <span className="hidden h-5 min-w-0 flex-1 flex-wrap gap-1 overflow-hidden @4xl:flex">
          <Labels machine={machine} />
        </span>
      </span>
      {reading?.glance ? (
        <Figures {...reading.glance} />
      ) : (
        <span title={reading?.refusal?.message} className="col-span-4 truncate text-right text-muted">
          {stale ? "Unknown" : online ? reading?.refusal?.brief : absence}
        </span>
      )}
      <span className="text-right">
        {isLive && waiting > 0 && (
          <Badge tone="warn">
            {waiting}
            <span className="sr-only"> waiting</span>
          </Badge>
        )}
      </span>
      <span className="hidden items-center gap-1.5 pl-6 text-muted @2xl:flex">
        <span className="truncate">{version}</span>
        {behind && <Badge tone="warn">Behind</Badge>}
      </span>
    </Link>
  );
}

function Figures({ load, cpus, memory, disk, running }: Glance) {
  return (
    <>
      <Figure
        name="Load"
        share={load / cpus}
        title={`${load.toFixed(2)} on ${cpus} CPU${cpus > 1 ? "s" : ""}`}
      >
        {load.toFixed(load < 10 ? 2 : 0)}
      </Figure>
      <Figure name="Memory" share={memory} />
      <Figure name="Disk" share={disk} />
      <span className="text-right">
        {running > 0 && (
          <Badge tone="accent">
            {running}
            <span className="sr-only"> running</span>
          </Badge>
        )}
      </span>
    </>
  );
}

/** A figure, by default a percentage, over a bar of how full it is. */
function Figure(props: { name: string; share: number; title?: string; children?: ReactNode }) {
  const { name, share, title, children = `${Math.round(100 * share)}%` } = props;
  const isFull = share >= NEARLY_FULL;
  return (
    <span
      title={title}
      className={`ml-auto w-9 text-right @2xl:w-12 ${isFull ? "font-semibold text-warn" : ""}`}
    >
      <span className="sr-only">{name} </span>
      {children}
      <span className="mt-0.5 block h-0.5 overflow-hidden rounded-full bg-wash">
        <span
          className={`block h-full ${isFull ? "bg-warn" : "bg-muted"}`}
          style={{ width: `${100 * share}%` }}
        />
      </span>
    </span>
  );
}

export function Labels({ machine }: { machine: Machine }) {
  return labelsOf(machine).map((label) => (
    <span key={label} className="shrink-0 rounded bg-wash px-1.5 py-0.5 font-mono text-[11px] text-muted">
      {label}
    </span>
  ));
}
