import { CircleAlert } from "lucide-react";
import type { SessionSummary } from "../../protocol/records.ts";
import { Spinner } from "../ui/marks.tsx";

/** What a chat most needs its person to know: that it waits for them, that it runs, or that it has news. */
export function ChatMark({
  chat,
  online,
  waiting,
}: {
  chat?: SessionSummary;
  online: boolean;
  waiting: boolean;
}) {
  if (waiting) return <CircleAlert role="img" aria-label="waiting" className="size-3.5 shrink-0 text-warn" />;
  if (chat?.running && online) return <Spinner label="running" />;
  return chat?.unread ? (
    <span role="img" aria-label="unread" className="mx-[3px] size-2 shrink-0 rounded-full bg-accent" />
  ) : null;
}
