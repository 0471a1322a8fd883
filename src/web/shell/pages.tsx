import { SearchX } from "lucide-react";
import { lazy } from "react";
import { Redirect, Route, Switch } from "wouter";
import { machineOf } from "../../base/ids.ts";
import { Chat } from "../chat/chat.tsx";
import { directChats } from "../live/chats.ts";
import { useHubView } from "../live/context.tsx";
import type { Lists } from "../live/live-hub.ts";
import { EmptyState } from "../ui/empty-state.tsx";
import { Spinner } from "../ui/marks.tsx";
import { PageHeader } from "./page-header.tsx";

const AccountPage = lazy(() => import("../account/account-page.tsx"));
const Admin = lazy(() => import("../admin/admin.tsx"));
const FleetPage = lazy(() => import("../fleet/fleet-page.tsx"));
const InboxPage = lazy(() => import("../inbox/inbox-page.tsx"));
const Inspector = lazy(() => import("../machines/inspector.tsx"));
const MachinesPage = lazy(() => import("../machines/machines-page.tsx"));
const WorkspacePage = lazy(() => import("../workspace/workspace-page.tsx"));

export function Pages() {
  const { lists, status } = useHubView();
  return (
    <Switch>
      <Route path="/account">
        <AccountPage />
      </Route>
      <Route path="/workspace">
        <WorkspacePage />
      </Route>
      <Route path="/admin/*?">
        <Admin />
      </Route>
      <Route>
        {lists ? (
          <FleetPages {...lists} />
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

function FleetPages(lists: Lists) {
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
          const chat = chats.find((found) => found.id === id);
          if (!machine || !chat) return <Missing what="chat" />;
          if (chat === directChats(chats).get(machine.id))
            return <Redirect to={`/machines/${machine.id}`} replace />;
          return <Chat key={id} machine={machine} chat={chat} />;
        }}
      </Route>
      <Route>
        <Redirect to={machines.length === 1 ? `/machines/${machines[0]?.id}` : "/machines"} replace />
      </Route>
    </Switch>
  );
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
