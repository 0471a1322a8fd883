import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { INPUT } from "../ui/field.tsx";
import { Notice } from "../ui/notice.tsx";

interface Props {
  label: string;
  icon: LucideIcon;
  title: string;
  problem?: string;
  children: ReactNode;
}

export function CardFrame({ label, icon: Icon, title, problem, children }: Props) {
  return (
    <section aria-label={label} className="space-y-3 rounded-lg border border-accent/60 bg-raised p-3">
      <h2 className="wrap-anywhere flex gap-2 whitespace-pre-wrap font-medium text-[13px]">
        <Icon className="mt-0.5 size-4 shrink-0 text-accent" />
        {title}
      </h2>
      {children}
      {problem && <Notice tone="error">{problem}</Notice>}
    </section>
  );
}

/** A line of text and its buttons. Enter does what `onEnter` says, which is never to allow. */
export function NoteRow({ onEnter, children, ...input }: ComponentProps<"input"> & { onEnter(): void }) {
  return (
    <form
      className="flex flex-wrap gap-2"
      onSubmit={(event) => {
        event.preventDefault();
        onEnter();
      }}
    >
      <div className="min-w-40 flex-1">
        <input maxLength={10_000} className={`${INPUT} h-8!`} {...input} />
      </div>
      {children}
    </form>
  );
}
