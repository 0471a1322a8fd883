import type { ReactNode } from "react";
import { typedCommand } from "../../protocol/messages.ts";

/** `children` is a footnote on what became of it. */
export function UserMessage({
  text,
  pending,
  children,
}: {
  text: string;
  pending?: boolean;
  children?: ReactNode;
}) {
  const font = typedCommand(text) === undefined ? "" : "font-mono text-[13px]";
  return (
    <article aria-label="Your message" className="mt-3 flex flex-col items-end gap-1.5 first:mt-0">
      <p
        dir="auto"
        className={`wrap-anywhere max-h-96 max-w-[85%] overflow-y-auto whitespace-pre-wrap rounded-xl px-3.5 py-2 leading-relaxed ${font} ${pending ? "border border-dashed" : "bg-wash"}`}
      >
        {text}
      </p>
      {children && <div className="text-muted text-xs *:[[role]]:text-ink">{children}</div>}
    </article>
  );
}
