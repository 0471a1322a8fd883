import { Inbox } from "lucide-react";
import { Link } from "wouter";
import { machineOf } from "../../base/ids.ts";
import type { CardGroup } from "../../client/cards.ts";
import { WaitingCards } from "../cards/waiting-cards.tsx";
import { useHub } from "../data/hub.tsx";
import type { Lists } from "../data/queries.ts";
import { useLockedMachines } from "../data/runs.ts";
import { dropSecondClick } from "../ui/clicks.ts";
import { PageHeader } from "../ui/page.tsx";
import { EmptyState, IfCurrent } from "../ui/status.tsx";
import { PushToggle } from "./push-toggle.tsx";

export default function InboxPage({ inbox, machines, chats }: Lists) {
  const locked = useLockedMachines();
  const asking = new Set(inbox.map(({ session }) => machineOf(session)));
  const waiting = new Set(inbox.map(({ card }) => card));
  return (
    <>
      <PageHeader title="Inbox">
        <h1 className="flex-1 font-semibold">Inbox</h1>
        <PushToggle />
      </PageHeader>
      {inbox.length + locked.length === 0 ? (
        <IfCurrent>
          <EmptyState
            icon={Inbox}
            title="Nothing waits for you"
            text="Approvals, questions, plans and requests for passwords from every machine gather here."
          />
        </IfCurrent>
      ) : (
        <div className="min-h-0 flex-1 overflow-y-auto">
          <div className="mx-auto max-w-3xl space-y-6 p-4 md:p-6" onClickCapture={dropSecondClick}>
            <WaitingCards
              asking={machines.filter(({ id }) => asking.has(id))}
              belongs={({ card }) => waiting.has(card.id)}
              locked={locked}
              about={(alike) => <Origin alike={alike} chats={chats} />}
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
