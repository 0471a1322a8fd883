import { MessageSquare } from "lucide-react";
import { useMemo } from "react";
import { deliver } from "../../client/deliver.ts";
import { mintSessionId, randomId } from "../../protocol/ids.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { OthersCards } from "../cards/others-cards.tsx";
import { useHubView, useServices } from "../live/context.tsx";
import { ModelSetup } from "../model-setup/model-setup.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { Spinner } from "../ui/marks.tsx";
import { Notice } from "../ui/notice.tsx";
import { useAction } from "../ui/use-action.ts";
import { ChatHeader, type Switch } from "./chat-header.tsx";
import { ChatStatus } from "./chat-status.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";
import { useLetters, useSession, useTerms } from "./hooks.ts";
import { PendingMessages } from "./pending-messages.tsx";
import { Scroller } from "./scroller.tsx";

interface Props {
  machine: Machine;
  /** Absent: the first message starts one. */
  chat?: SessionSummary;
  /** This is the machine's continuing chat, which can be started afresh. */
  direct?: boolean;
}

export function Chat({ machine, chat, direct }: Props) {
  const { hub, outbox } = useServices();
  const { account } = useHubView();
  const view = useSession(chat?.id);
  const { transcript } = view;
  const { offer, refusal } = useTerms(machine);
  const letters = useLetters(machine.id, transcript).filter(
    ({ session, opens }) => session === chat?.id || (direct && opens),
  );
  const action = useAction();

  const session = chat?.id ?? letters[0]?.session;
  // The id for a chat that has yet to be made, until the hub lists it. A deleted one is never used again.
  const listed = chat !== undefined;
  const unborn = useMemo(() => (listed ? "" : mintSessionId(machine.id)), [listed, machine.id]);
  const blank = transcript.items.length === 0 && letters.length === 0;
  const needsModel = offer?.model === null && account.hub.default_model === null && account.user.admin;
  const cancel = (turn: string) =>
    session && action.run(() => deliver(hub.connection, "session.cancel", { session, turn }));
  const startAfresh = () =>
    action.run(() =>
      deliver(hub.connection, "session.create", { session: mintSessionId(machine.id), kind: "direct" }),
    );
  const switchTo = (change: Switch) =>
    action.run(async () => {
      const target = session ?? unborn;
      if (!chat) await deliver(hub.connection, "session.create", { session: target, kind: "direct" });
      await deliver(hub.connection, "session.configure", { session: target, id: randomId(), ...change });
    });
  const { turn } = transcript;

  return (
    <>
      <ChatHeader
        machine={machine}
        directory={chat?.directory ?? offer?.directory}
        transcript={transcript}
        offer={offer}
        onSwitch={switchTo}
        onStartAfresh={direct && chat?.title ? startAfresh : undefined}
      />
      <Scroller jumpOn={letters.at(-1)?.id}>
        {view.state === "loading" && (
          <div className="m-auto">
            <Spinner label="Loading" />
          </div>
        )}
        {blank && view.state !== "loading" && !needsModel && (
          <EmptyState
            icon={MessageSquare}
            title={`Talk to the agent on ${machine.hostname}`}
            text="It works on that machine, within the limits that the machine sets. Start a message with ! to run a command yourself."
          />
        )}
        {chat && (
          <Conversation
            session={chat.id}
            transcript={transcript}
            live={view.state === "live"}
            approver={offer?.approver ?? true}
          />
        )}
        <PendingMessages queue={transcript.queue} letters={letters} onWithdraw={cancel} />
        {offer?.approver && <OthersCards machine={machine.id} />}
        {needsModel && <ModelSetup />}
      </Scroller>
      <div className="mx-auto w-full max-w-3xl space-y-2 px-3 pb-3 md:px-6 md:pb-5">
        <ChatStatus machine={machine} view={view} refusal={refusal} diverged={chat?.diverged} />
        {action.problem && <Notice tone="error">{action.problem}</Notice>}
        <Composer
          hostname={machine.hostname}
          onSend={(text) => outbox.send({ session: session ?? unborn, text, opens: !chat })}
          onStop={turn && (() => cancel(turn.id))}
        />
      </div>
    </>
  );
}
