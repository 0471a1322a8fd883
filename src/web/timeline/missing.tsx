import { TriangleAlert } from "lucide-react";
import { describeMissing, type MissingMachine } from "../../protocol/timeline.ts";
import { dateTimeOf } from "../ui/format.ts";

/** With more than this, the list starts folded, so that the rows stay in view. */
const LISTED = 4;

export function MissingMachines({ missing }: { missing: MissingMachine[] }) {
  if (missing.length === 0) return null;
  return (
    <details
      open={missing.length <= LISTED}
      className="rounded-lg border border-warn/30 bg-warn/8 text-[13px]"
    >
      <summary className="cursor-pointer px-3 py-2 font-medium">
        <TriangleAlert className="mx-1.5 inline size-4 align-text-bottom text-warn" />
        {missing.length === 1 ? "1 machine" : `${missing.length} machines`} could not be read
      </summary>
      <ul
        aria-label="Machines that could not be read"
        className="wrap-anywhere space-y-1 px-3 pb-2 leading-5"
      >
        {missing.map((one) => (
          <li key={one.machine}>
            {describeMissing({ ...one, copied: one.copied && dateTimeOf(one.copied) })}
          </li>
        ))}
      </ul>
    </details>
  );
}
