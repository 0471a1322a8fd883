import { ChevronRight } from "lucide-react";
import { createContext, memo, type ReactNode, use, useDeferredValue } from "react";
import { Link } from "wouter";
import { LOCAL_PERSON, type Person } from "../../base/ids.ts";
import type { Written } from "../../client/hand-back.ts";
import { describeAttached } from "../../present/events.ts";
import { typedCommand } from "../../protocol/messages.ts";
import type { MessageItem, Transcript } from "../../protocol/transcript.ts";
import { Watching } from "../cards/card.tsx";
import { useHub } from "../data/hub.tsx";
import type { PendingMessage } from "../data/outbox.ts";
import { Markdown } from "../markdown/markdown.tsx";
import { Button, CopyButton } from "../ui/button.tsx";
import { Notice } from "../ui/status.tsx";
import { WorkButton } from "../ui/work-button.tsx";
import { Downloads } from "./download.tsx";

/** Puts a message that never ran into the composer. Absent: there is no composer. */
export const EditMessage = createContext<((message: Written) => void) | undefined>(undefined);

const LINK = "underline underline-offset-2";

interface UserMessageProps {
  message: Parameters<typeof describeAttached>[0] & { text: string };
  /** Who wrote it, if that may not be the reader. */
  from?: string;
  pending?: boolean;
  /** A footnote on what became of it. */
  children?: ReactNode;
}

function UserMessage({ message, from, pending, children }: UserMessageProps) {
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

function authorLabel({ id, name }: Person, reader: string): string | undefined {
  if (id === reader) return undefined;
  return id === LOCAL_PERSON ? `${name}, in the terminal` : name;
}

/** A message that has left the queue. Its author can take up one that never ran. */
export function PastMessage({ message, reader }: { message: MessageItem; reader: string }) {
  const edit = use(EditMessage);
  const { author, withdrawn } = message;
  return (
    <UserMessage message={message} from={authorLabel(author, reader)} pending={withdrawn !== undefined}>
      {withdrawn && (
        <span>
          Not run. {withdrawn.message}{" "}
          {edit && author.id === reader && (
            <button type="button" className={LINK} onClick={() => edit(message)}>
              Edit
            </button>
          )}
        </span>
      )}
    </UserMessage>
  );
}

interface PendingProps {
  session: string | undefined;
  /** Accepted by the machine, and waiting for the running turn. */
  queue: Transcript["queue"];
  unsent: PendingMessage[];
  onWithdraw(message: Written): void;
  onEdit(message: Written): void;
}

export function PendingMessages({ session, queue, unsent, onWithdraw, onEdit }: PendingProps) {
  const { outbox, account } = useHub();
  const watching = use(Watching);
  return (
    <>
      {queue.map((message) => (
        <UserMessage
          key={message.id}
          message={message}
          from={authorLabel(message.author, account.user.id)}
          pending
        >
          {watching ? (
            "Queued"
          ) : (
            <span>
              Queued ·{" "}
              <button type="button" className={LINK} onClick={() => onWithdraw(message)}>
                Withdraw
              </button>
            </span>
          )}
        </UserMessage>
      ))}
      {unsent.map((message) => (
        <UserMessage key={message.id} message={message} pending>
          {message.problem !== undefined ? (
            <Notice
              tone="error"
              action={
                <span className="flex gap-1.5">
                  <WorkButton onClick={() => outbox.retry(message)}>Retry</WorkButton>
                  <Button onClick={() => onEdit(message)}>Edit</Button>
                  <WorkButton look="quiet" onClick={() => outbox.remove(message)}>
                    Discard
                  </WorkButton>
                </span>
              }
            >
              {message.problem}
            </Notice>
          ) : message.arrived && session && session !== message.session ? (
            <Link href={`/chats/${message.session}`} className={LINK}>
              Sent to the chat before this one
            </Link>
          ) : (
            "Sending…"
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
      <article aria-label="Reply" className="group relative py-1 not-pointer-coarse:pr-8">
        <Markdown text={text} growing={!props.finished} />
        {props.finished && (
          <div className="top-0 right-0 rounded-md bg-page not-pointer-coarse:absolute pointer-coarse:-ml-3.5 pointer-fine:md:opacity-0 focus-within:opacity-100! group-hover:opacity-100!">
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
