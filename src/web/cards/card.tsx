import { Check, X } from "lucide-react";
import { memo } from "react";
import { describeEnd } from "../../client/describe-events.ts";
import type { CardItem } from "../../protocol/transcript.ts";
import { Approval } from "./approval.tsx";
import { Plan } from "./plan.tsx";
import { Question } from "./question.tsx";

/** A card stays open until the machine's log says that it has ended, so an answer that was lost can't look given. */
export const Card = memo(function Card(props: { session: string; card: CardItem; approver: boolean }) {
  const { session, card, approver } = props;
  if (card.end) {
    const Icon = ["allowed", "replied", "accepted"].includes(card.end.outcome) ? Check : X;
    return (
      <p className="wrap-anywhere flex gap-2 px-2.5 text-muted text-xs">
        <Icon className="size-4 shrink-0" />
        {describeEnd(card.kind, card.end)}
      </p>
    );
  }
  if (card.kind === "approval") return <Approval session={session} card={card} approver={approver} />;
  return card.kind === "question" ? (
    <Question session={session} card={card} />
  ) : (
    <Plan session={session} card={card} />
  );
});
