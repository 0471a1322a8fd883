import { Dialog } from "@base-ui/react/dialog";
import { CloudOff, Plus, SearchX, Server } from "lucide-react";
import { lazy, Suspense, useState } from "react";
import { Redirect, Route, Switch } from "wouter";
import { machineOf } from "../../protocol/ids.ts";
import { AccountPage } from "../account/account-page.tsx";
import { Chat } from "../chat/chat.tsx";
import { useHubView } from "../live/context.tsx";
import type { HubView } from "../live/live-hub.ts";
import { AddMachine } from "../machines/add-machine.tsx";
import { Button } from "../ui/button.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { Loading } from "../ui/loaded.tsx";
import { Spinner } from "../ui/marks.tsx";
import { WorkspacePage } from "../workspace/workspace-page.tsx";
import { OpenMenu, PageHeader } from "./page-header.tsx";
import { Sidebar } from "./sidebar.tsx";

const Admin = lazy(() =>
  import("../admin/admin.tsx").then(
    (loaded) => ({ default: loaded.Admin }),
    () => ({ default: NotLoaded }),
  ),
);

export function Shell() {
  const { lists, status } = useHubView();
  const [overlay, setOverlay] = useState<"menu" | "add-machine">();
  const close = () => setOverlay(undefined);
  const addMachine = () => setOverlay("add-machine");
  const sidebar = <Sidebar onNavigate={close} onAddMachine={addMachine} />;

  return (
    <OpenMenu value={() => setOverlay("menu")}>
      <div className="flex h-dvh">
        <aside className="hidden w-60 shrink-0 border-r md:block">{sidebar}</aside>
        <main className="flex min-w-0 flex-1 flex-col">
          <Switch>
            <Route path="/account" component={AccountPage} />
            <Route path="/workspace" component={WorkspacePage} />
            <Route path="/admin/*?">
              <Suspense fallback={<Loading />}>
                <Admin />
              </Suspense>
            </Route>
            <Route>
              {lists ? (
                <Pages {...lists} onAddMachine={addMachine} />
              ) : (
                <div className="m-auto flex items-center gap-2 p-6 text-muted">
                  <Spinner label="Loading" />
                  {status.state !== "open" && status.problem?.message}
                </div>
              )}
            </Route>
          </Switch>
        </main>
      </div>
      <Dialog.Root open={overlay === "menu"} onOpenChange={close}>
        <Dialog.Portal>
          <Dialog.Backdrop className="fixed inset-0 z-20 bg-black/40" />
          <Dialog.Popup aria-label="Menu" className="fixed inset-y-0 left-0 z-20 w-72 border-r outline-none">
            {sidebar}
          </Dialog.Popup>
        </Dialog.Portal>
      </Dialog.Root>
      {overlay === "add-machine" && <AddMachine onClose={close} />}
    </OpenMenu>
  );
}

function Pages({ machines, chats, onAddMachine }: NonNullable<HubView["lists"]> & { onAddMachine(): void }) {
  const machineWith = (id: string) => machines.find((machine) => machine.id === id);
  const first = machines.find(({ online }) => online) ?? machines[0];
  return (
    <Switch>
      <Route path="/machines/:id">
        {({ id }) => {
          const machine = machineWith(id);
          const chat = chats.find(
            (found) => found.machine === id && found.kind === "direct" && !found.shared_by,
          );
          return machine ? (
            <Chat key={id} machine={machine} chat={chat} direct />
          ) : (
            <Missing what="machine" />
          );
        }}
      </Route>
      <Route path="/chats/:id">
        {({ id }) => {
          const machine = machineWith(machineOf(id));
          const chat = chats.find((found) => found.id === id);
          return machine && chat ? <Chat key={id} machine={machine} chat={chat} /> : <Missing what="chat" />;
        }}
      </Route>
      <Route>
        {first && <Redirect to={`/machines/${first.id}`} replace />}
        <PageHeader />
        <EmptyState
          icon={Server}
          title="No machines yet"
          text="Add one, and talk to the agent on it from here."
        >
          <Button look="primary" icon={Plus} onClick={onAddMachine}>
            Add a machine
          </Button>
        </EmptyState>
      </Route>
    </Switch>
  );
}

function NotLoaded() {
  return (
    <>
      <PageHeader />
      <EmptyState
        icon={CloudOff}
        title="This page did not load"
        text="The hub is out of reach, or has been updated."
      >
        <Button onClick={() => location.reload()}>Reload</Button>
      </EmptyState>
    </>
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
