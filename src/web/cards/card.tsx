import { Check, X } from "lucide-react";
import { createContext, memo, use } from "react";
import { isKind } from "../../base/errors.ts";
import type { PlacedCard } from "../../client/cards.ts";
import { DISMISS, describeCardEnd, UNLOCK } from "../../present/cards.ts";
import type { ApprovalCard, CardEnd, OwnCard, SudoCard } from "../../protocol/cards.ts";
import type { CardItem } from "../../protocol/transcript.ts";
import { useHub } from "../data/hub.tsx";
import { useLists, useMethodQuery } from "../data/queries.ts";
import { Approval } from "./approval.tsx";
import { useArrivalOrder } from "./arrival-order.ts";
import { type Answering, PasswordForm, useAnswer } from "./card-frame.tsx";
import { useMachineNames } from "./machine-names.ts";
import { Plan, Question } from "./question-and-plan.tsx";
import { Sudo } from "./sudo.tsx";

/** True inside a chat that is shared with the reader only to watch. */
export const Watching = createContext(false);

/** A card stays open until the machine's log says that it has ended, so an answer that was lost can't look given. */
export const Card = memo(function Card(props: { session: string; card: CardItem; approver: boolean }) {
  const { session, card, approver } = props;
  const answering = useAnswer(card.kind === "relayed" ? [] : [{ session, card }]);
  if (!card.end)
    return (
      card.kind !== "relayed" && (
        <OpenCard card={card} answering={answering} approver={approver} session={session} />
      )
    );
  return <Ended card={card} end={card.end} />;
});

function Ended({ card, end }: { card: CardItem; end: CardEnd }) {
  const { name } = useMachineNames();
  const Icon = ["allowed", "replied", "accepted"].includes(end.outcome) ? Check : X;
  return (
    <p className="wrap-anywhere flex gap-2 px-2.5 text-muted text-xs">
      <Icon className="size-4 shrink-0" />
      {describeCardEnd(card, end, name)}
    </p>
  );
}

interface OpenProps {
  card: OwnCard;
  answering: Answering;
  approver: boolean;
  /** Present for a chat's own card. */
  session?: string;
  /** Present for a group: the cards that the answer goes to. */
  alike?: PlacedCard[];
  /** A password for sudo also goes to the machines that ask later. */
  passesOn?: boolean;
}

export function OpenCard(props: OpenProps) {
  return (
    <fieldset disabled={use(Watching)} className="min-w-0">
      <CardOfKind {...props} />
    </fieldset>
  );
}

function CardOfKind({ card, answering, approver, ...where }: OpenProps) {
  switch (card.kind) {
    case "approval":
      return <Approval card={card} answering={answering} approver={approver} />;
    case "question":
      return <Question card={card} answering={answering} />;
    case "plan":
      return <Plan card={card} answering={answering} />;
    case "sudo":
      return <Sudo card={card} answering={answering} approver={approver} {...where} />;
    case "password":
      return (
        <PasswordForm
          machine={card.machine}
          onUnlocked={() => answering.send(UNLOCK.answer)}
          onDismiss={() => answering.send(DISMISS.answer)}
        />
      );
  }
}

/** For an approver: the cards on this machine that are in no chat of theirs, nor in the one that is `shown`. */
export function OthersCards({ machine, shown }: { machine: string; shown?: string }) {
  const { account } = useHub();
  const { lists } = useLists();
  const { data = [], error } = useMethodQuery("cards.list", { machine });
  // A machine that can't be asked has no card that could be answered. One lost call doesn't show that.
  const waiting = useArrivalOrder(error && !isKind(error, "lost") ? [] : data, ({ card }) => [card.id]);
  return waiting.map(
    ({ session, card }) =>
      (card.kind === "approval" || card.kind === "sudo") &&
      session !== shown &&
      (card.caller.id !== account.user.id || !lists?.chats.some(({ id }) => id === session)) && (
        <ForeignCard key={card.id} session={session} card={card} />
      ),
  );
}

function ForeignCard({ session, card }: { session: string; card: ApprovalCard | SudoCard }) {
  const shared = { answering: useAnswer([{ session, card }]), approver: true };
  return card.kind === "sudo" ? (
    <Sudo card={card} session={session} {...shared} />
  ) : (
    <Approval card={card} foreign {...shared} />
  );
}
