import { SearchX } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { Redirect, Route, Switch } from "wouter";
import { machineOf } from "../../base/ids.ts";
import type { Machine } from "../../protocol/records.ts";
import { Chat } from "../chat/chat.tsx";
import { useHub } from "../data/hub.tsx";
import { directChats } from "../data/lists.ts";
import { type Lists, useLists, useMethodQuery } from "../data/queries.ts";
import { CloseDialog, Dialog } from "../ui/dialog.tsx";
import { type Overlay, PageHeader, ShowOverlay } from "../ui/page.tsx";
import { EmptyState, Loading, Spinner } from "../ui/status.tsx";
import { Palette } from "./palette.tsx";
import { ShortcutsDialog, useShortcuts } from "./shortcuts.tsx";
import { Sidebar } from "./sidebar.tsx";

const AccountPage = lazy(() => import("../account/account-page.tsx"));
const Admin = lazy(() => import("../admin/admin.tsx"));
const FleetPage = lazy(() => import("../fleet/fleet-page.tsx"));
const RunPage = lazy(() => import("../fleet/run-page.tsx"));
const InboxPage = lazy(() => import("../inbox/inbox-page.tsx"));
const Inspector = lazy(() => import("../machines/inspector.tsx"));
const MachinesPage = lazy(() => import("../machines/machines-page.tsx"));
const WorkspacePage = lazy(() => import("../account/workspace-page.tsx"));
const AddMachine = lazy(() => import("../machines/add-machine.tsx"));
const NewChat = lazy(() => import("../machines/new-chat.tsx"));

export function Shell() {
  const { lists } = useLists();
  const [overlay, show] = useState<Overlay>();
  useShortcuts(show);

  return (
    <ShowOverlay value={show}>
      <div className="flex h-dvh">
        <aside className="hidden w-64 shrink-0 border-r md:block">
          <Sidebar />
        </aside>
        <main className="flex min-w-0 flex-1 flex-col">
          <Suspense fallback={<Loading />}>
            <Pages />
          </Suspense>
        </main>
      </div>
      <CloseDialog value={() => show(undefined)}>
        {overlay === "menu" && (
          <Dialog title="Menu" place="drawer">
            <Sidebar />
          </Dialog>
        )}
        {overlay === "palette" && lists && <Palette {...lists} />}
        <Suspense>
          {overlay === "add-machine" && <AddMachine />}
          {overlay === "shortcuts" && <ShortcutsDialog />}
          {typeof overlay === "object" && <NewChat machine={overlay.newChatOn} />}
        </Suspense>
      </CloseDialog>
    </ShowOverlay>
  );
}

function Pages() {
  const { status } = useHub();
  const { lists } = useLists();
  return (
    <Switch>
      <Route path="/account" component={AccountPage} />
      <Route path="/workspace" component={WorkspacePage} />
      <Route path="/admin/*?" component={Admin} />
      <Route>
        {lists ? (
          <ListPages {...lists} />
        ) : (
          <div className="m-auto flex items-center gap-2 p-6 text-muted">
            <Spinner label="Loading" />
            {status.state !== "open" && status.problem?.message}
          </div>
        )}
      </Route>
    </Switch>
  );
}

/** The pages that need the lists of machines and chats. */
function ListPages(lists: Lists) {
  const { machines, chats } = lists;
  const machineWith = (id: string) => machines.find((machine) => machine.id === id);
  return (
    <Switch>
      <Route path="/inbox">
        <InboxPage {...lists} />
      </Route>
      <Route path="/fleet">
        <FleetPage machines={machines} />
      </Route>
      <Route path="/fleet/:id">{({ id }) => <RunPage key={id} id={id} machines={machines} />}</Route>
      <Route path="/machines">
        <MachinesPage machines={machines} />
      </Route>
      <Route path="/machines/:id/:tab?">
        {({ id, tab }) => {
          const machine = machineWith(id);
          if (!machine) return <Missing what="machine" />;
          if (tab === "overview" || tab === "audit")
            return <Inspector key={id} machine={machine} tab={tab} />;
          return <Chat key={id} machine={machine} chat={directChats(chats).get(id)} direct />;
        }}
      </Route>
      <Route path="/chats/:id">
        {({ id }) => {
          const machine = machineWith(machineOf(id));
          return machine ? (
            <ChatPage key={id} id={id} machine={machine} chats={chats} />
          ) : (
            <Missing what="chat" />
          );
        }}
      </Route>
      <Route>
        <Redirect to={machines.length === 1 ? `/machines/${machines[0]?.id}` : "/machines"} replace />
      </Route>
    </Switch>
  );
}

/** A chat by its link. The hub is asked about one that is not listed, such as a fan-out's. */
function ChatPage({ id, machine, chats }: { id: string; machine: Machine; chats: Lists["chats"] }) {
  const listed = chats.find((found) => found.id === id);
  const asked = useMethodQuery("chats.list", { id }, { enabled: !listed });
  const [wasListed, setWasListed] = useState(false);
  if (listed && !wasListed) setWasListed(true);
  // One that has left the list is gone, whatever the hub said of it earlier.
  const chat = listed ?? (wasListed ? undefined : asked.data?.[0]);
  if (!chat) return wasListed || asked.current ? <Missing what="chat" /> : <Loading />;
  if (chat === directChats(chats).get(machine.id)) return <Redirect to={`/machines/${machine.id}`} replace />;
  return <Chat machine={machine} chat={chat} />;
}

function Missing({ what }: { what: string }) {
  return (
    <>
      <PageHeader />
      <EmptyState
        icon={SearchX}
        title={`No such ${what}`}
        text="It was removed, or it is not yours to see."
      />
    </>
  );
}
