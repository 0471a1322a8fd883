import { Check, X } from "lucide-react";
import { createContext, memo, type ReactNode, use, useState } from "react";
import { isKind } from "../../base/errors.ts";
import { type CardGroup, groupCards, type PlacedCard } from "../../client/cards.ts";
import { DISMISS, describeCardEnd, UNLOCK } from "../../present/cards.ts";
import type { ApprovalCard, OwnCard, SudoCard } from "../../protocol/cards.ts";
import type { CardItem } from "../../protocol/transcript.ts";
import { useHub } from "../data/hub.tsx";
import { useLists, useMethodQuery } from "../data/queries.ts";
import { ErrorNotice } from "../ui/status.tsx";
import { Approval } from "./approval.tsx";
import { type Answering, PasswordForm, useAnswer } from "./card-frame.tsx";
import { Plan, Question } from "./question-and-plan.tsx";
import { Sudo, useSudoPasswords } from "./sudo.tsx";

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
  const Icon = ["allowed", "replied", "accepted"].includes(card.end.outcome) ? Check : X;
  return (
    <p className="wrap-anywhere flex gap-2 px-2.5 text-muted text-xs">
      <Icon className="size-4 shrink-0" />
      {describeCardEnd(card, card.end)}
    </p>
  );
});

interface GroupedProps {
  cards: PlacedCard[];
  /** They come from one turn or run, so a password for sudo also serves the machines that ask for it later. */
  fanOut?: boolean;
  /** What stands beside a group's machines. */
  about?(alike: CardGroup): ReactNode;
}

/** Other machines' cards, with those that ask the same thing as one. Unmounting it forgets sudo's passwords. */
export function GroupedCards({ cards, fanOut = false, about }: GroupedProps) {
  const { toAsk, give, error } = useSudoPasswords(cards);
  return (
    <>
      {groupCards(toAsk).map(([key, alike]) => (
        <RelayedCards
          key={key}
          alike={alike}
          onPassword={(chosen, password) =>
            give(chosen, password, { forLater: fanOut && chosen.length === alike.length })
          }
        >
          {about?.(alike)}
        </RelayedCards>
      ))}
      <ErrorNotice error={error} />
    </>
  );
}

interface RelayedProps {
  alike: CardGroup;
  onPassword(chosen: PlacedCard[], password: string): void;
  children?: ReactNode;
}

/** The same card from one or more other machines. Once the person has chosen among them, a latecomer is not ticked. */
function RelayedCards({ alike, onPassword, children }: RelayedProps) {
  const [ticked, setTicked] = useState<Record<string, boolean>>({});
  const touched = Object.keys(ticked).length > 0;
  const chosen = alike.filter(({ card }) => !touched || ticked[card.id]);
  const answering = useAnswer(chosen);
  const send: Answering["send"] = (answer) =>
    answer.password === undefined ? answering.send(answer) : onPassword(chosen, answer.password);
  const tick = (id: string, on: boolean) =>
    setTicked({ ...Object.fromEntries(chosen.map(({ card }) => [card.id, true])), [id]: on });
  return (
    <div className="space-y-1.5">
      <fieldset
        aria-label="Machines that ask"
        className="flex flex-wrap items-center gap-x-3 gap-y-1 px-1 text-[13px]"
      >
        <span className="text-muted">On</span>
        {alike.map((placed) => (
          <label key={placed.card.id} className="flex items-center gap-1.5 font-medium">
            <input
              type="checkbox"
              className="accent-accent"
              checked={chosen.includes(placed)}
              onChange={(event) => tick(placed.card.id, event.target.checked)}
            />
            {placed.machine.hostname}
          </label>
        ))}
        {children}
      </fieldset>
      <OpenCard card={alike[0].card} answering={{ ...answering, send }} approver alike={chosen} />
    </div>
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
}

function OpenCard(props: OpenProps) {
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
  const waiting = error && !isKind(error, "lost") ? [] : data;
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
