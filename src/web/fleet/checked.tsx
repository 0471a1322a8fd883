import { type ReactNode, useId } from "react";

type Marks = { "aria-invalid"?: true; "aria-describedby"?: string };

/** Says under a control what is wrong with it, and gives the control the attributes that tie it to those words. */
export function Checked({ problem, children }: { problem?: string; children(marks: Marks): ReactNode }) {
  const id = useId();
  return (
    <div className="space-y-1.5 **:aria-invalid:border-bad">
      {children(problem ? { "aria-invalid": true, "aria-describedby": id } : {})}
      {problem && (
        <p id={id} role="alert" className="wrap-anywhere text-bad text-xs">
          {problem}
        </p>
      )}
    </div>
  );
}
