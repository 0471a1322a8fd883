import { ChevronRight } from "lucide-react";
import { memo, type ReactNode, use, useDeferredValue } from "react";
import { describeAttached } from "../../present/events.ts";
import { typedCommand } from "../../protocol/messages.ts";
import type { Transcript } from "../../protocol/transcript.ts";
import { Watching } from "../cards/card.tsx";
import { useHub } from "../data/hub.tsx";
import type { PendingMessage } from "../data/outbox.ts";
import { Markdown } from "../markdown/markdown.tsx";
import { Button, CopyButton } from "../ui/button.tsx";
import { Notice } from "../ui/status.tsx";
import { Downloads } from "./download.tsx";

interface UserMessageProps {
  message: Parameters<typeof describeAttached>[0] & { text: string };
  /** Who wrote it, if that may not be the reader. */
  from?: string;
  pending?: boolean;
  /** A footnote on what became of it. */
  children?: ReactNode;
}

export function UserMessage({ message, from, pending, children }: UserMessageProps) {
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
        {describeAttached(message).map(({ label, problem }, at) => (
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

interface PendingProps {
  /** Accepted by the machine, and waiting for the running turn. */
  queue: Transcript["queue"];
  unsent: PendingMessage[];
  onWithdraw(id: string): void;
}

export function PendingMessages({ queue, unsent, onWithdraw }: PendingProps) {
  const { outbox } = useHub();
  const watching = use(Watching);
  return (
    <>
      {queue.map((message) => (
        <UserMessage key={message.id} message={message} pending>
          {watching ? (
            "Queued"
          ) : (
            <span>
              Queued ·{" "}
              <button
                type="button"
                className="underline underline-offset-2"
                onClick={() => onWithdraw(message.id)}
              >
                Withdraw
              </button>
            </span>
          )}
        </UserMessage>
      ))}
      {unsent.map((message) => (
        <UserMessage key={message.id} message={message} pending>
          {message.problem === undefined ? (
            "Sending…"
          ) : (
            <Notice
              tone="error"
              action={
                <span className="flex gap-1.5">
                  <Button onClick={() => outbox.retry(message)}>Retry</Button>
                  <Button look="quiet" onClick={() => outbox.remove(message.id)}>
                    Discard
                  </Button>
                </span>
              }
            >
              {message.problem}
            </Notice>
          )}
        </UserMessage>
      ))}
    </>
  );
}

/** The agent's own words: a reply, or its folded reasoning. */
export const Prose = memo(function Prose(props: {
  kind: "text" | "thinking";
  text: string;
  finished: boolean;
}) {
  // When pieces come faster than they can be drawn, some states are skipped and typing stays quick.
  const text = useDeferredValue(props.text);
  if (props.kind === "thinking")
    return <Folded title={props.finished ? "Reasoning" : "Thinking…"} text={text} />;
  if (text.trim() === "") return null;
  return (
    <Downloads>
      <article aria-label="Reply" className="group relative py-1 pr-8">
        <Markdown text={text} growing={!props.finished} />
        {props.finished && (
          <div className="absolute top-0 right-0 rounded-md bg-page opacity-0 focus-within:opacity-100 group-hover:opacity-100">
            <CopyButton text={props.text} label="Copy the reply" />
          </div>
        )}
      </article>
    </Downloads>
  );
});

export function Folded({ title, text }: { title: string; text: string }) {
  return (
    <details className="group text-[13px] text-muted">
      <summary className="flex w-fit list-none items-center gap-1 rounded">
        <ChevronRight className="size-3.5 shrink-0 transition-transform group-open:rotate-90" />
        {title}
      </summary>
      <p className="wrap-anywhere mt-1.5 ml-1.5 whitespace-pre-wrap border-l pl-3 leading-relaxed">{text}</p>
    </details>
  );
}
