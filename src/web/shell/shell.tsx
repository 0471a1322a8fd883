import { lazy, Suspense, useState } from "react";
import { Redirect, Route, Switch } from "wouter";
import { machineOf } from "../../base/ids.ts";
import type { Machine } from "../../protocol/records.ts";
import { Chat } from "../chat/chat.tsx";
import { directChats } from "../data/lists.ts";
import { type Lists, useChat, useLists } from "../data/queries.ts";
import { CloseDialog, Dialog } from "../ui/dialog.tsx";
import { BareHeader, type Overlay, ShowOverlay } from "../ui/page.tsx";
import { Loading, Stale } from "../ui/status.tsx";
import { ConnectionBar } from "./connection-bar.tsx";
import { Palette } from "./palette.tsx";
import { ShortcutsDialog, useShortcuts } from "./shortcuts.tsx";
import { Sidebar } from "./sidebar.tsx";

const AccountPage = lazy(() => import("../account/account-page.tsx"));
const Admin = lazy(() => import("../admin/admin.tsx"));
const FleetPage = lazy(() => import("../fleet/fleet-page.tsx"));
const RunPage = lazy(() => import("../fleet/run-page.tsx"));
const RoutinesPage = lazy(() => import("../routines/routines-page.tsx"));
const InboxPage = lazy(() => import("../inbox/inbox-page.tsx"));
const Inspector = lazy(() => import("../machines/inspector.tsx"));
const MachinesPage = lazy(() => import("../machines/machines-page.tsx"));
const Missing = lazy(() => import("../account/missing.tsx"));
const TimelinePage = lazy(() => import("../timeline/timeline-page.tsx"));
const WorkspacePage = lazy(() => import("../account/workspace-page.tsx"));
const AddMachine = lazy(() => import("../machines/add-machine.tsx"));
const NewChat = lazy(() => import("../machines/new-chat.tsx"));

export function Shell() {
  return (
    <Stale value={useLists().stale}>
      <Frame />
    </Stale>
  );
}

function Frame() {
  const { lists, stale } = useLists();
  const [overlay, show] = useState<Overlay>();
  useShortcuts(show);

  return (
    <ShowOverlay value={show}>
      <div className="flex h-dvh">
        <aside className="hidden w-64 shrink-0 border-r md:block">
          <Sidebar />
        </aside>
        <main className="flex min-w-0 flex-1 flex-col">
          <div className={`flex min-h-0 flex-1 flex-col ${stale ? "grayscale" : ""}`}>
            <Suspense fallback={<LoadingPage />}>
              <Pages />
            </Suspense>
          </div>
          <ConnectionBar />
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
  const { lists } = useLists();
  return (
    <Switch>
      <Route path="/account" component={AccountPage} />
      <Route path="/workspace" component={WorkspacePage} />
      <Route path="/timeline" component={TimelinePage} />
      <Route path="/admin/*?" component={Admin} />
      <Route>{lists ? <ListPages {...lists} /> : <LoadingPage />}</Route>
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
      <Route path="/schedules/:name?">
        {({ name }) => <RoutinesPage key="schedules" kind="schedule" name={name} machines={machines} />}
      </Route>
      <Route path="/triggers/:name?">
        {({ name }) => <RoutinesPage key="triggers" kind="trigger" name={name} machines={machines} />}
      </Route>
      <Route path="/machines">
        <MachinesPage machines={machines} />
      </Route>
      <Route path="/machines/:id/:tab?">
        {({ id, tab }) => {
          const machine = machineWith(id);
          if (!machine) return <Missing kind="machine" id={id} />;
          if (tab === "overview" || tab === "audit")
            return <Inspector key={id} machine={machine} tab={tab} />;
          return <Chat key={id} machine={machine} chat={directChats(chats).get(id)} direct />;
        }}
      </Route>
      <Route path="/chats/:id">
        {({ id }) => {
          const machine = machineWith(chats.find((chat) => chat.id === id)?.machine ?? machineOf(id));
          return machine ? (
            <ChatPage key={id} id={id} machine={machine} chats={chats} />
          ) : (
            <Missing kind="chat" id={id} />
          );
        }}
      </Route>
      <Route>
        <Redirect to={machines.length === 1 ? `/machines/${machines[0]?.id}` : "/machines"} replace />
      </Route>
    </Switch>
  );
}

function ChatPage({ id, machine, chats }: { id: string; machine: Machine; chats: Lists["chats"] }) {
  const { chat, missing } = useChat(id, chats);
  if (missing) return <Missing kind="chat" id={id} />;
  if (!chat) return <LoadingPage />;
  // The address and the state can say where in the chat to open it.
  if (chat === directChats(chats).get(machine.id))
    return <Redirect to={`/machines/${machine.id}${location.search}`} state={history.state} replace />;
  return <Chat machine={machine} chat={chat} />;
}

function LoadingPage() {
  return (
    <>
      <BareHeader heading="Loading" />
      <Loading />
    </>
  );
}
