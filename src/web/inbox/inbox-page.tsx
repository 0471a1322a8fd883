import { Inbox } from "lucide-react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { type Failure, toFailure } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { groupCards, type Placed, place } from "../../client/cards.ts";
import type { Machine } from "../../protocol/records.ts";
import { RelayedCards } from "../cards/card.tsx";
import { PasswordForm } from "../cards/password.tsx";
import { useHubView, useServices } from "../live/context.tsx";
import type { Lists } from "../live/live-hub.ts";
import { PushToggle } from "../push/push-toggle.tsx";
import { PageHeader } from "../shell/page-header.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { Notice } from "../ui/notice.tsx";

interface Asked {
  machine: Machine;
  cards: Placed[];
  failure?: Failure;
}

export default function InboxPage(lists: Lists) {
  const { hub } = useServices();
  const { user } = useHubView().account;
  const answers = useWaitingCards(lists);
  return (
    <>
      <PageHeader>
        <title>Inbox · Farhand</title>
        <h1 className="flex-1 font-semibold">Inbox</h1>
        <PushToggle />
      </PageHeader>
      {lists.inbox.length === 0 ? (
        <EmptyState
          icon={Inbox}
          title="Nothing waits for you"
          text="Approvals, questions and plans from every machine gather here."
        />
      ) : (
        <div className="min-h-0 flex-1 overflow-y-auto">
          <div className="mx-auto max-w-3xl space-y-6 p-4 md:p-6">
            {answers.map(({ machine, failure }) =>
              failure?.kind === "password_required" ? (
                <PasswordForm key={machine.id} machine={machine} onUnlocked={() => hub.refresh()} />
              ) : (
                failure && (
                  <Notice key={machine.id} tone="warning">
                    {machine.hostname}: {failure.message}
                  </Notice>
                )
              ),
            )}
            {groupCards(answers.flatMap(({ cards }) => cards)).map(([key, alike]) => {
              const [{ card, session }] = alike;
              const chat = alike.length === 1 && lists.chats.find(({ id }) => id === session);
              return (
                <RelayedCards key={key} alike={alike}>
                  {card.kind === "approval" && card.caller.id !== user.id && (
                    <span className="text-muted">for {card.caller.name}</span>
                  )}
                  {chat && (
                    <Link
                      href={`/chats/${session}`}
                      className="min-w-20 flex-1 truncate text-right text-muted underline underline-offset-2"
                    >
                      {chat.title}
                    </Link>
                  )}
                </RelayedCards>
              );
            })}
          </div>
        </div>
      )}
    </>
  );
}

/** The hub knows only which machines have cards. Each is asked by itself, so that a slow one holds up no other. */
function useWaitingCards({ inbox, machines }: Lists): Asked[] {
  const { connection } = useServices().hub;
  const [answers, setAnswers] = useState<Record<string, Asked>>({});
  useEffect(() => {
    let wanted = true;
    const ids = new Set(inbox.map(({ session }) => machineOf(session)));
    for (const machine of machines.filter(({ id }) => ids.has(id))) {
      void connection
        .call("cards.list", { machine: machine.id })
        .then(
          (open): Asked => ({
            machine,
            cards: open.flatMap(({ session, card, answerable }) =>
              answerable ? place(machine, session, card) : [],
            ),
          }),
          (error): Asked => ({ machine, cards: [], failure: toFailure(error) }),
        )
        .then((asked) => wanted && setAnswers((now) => ({ ...now, [machine.id]: asked })));
    }
    return () => {
      wanted = false;
    };
  }, [connection, inbox, machines]);
  return Object.values(answers)
    .filter(({ machine }) => inbox.some(({ session }) => machineOf(session) === machine.id))
    .map((asked) => ({
      ...asked,
      cards: asked.cards.filter(({ card }) => inbox.some((waiting) => waiting.card === card.id)),
    }));
}
