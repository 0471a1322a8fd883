import { use } from "react";
import type { Transcript } from "../../protocol/transcript.ts";
import { Watching } from "../cards/watching.ts";
import { useServices } from "../live/context.tsx";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/notice.tsx";
import type { Letter } from "./outbox.ts";
import { UserMessage } from "./user-message.tsx";

interface Props {
  /** Accepted by the machine, and waiting for the running turn. */
  queue: Transcript["queue"];
  letters: Letter[];
  onWithdraw(id: string): void;
}

export function PendingMessages({ queue, letters, onWithdraw }: Props) {
  const { outbox } = useServices();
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
      {letters.map((letter) => (
        <UserMessage key={letter.id} message={letter} pending>
          {letter.problem === undefined ? (
            "Sending…"
          ) : (
            <Notice
              tone="error"
              action={
                <span className="flex gap-1.5">
                  <Button onClick={() => outbox.retry(letter)}>Retry</Button>
                  <Button look="quiet" onClick={() => outbox.remove(letter.id)}>
                    Discard
                  </Button>
                </span>
              }
            >
              {letter.problem}
            </Notice>
          )}
        </UserMessage>
      ))}
    </>
  );
}
