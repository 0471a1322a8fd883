import { MessageSquare } from "lucide-react";
import { lazy, Suspense, use, useState } from "react";
import type { WINDOW_COMMANDS } from "../../client/completion.ts";
import { choicesFor, describeUse, type Setting, switchNamed } from "../../present/choices.ts";
import { slashCommand } from "../../protocol/messages.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { nameOf } from "../../protocol/records.ts";
import { OthersCards } from "../cards/others-cards.tsx";
import { Watching } from "../cards/watching.ts";
import { Composer } from "../composer/composer.tsx";
import { useDraftStore } from "../composer/drafts.ts";
import { SETTING_NAMES, SettingsInWords, SwitchSelect } from "../composer/switches.tsx";
import { useHubView } from "../live/context.tsx";
import { MachineTabs } from "../machines/machine-tabs.tsx";
import { ShowOverlay } from "../shell/overlays.ts";
import { EmptyState } from "../ui/empty-state.tsx";
import { Spinner } from "../ui/marks.tsx";
import { Notice } from "../ui/notice.tsx";
import { ChoiceDialog, DeleteDialog, RenameDialog } from "./chat-dialogs.tsx";
import { ChatHeader } from "./chat-header.tsx";
import { ChatStatus } from "./chat-status.tsx";
import { Conversation } from "./conversation.tsx";
import { exportChat } from "./export.ts";
import { useLetters, useSeen, useSession, useTerms } from "./hooks.ts";
import { PendingMessages } from "./pending-messages.tsx";
import { Scroller } from "./scroller.tsx";
import { MakePrivateDialog, ShareDialog } from "./share-dialog.tsx";
import { TerminalDock, useDock } from "./terminal-dock.tsx";
import { useChatActions } from "./use-chat-actions.ts";

const ModelSetup = lazy(() => import("../model-setup/model-setup.tsx"));

const SETTINGS = ["mode", "model", "effort"] as const;

interface Props {
  machine: Machine;
  /** Absent: the first message starts one. */
  chat?: SessionSummary;
  /** This is the machine's continuing chat, which can be started afresh. */
  direct?: boolean;
}

export function Chat({ machine, chat, direct }: Props) {
  const { account } = useHubView();
  const view = useSession(chat?.id);
  const { transcript } = view;
  const watching = chat?.shared_by !== undefined && chat.access === "watch";
  const { offer, refusal } = useTerms(machine, chat?.id, watching);
  const letters = useLetters(machine.id, transcript).filter(
    ({ session, opens }) => session === chat?.id || (direct && opens),
  );
  const actions = useChatActions(machine.id, chat, letters[0]?.session);
  const [dialog, setDialog] = useState<Setting | "rename" | "delete" | "share" | "unshare">();
  const close = () => setDialog(undefined);
  const show = use(ShowOverlay);
  const place = direct || !chat ? machine.id : chat.id;
  const draft = useDraftStore(account.user.id, place);
  const [docked, toggleDock] = useDock(place);
  useSeen(chat?.id, transcript, chat?.unread);

  const blank = transcript.items.length === 0 && letters.length === 0;
  const needsModel = offer?.model === null && account.hub.default_model === null && account.user.admin;
  const choices = offer ? choicesFor(transcript, offer, account.hub) : { mode: [], model: [], effort: [] };
  const choosing = SETTINGS.find((setting) => setting === dialog);
  const { turn } = transcript;

  const change = (setting: Setting) => (name: string) =>
    name ? actions.switchTo(switchNamed(setting, name, choices[setting])) : setDialog(setting);
  const commands: Record<keyof typeof WINDOW_COMMANDS, (argument: string) => unknown> = {
    new: () => actions.startAfresh(transcript.session?.targets),
    rename: (title) => (title ? actions.rename(title) : setDialog("rename")),
    model: change("model"),
    mode: change("mode"),
    effort: change("effort"),
    help: () => show("shortcuts"),
  };
  function runCommand(text: string): boolean {
    const { name, argument = "" } = slashCommand(text) ?? {};
    const command = Object.entries(commands).find(([known]) => known === name)?.[1];
    command?.(argument);
    return command !== undefined;
  }

  return (
    <Watching value={watching}>
      <ChatHeader
        machine={machine}
        chat={chat}
        offer={offer}
        onAsk={setDialog}
        onStartAfresh={() => commands.new("")}
        onExport={() => actions.run(async () => exportChat(await view.readWhole(), nameOf(machine)))}
        terminalOpen={docked}
        onToggleTerminal={toggleDock}
      />
      {direct && <MachineTabs machine={machine.id} />}
      <TerminalDock open={docked} machine={machine} session={chat?.id} draft={draft} onClose={toggleDock}>
        <Scroller jumpOn={letters.at(-1)?.id}>
          {view.state === "loading" && (
            <div className="m-auto">
              <Spinner label="Loading" />
            </div>
          )}
          {blank && view.state !== "loading" && !needsModel && (
            <EmptyState
              icon={MessageSquare}
              title={`Talk to the agent on ${nameOf(machine)}`}
              text="It works on that machine, within the limits that the machine sets. Type @ for its files, / for commands, or ! to run one yourself."
            />
          )}
          {chat && (
            <Conversation
              key={chat.id}
              session={chat.id}
              transcript={transcript}
              live={view.state === "live"}
              approver={offer?.approver ?? true}
              readWhole={view.readWhole}
            />
          )}
          <PendingMessages queue={transcript.queue} letters={letters} onWithdraw={actions.cancel} />
          {offer?.approver && <OthersCards machine={machine.id} shown={chat?.id} />}
          {needsModel && (
            <Suspense>
              <ModelSetup />
            </Suspense>
          )}
        </Scroller>
        <div className="@container mx-auto w-full max-w-3xl space-y-2 px-3 pb-3 md:px-6 md:pb-5">
          <ChatStatus machine={machine} view={view} refusal={refusal} diverged={chat?.diverged} />
          {actions.problem && <Notice tone="error">{actions.problem}</Notice>}
          {watching ? (
            <Notice tone="info">
              You are watching.{" "}
              {!chat.sharer_gone && `${chat.shared_by} can let the workspace drive this chat too.`}
            </Notice>
          ) : (
            <Composer
              hostname={nameOf(machine)}
              place={{ machine: machine.id, session: chat?.id }}
              store={draft}
              onCommand={runCommand}
              onSend={actions.send}
              onStop={turn && (() => actions.cancel(turn.id))}
            >
              {direct ? (
                <SettingsInWords choices={choices} />
              ) : (
                SETTINGS.map((setting) => (
                  <SwitchSelect
                    key={setting}
                    setting={setting}
                    choices={choices[setting]}
                    disabled={!machine.online}
                    onSwitch={actions.switchTo}
                  />
                ))
              )}
              <span className="ml-auto shrink-0 px-2 text-muted text-xs @max-2xl:hidden">
                {describeUse(transcript)}
              </span>
            </Composer>
          )}
        </div>
      </TerminalDock>
      {dialog === "share" && chat && <ShareDialog chat={chat} hostname={nameOf(machine)} onClose={close} />}
      {dialog === "unshare" && chat && <MakePrivateDialog chat={chat} onClose={close} />}
      {dialog === "rename" && (
        <RenameDialog
          title={chat?.title ?? ""}
          onClose={close}
          onRename={(title) => void actions.rename(title).then(close)}
        />
      )}
      {dialog === "delete" && (
        <DeleteDialog
          hostname={nameOf(machine)}
          onClose={close}
          onDelete={() => actions.delete().then(close)}
        />
      )}
      {choosing && (
        <ChoiceDialog
          title={SETTING_NAMES[choosing]}
          choices={choices[choosing]}
          onClose={close}
          onSwitch={(wanted) => actions.switchTo(wanted).then(close)}
        />
      )}
    </Watching>
  );
}
