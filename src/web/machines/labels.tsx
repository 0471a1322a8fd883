import type { Machine } from "../../protocol/records.ts";
import { labelsOf } from "../live/chats.ts";

export function Labels({ machine }: { machine: Machine }) {
  return labelsOf(machine).map((label) => (
    <span key={label} className="shrink-0 rounded bg-wash px-1.5 py-0.5 font-mono text-[11px] text-muted">
      {label}
    </span>
  ));
}
