import { CircleAlert, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

const TONES = {
  info: { icon: Info, box: "bg-panel", mark: "text-muted" },
  warning: { icon: TriangleAlert, box: "border-warn/30 bg-warn/8", mark: "text-warn" },
  error: { icon: CircleAlert, box: "border-bad/30 bg-bad/8", mark: "text-bad" },
};

export function Notice(props: { tone: keyof typeof TONES; action?: ReactNode; children: ReactNode }) {
  const { icon: Icon, box, mark } = TONES[props.tone];
  return (
    <div
      role={props.tone === "error" ? "alert" : "status"}
      className={`flex flex-wrap items-center gap-2 rounded-lg border px-3 py-2 text-[13px] ${box}`}
    >
      <div className="flex min-w-48 flex-1 gap-2">
        <Icon className={`mt-0.5 size-4 shrink-0 ${mark}`} />
        <p className="wrap-anywhere leading-5">{props.children}</p>
      </div>
      {props.action}
    </div>
  );
}
