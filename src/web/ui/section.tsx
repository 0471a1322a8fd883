import type { ReactNode } from "react";

export function Section(props: {
  title: string;
  text?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}) {
  const { title, text, action, children } = props;
  return (
    <section aria-label={title} className="space-y-4">
      <div className="flex flex-wrap items-start justify-between gap-x-6 gap-y-3">
        <div className="min-w-56 max-w-2xl flex-1 space-y-1">
          <h2 className="font-semibold text-[15px]">{title}</h2>
          {text && <p className="wrap-anywhere text-[13px] text-muted leading-5">{text}</p>}
        </div>
        {action}
      </div>
      {children}
    </section>
  );
}

export function Facts({ children }: { children: ReactNode }) {
  return <dl className="divide-y rounded-lg border text-[13px]">{children}</dl>;
}

export function Fact({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div className="flex min-h-10 items-center gap-3 px-3 py-2">
      <dt className="w-24 shrink-0 text-muted">{name}</dt>
      <dd className="wrap-anywhere min-w-0 flex-1">{children}</dd>
    </div>
  );
}
