import type { Occurrence } from "../protocol/routes/routines.ts";

const OUTCOMES: Record<Occurrence["status"], string> = {
  running: "running",
  same: "no change",
  changed: "changed",
  done: "done",
  stopped: "stopped",
  missed: "missed",
  skipped: "skipped",
  failed: "could not run",
  unmatched: "fits no machine",
  capped: "over the cap",
};

/** Such as "no change", or "missed (3)". */
export function describeOccurrence({ status, count }: Occurrence): string {
  return `${OUTCOMES[status]}${count > 1 ? ` (${count})` : ""}`;
}
