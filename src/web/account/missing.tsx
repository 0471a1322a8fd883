import { ArrowLeftRight, SearchX } from "lucide-react";
import { useLocation } from "wouter";
import { capitalised } from "../../present/settings.ts";
import { nameOf } from "../../protocol/records.ts";
import type { Input } from "../../protocol/routes/table.ts";
import { useHub } from "../data/hub.tsx";
import { useAction, useLists, useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { BareHeader } from "../ui/page.tsx";
import { EmptyState, ErrorNotice, IfCurrent, Loading } from "../ui/status.tsx";
import { switchWorkspace } from "./workspace-switcher.tsx";

/** The page for a link to something that is not in this workspace. It leads to the workspace that has it, or to its successor. */
export default function Missing(thing: Input<"account.locate">) {
  const hub = useHub();
  const [found, profile] = [useRouteQuery("account.locate", thing), useRouteQuery("account.get", {})];
  const { mutate, error } = useAction({ skipRefresh: true });
  const { kind } = thing;
  const workspace = found.data?.workspace;
  const [address, navigate] = useLocation();
  const successor = useLists().lists?.machines.find(({ id }) => id === found.data?.successor);
  const byKey = profile.data?.full_sign_in === false;
  return (
    <>
      <BareHeader heading={capitalised(kind)} />
      {!found.current || !profile.current ? (
        <Loading />
      ) : successor ? (
        <EmptyState
          icon={ArrowLeftRight}
          title="This machine was replaced"
          text={`${nameOf(successor)} has its labels and its chats.`}
        >
          <Button
            look="primary"
            onClick={() => navigate(address.replace(thing.id, successor.id), { replace: true })}
          >
            Open {nameOf(successor)}
          </Button>
        </EmptyState>
      ) : workspace ? (
        <EmptyState
          icon={ArrowLeftRight}
          title={`This ${kind} is in the workspace ${workspace.name}`}
          text={
            byKey
              ? "An API key is for one workspace. To open it, sign in with a password or single sign-on."
              : `You are in ${hub.account.workspace.name}. All of this browser's tabs switch together.`
          }
        >
          <ErrorNotice error={error} />
          {!byKey && (
            <Button
              look="primary"
              onClick={() => mutate(() => switchWorkspace(hub, workspace.id, { stay: true }))}
            >
              Switch and open it
            </Button>
          )}
        </EmptyState>
      ) : (
        <IfCurrent>
          <EmptyState
            icon={SearchX}
            title={`No such ${kind}`}
            text="It was removed, or it is not yours to see."
          />
        </IfCurrent>
      )}
    </>
  );
}
