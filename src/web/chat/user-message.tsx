import type { ReactNode } from "react";
import { describeEnclosures } from "../../present/events.ts";
import { typedCommand } from "../../protocol/messages.ts";

interface Props {
  message: Parameters<typeof describeEnclosures>[0] & { text: string };
  /** Who wrote it, if that may not be the reader. */
  from?: string;
  pending?: boolean;
  /** A footnote on what became of it. */
  children?: ReactNode;
}

export function UserMessage({ message, from, pending, children }: Props) {
  const { text } = message;
  const font = typedCommand(text) === undefined ? "" : "font-mono text-[13px]";
  return (
    <article
      aria-label={from ? `Message from ${from}` : "Your message"}
      className="mt-3 flex flex-col items-end gap-1.5 first:mt-0"
    >
      {from && <span className="text-muted text-xs">{from}</span>}
      <p
        dir="auto"
        className={`wrap-anywhere max-h-96 max-w-[85%] overflow-y-auto whitespace-pre-wrap rounded-xl px-3.5 py-2 leading-relaxed empty:hidden ${font} ${pending ? "border border-dashed" : "bg-wash"}`}
      >
        {text}
      </p>
      <ul className="flex max-w-[85%] flex-wrap justify-end gap-1 text-xs empty:hidden">
        {describeEnclosures(message).map(({ label, problem }, at) => (
          <li
            key={at}
            className={`wrap-anywhere rounded-md border px-2 py-0.5 ${problem ? "text-warn" : "text-muted"}`}
          >
            {problem ? `${label}: ${problem}` : label}
          </li>
        ))}
      </ul>
      {children && <div className="text-muted text-xs *:[[role]]:text-ink">{children}</div>}
    </article>
  );
}
