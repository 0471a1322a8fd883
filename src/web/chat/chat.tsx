import { MessageSquare } from "lucide-react";
import { lazy, Suspense, use, useCallback, useEffect, useMemo, useState } from "react";
import { isKind } from "../../base/errors.ts";
import { timeAgo } from "../../base/time.ts";
import type { CLIENT_COMMANDS } from "../../client/completion.ts";
import type { SessionView } from "../../client/follower.ts";
import type { Written } from "../../client/hand-back.ts";
import { changeNamed, describeUse, type Setting, settingChoices } from "../../present/settings.ts";
import type { Upload } from "../../protocol/events.ts";
import { slashCommand } from "../../protocol/messages.ts";
import { isInherited, type Machine, nameOf, type SessionSummary } from "../../protocol/records.ts";
import { openCards } from "../../protocol/transcript.ts";
import { OthersCards, Watching } from "../cards/card.tsx";
import { Unlock, usePasswordCardFocus } from "../cards/password-focus.tsx";
import { DraftStore } from "../data/drafts.ts";
import { useHub } from "../data/hub.tsx";
import { TerminalDock, useDock } from "../terminal/terminal-dock.tsx";
import { CloseDialog } from "../ui/dialog.tsx";
import { MachineTabs, ShowOverlay } from "../ui/page.tsx";
import { EmptyState, ErrorNotice, IfCurrent, Notice, Spinner } from "../ui/status.tsx";
import { type ChatDialog, ChatDialogs } from "./chat-dialogs.tsx";
import { ChatHeader } from "./chat-header.tsx";
import { Composer } from "./composer.tsx";
import { SettingSelects, SettingsSummary } from "./composer-controls.tsx";
import { Conversation } from "./conversation.tsx";
import { EditMessage, PendingMessages } from "./messages.tsx";
import { Scroller } from "./scroller.tsx";
import { useChatActions, useOffer, useSeen, useSession, useUnsent } from "./use-chat.ts";

const ModelSetup = lazy(() => import("../models/provider-form.tsx"));

interface Props {
  machine: Machine;
  /** Absent: the first message starts one. */
  chat?: SessionSummary;
  /** This is the machine's continuing chat, which can be started afresh. */
  direct?: boolean;
}

export function Chat({ machine, chat, direct }: Props) {
  const { account } = useHub();
  const view = useSession(chat?.id);
  const { transcript } = view;
  const inherited = chat !== undefined && isInherited(chat);
  const watching = inherited || (chat?.shared_by !== undefined && chat.access === "watch");
  const { offer, refusal } = useOffer(machine, chat?.id, watching);
  const unsent = useUnsent(machine.id, transcript).filter(
    ({ session, opens }) => session === chat?.id || (direct && opens),
  );
  const [dialog, setDialog] = useState<ChatDialog>();
  const show = use(ShowOverlay);
  const place = direct || !chat ? machine.id : chat.id;
  const draft = useMemo(() => new DraftStore(`${account.user.id} ${place}`), [account.user.id, place]);
  useEffect(() => draft.followOtherTabs(), [draft]);
  const actions = useChatActions({ machine: machine.id, chat, transcript, unsent, draft });
  const edit = useCallback((message: Written) => draft.restore([message]), [draft]);
  const [dockWanted, toggleDock] = useDock(place);
  const hasTerminal = !inherited && !chat?.shared_by;
  const docked = hasTerminal && dockWanted;
  useSeen(chat?.id, transcript, chat?.unread);
  usePasswordCardFocus(
    openCards(transcript).find((card) =>
      ["sudo", "password"].includes((card.kind === "relayed" ? card.card : card).kind),
    )?.id,
  );

  const locked = isKind(refusal, "password_required");
  const blank = transcript.items.length === 0 && unsent.length === 0;
  const needsModel = offer?.model === null && account.hub.default_model === null && account.user.admin;
  const choices = offer
    ? settingChoices(transcript, offer, account.hub)
    : { mode: [], model: [], effort: [] };
  const { turn } = transcript;

  const change = (setting: Setting) => (name: string) =>
    name ? actions.switchTo(changeNamed(setting, name, choices[setting])) : setDialog(setting);
  /** One that gives false has failed, and says why. */
  const commands: Record<keyof typeof CLIENT_COMMANDS, (argument: string, files: Upload[]) => unknown> = {
    new: actions.startAfresh,
    rename: (title) => (title ? actions.run(() => actions.rename(title)) : setDialog("rename")),
    model: change("model"),
    mode: change("mode"),
    effort: change("effort"),
    help(text) {
      draft.restore([{ text }]);
      show("shortcuts");
    },
  };
  function submit(text: string, attachments: Upload[]) {
    const { name, argument = "" } = slashCommand(text) ?? {};
    const command = Object.entries(commands).find(([known]) => known === name)?.[1];
    if (!command) return actions.send(text, attachments);
    // Only the message that follows /new takes the files along.
    if (name !== "new" || !argument) draft.restore([{ text: "", attachments }]);
    void Promise.resolve(command(argument, attachments)).then(
      (done) => done === false && draft.restore([{ text, attachments }]),
    );
  }
  async function exportWhole() {
    const [{ exportChat }, whole] = await Promise.all([import("./export.ts"), view.readWhole()]);
    exportChat(whole, nameOf(machine));
  }

  return (
    <Watching value={watching}>
      <ChatHeader
        machine={machine}
        chat={chat}
        offer={offer}
        onDialog={setDialog}
        onStartAfresh={() => actions.startAfresh()}
        onExport={() => actions.run(exportWhole)}
        terminalOpen={docked}
        onToggleTerminal={hasTerminal ? toggleDock : undefined}
      />
      {direct && <MachineTabs machine={machine.id} />}
      <TerminalDock open={docked} machine={machine} session={chat?.id} draft={draft} onClose={toggleDock}>
        <Scroller jumpOn={unsent.at(-1)?.id}>
          {view.state === "loading" && (
            <div className="m-auto">
              <Spinner label="Loading" />
            </div>
          )}
          {blank && view.state !== "loading" && !needsModel && (
            <BlankChat machine={machine} exists={chat !== undefined} />
          )}
          {chat && (
            <EditMessage value={watching ? undefined : edit}>
              <Conversation key={chat.id} session={chat.id} view={view} approver={offer?.approver ?? true} />
            </EditMessage>
          )}
          <PendingMessages
            session={chat?.id}
            queue={transcript.queue}
            unsent={unsent}
            onWithdraw={actions.withdraw}
            onEdit={(message) => actions.edit([message])}
          />
          {offer?.approver && <OthersCards machine={machine.id} shown={chat?.id} />}
          {needsModel && (
            <Suspense>
              <ModelSetup />
            </Suspense>
          )}
        </Scroller>
        <div className="@container mx-auto w-full max-w-3xl space-y-2 px-3 pb-3 md:px-6 md:pb-5">
          {!inherited && (
            <ChatStatus machine={machine} view={view} refusal={refusal} diverged={chat?.diverged} />
          )}
          <ErrorNotice error={actions.error} />
          {inherited ? (
            <Notice tone="info">
              This chat was on the machine that {nameOf(machine)} replaced. It can be read, but not continued.
            </Notice>
          ) : watching ? (
            <Notice tone="info">
              You are watching.{" "}
              {!chat.sharer_gone && `${chat.shared_by} can let the workspace drive this chat too.`}
            </Notice>
          ) : locked ? (
            // In the composer's place, so that the password can't be typed into a message.
            <Unlock machine={machine} />
          ) : (
            <Composer
              hostname={nameOf(machine)}
              place={{ machine: machine.id, session: chat?.id }}
              store={draft}
              onSend={submit}
              onStop={turn && (() => actions.stop(turn.id))}
            >
              {direct ? (
                <SettingsSummary choices={choices} />
              ) : (
                <SettingSelects choices={choices} disabled={!machine.online} onSwitch={actions.switchTo} />
              )}
              <span className="ml-auto shrink-0 px-2 text-muted text-xs @max-2xl:hidden">
                {describeUse(transcript)}
              </span>
            </Composer>
          )}
        </div>
      </TerminalDock>
      <CloseDialog value={() => setDialog(undefined)}>
        {dialog && (
          <ChatDialogs
            dialog={dialog}
            chat={chat}
            choices={choices}
            actions={actions}
            hostname={nameOf(machine)}
          />
        )}
      </CloseDialog>
    </Watching>
  );
}

/** A chat that could not be read while the hub is out of reach must not pass for an empty one. */
function BlankChat({ machine, exists }: { machine: Machine; exists: boolean }) {
  const invitation = (
    <EmptyState
      icon={MessageSquare}
      title={`Talk to the agent on ${nameOf(machine)}`}
      text="It works on that machine, within the limits that the machine sets. Type @ for its files, / for commands, or ! to run one yourself."
    />
  );
  return exists ? <IfCurrent>{invitation}</IfCurrent> : invitation;
}

interface StatusProps {
  machine: Machine;
  view: SessionView;
  refusal?: Error;
  diverged?: boolean;
}

/** The first thing that stands between this client and the agent, if anything does. */
function ChatStatus({ machine, view, refusal, diverged }: StatusProps) {
  const { online, last_seen } = machine;
  // The shell says that the hub is out of reach, and nothing is known of the machine meanwhile.
  if (useHub().lostSince !== undefined) return null;
  if (!online) {
    return (
      <Notice tone="info">
        {nameOf(machine)} is offline{last_seen ? `, last seen ${timeAgo(last_seen)}` : ""}.{" "}
        {view.transcript.seq > 0 ? "This is the hub's copy of the chat." : "Start farhand daemon there."}
      </Notice>
    );
  }
  if (isKind(refusal, "password_required")) return null;
  const problem = view.state === "failed" ? view.problem?.message : refusal?.message;
  if (problem) return <Notice tone="warning">{problem}</Notice>;
  if (!diverged) return null;
  return (
    <Notice tone="warning">
      {nameOf(machine)} lacks a part of this chat that the hub has, as after a restored disk. The hub keeps
      its copy as it was.
    </Notice>
  );
}
