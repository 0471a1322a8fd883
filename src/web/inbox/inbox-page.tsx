import { useQueries } from "@tanstack/react-query";
import { Inbox } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { isKind } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { type CardGroup, placeCard } from "../../client/cards.ts";
import type { Result } from "../../protocol/methods.ts";
import { GroupedCards } from "../cards/card.tsx";
import { PasswordForm } from "../cards/card-frame.tsx";
import { useHub } from "../data/hub.tsx";
import { isOutage, type Lists } from "../data/queries.ts";
import { PageHeader } from "../ui/page.tsx";
import { EmptyState, Notice } from "../ui/status.tsx";
import { PushToggle } from "./push-toggle.tsx";

export default function InboxPage(lists: Lists) {
  const answers = useWaitingCards(lists);
  return (
    <>
      <PageHeader title="Inbox">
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
            {answers.map(({ machine, error }) =>
              isKind(error, "password_required") ? (
                <PasswordForm key={machine.id} machine={machine} />
              ) : (
                error && (
                  <Notice key={machine.id} tone="warning">
                    {machine.hostname}: {error.message}
                  </Notice>
                )
              ),
            )}
            <GroupedCards
              cards={answers.flatMap(({ cards }) => cards)}
              about={(alike) => <Origin alike={alike} chats={lists.chats} />}
            />
          </div>
        </div>
      )}
    </>
  );
}

/** Whose work a card is for, and the way to its chat. */
function Origin({ alike, chats }: { alike: CardGroup; chats: Lists["chats"] }) {
  const { user } = useHub().account;
  const [{ card, session }] = alike;
  const chat = alike.length === 1 && chats.find(({ id }) => id === session);
  return (
    <>
      {"caller" in card && card.caller.id !== user.id && (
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
    </>
  );
}

/** The hub knows only which machines have cards. Each is asked by itself, so that a slow one holds up no other. */
function useWaitingCards({ inbox, machines }: Lists) {
  const { connection } = useHub();
  // Machines are shown in the order that they first answered, so that a late one moves no button.
  const [order] = useState(() => new Set<string>());
  const ids = new Set(inbox.map(({ session }) => machineOf(session)));
  const asked = machines.filter(({ id }) => ids.has(id));

  /** A refusal is an answer, so that its password form lasts through a refetch. An outage keeps the last answer. */
  async function ask(machine: string): Promise<{ open?: Result<"cards.list">; refusal?: Error }> {
    try {
      return { open: await connection.call("cards.list", { machine }) };
    } catch (error) {
      if (isOutage(error) || !(error instanceof Error)) throw error;
      return { refusal: error };
    } finally {
      order.add(machine);
    }
  }
  const results = useQueries({
    queries: asked.map(({ id }) => ({
      queryKey: ["inbox cards", id],
      queryFn: () => ask(id),
      meta: { socket: true },
    })),
  });

  const rank = new Map([...order].map((id, at) => [id, at]));
  const waiting = new Set(inbox.map(({ card }) => card));
  return asked
    .map((machine, at) => {
      const { data, error = null } = results[at] ?? {};
      const cards = (data?.open ?? [])
        .flatMap(({ session, card, answerable }) => (answerable ? placeCard(machine, session, card) : []))
        .filter(({ card }) => waiting.has(card.id));
      return { machine, cards, error: data?.refusal ?? error };
    })
    .sort((a, b) => (rank.get(a.machine.id) ?? 0) - (rank.get(b.machine.id) ?? 0));
}
