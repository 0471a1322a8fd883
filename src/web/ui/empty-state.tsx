import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

export function EmptyState(props: {
  icon: LucideIcon;
  title: string;
  text?: ReactNode;
  children?: ReactNode;
}) {
  const { icon: Icon, title, text, children } = props;
  return (
    <div className="m-auto flex max-w-md flex-col items-center gap-2 p-6 text-center">
      <span className="mb-1 rounded-xl border bg-panel p-2.5 text-muted">
        <Icon className="size-5" />
      </span>
      <h2 className="wrap-anywhere font-semibold text-base">{title}</h2>
      {text && <p className="wrap-anywhere text-muted leading-relaxed">{text}</p>}
      {children && <div className="mt-2">{children}</div>}
    </div>
  );
}
