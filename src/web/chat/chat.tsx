import { MessageSquare } from "lucide-react";
import { useState } from "react";
import { choicesFor, describeUse, type Setting, switchNamed } from "../../client/choices.ts";
import type { WINDOW_COMMANDS } from "../../client/completion.ts";
import { slashCommand } from "../../protocol/messages.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { OthersCards } from "../cards/others-cards.tsx";
import { Watching } from "../cards/watching.ts";
import { Composer } from "../composer/composer.tsx";
import { SETTING_NAMES, SwitchSelect } from "../composer/switches.tsx";
import { useHubView } from "../live/context.tsx";
import { ModelSetup } from "../model-setup/model-setup.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { Spinner } from "../ui/marks.tsx";
import { Notice } from "../ui/notice.tsx";
import { ChoiceDialog, DeleteDialog, HelpDialog, RenameDialog } from "./chat-dialogs.tsx";
import { ChatHeader } from "./chat-header.tsx";
import { ChatStatus } from "./chat-status.tsx";
import { Conversation } from "./conversation.tsx";
import { useLetters, useSession, useTerms } from "./hooks.ts";
import { PendingMessages } from "./pending-messages.tsx";
import { Scroller } from "./scroller.tsx";
import { ShareDialog } from "./share-dialog.tsx";
import { useChatActions } from "./use-chat-actions.ts";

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
  const [dialog, setDialog] = useState<Setting | "help" | "rename" | "delete" | "share">();
  const close = () => setDialog(undefined);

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
    help: () => setDialog("help"),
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
            text="It works on that machine, within the limits that the machine sets. Type @ for its files, / for commands, or ! to run one yourself."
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
        <PendingMessages queue={transcript.queue} letters={letters} onWithdraw={actions.cancel} />
        {offer?.approver && <OthersCards machine={machine.id} shown={chat?.id} />}
        {needsModel && <ModelSetup />}
      </Scroller>
      <div className="mx-auto w-full max-w-3xl space-y-2 px-3 pb-3 md:px-6 md:pb-5">
        <ChatStatus machine={machine} view={view} refusal={refusal} diverged={chat?.diverged} />
        {actions.problem && <Notice tone="error">{actions.problem}</Notice>}
        {watching ? (
          <Notice tone="info">
            You are watching. {chat.shared_by} can let the workspace drive this chat too.
          </Notice>
        ) : (
          <Composer
            hostname={machine.hostname}
            place={{ machine: machine.id, session: chat?.id }}
            onCommand={runCommand}
            onSend={actions.send}
            onStop={turn && (() => actions.cancel(turn.id))}
          >
            {SETTINGS.map((setting) => (
              <SwitchSelect
                key={setting}
                setting={setting}
                choices={choices[setting]}
                disabled={!machine.online}
                onSwitch={actions.switchTo}
              />
            ))}
            <span className="ml-auto shrink-0 px-2 text-muted text-xs max-lg:hidden">
              {describeUse(transcript)}
            </span>
          </Composer>
        )}
      </div>
      {dialog === "help" && <HelpDialog onClose={close} />}
      {dialog === "share" && chat && <ShareDialog chat={chat} hostname={machine.hostname} onClose={close} />}
      {dialog === "rename" && (
        <RenameDialog
          title={chat?.title ?? ""}
          onClose={close}
          onRename={(title) => void actions.rename(title).then(close)}
        />
      )}
      {dialog === "delete" && (
        <DeleteDialog
          hostname={machine.hostname}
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
