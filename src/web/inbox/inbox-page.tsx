import { Inbox } from "lucide-react";
import { machineOf } from "../../base/ids.ts";
import { WaitingCards } from "../cards/waiting-cards.tsx";
import { useHub } from "../data/hub.tsx";
import { type Lists, useRouteQuery } from "../data/queries.ts";
import { useLockedMachines } from "../data/runs.ts";
import { PageHeader } from "../ui/page.tsx";
import { EmptyState, IfCurrent, Loaded } from "../ui/status.tsx";
import { Notices } from "./notices.tsx";
import { Origin } from "./origin.tsx";
import { PushToggle } from "./push-toggle.tsx";

export default function InboxPage({ inbox, machines, chats }: Lists) {
  const locked = useLockedMachines();
  const notices = useRouteQuery("notices.list", {});
  // If it is the hub that is out of reach, the connection bar says so.
  const isLost = useHub().lostSince !== undefined;
  const asking = new Set(inbox.map(({ session }) => machineOf(session)));
  const waiting = new Set(inbox.map(({ card }) => card));
  return (
    <>
      <PageHeader title="Inbox">
        <h1 className="flex-1 font-semibold">Inbox</h1>
        <PushToggle />
      </PageHeader>
      {inbox.length + locked.length === 0 && notices.data?.length === 0 ? (
        <IfCurrent>
          <EmptyState
            icon={Inbox}
            title="Nothing waits for you"
            text="Approvals, questions, plans and requests for passwords from every machine gather here, with the notices of your schedules and triggers."
          />
        </IfCurrent>
      ) : (
        // The scroll bar always has its room, so that a notice that makes the page scroll moves no card sideways.
        <div className="min-h-0 flex-1 overflow-y-auto [scrollbar-gutter:stable]">
          <div className="mx-auto max-w-3xl space-y-6 p-4 md:p-6">
            <WaitingCards
              asking={machines.filter(({ id }) => asking.has(id))}
              belongs={({ card }) => waiting.has(card.id)}
              locked={locked}
              about={(alike) => <Origin alike={alike} chats={chats} />}
            />
            <Loaded query={isLost ? { ...notices, error: null } : notices}>
              {(all) => all.length > 0 && <Notices notices={all} />}
            </Loaded>
          </div>
        </div>
      )}
    </>
  );
}
