import { useMemo } from "react";
import { useLocation } from "wouter";
import { mintSessionId, randomId } from "../../base/ids.ts";
import { deliver } from "../../client/deliver.ts";
import { deleteChat, renameChat } from "../../client/tidy-chats.ts";
import type { LocalAttachment } from "../../client/upload.ts";
import type { Switch } from "../../present/choices.ts";
import type { Target } from "../../protocol/fleet.ts";
import { checkMessage } from "../../protocol/messages.ts";
import type { SessionSummary } from "../../protocol/records.ts";
import { useServices } from "../live/context.tsx";
import { useAction } from "../ui/use-action.ts";

/** What a person can do to a chat. With no `chat`, the first of them makes one: `begun`, if a message is on its way there. */
export function useChatActions(machine: string, chat: SessionSummary | undefined, begun: string | undefined) {
  const { hub, outbox } = useServices();
  const { connection } = hub;
  const [, navigate] = useLocation();
  const { problem, run } = useAction();
  // The id for a chat that has yet to be made, until the hub lists it. A deleted one is never used again.
  const listed = chat !== undefined;
  const unborn = useMemo(() => (listed ? "" : mintSessionId(machine)), [listed, machine]);
  const session = chat?.id ?? begun ?? unborn;
  const onceMade = (work: () => Promise<unknown>) =>
    run(async () => {
      if (!chat) await deliver(connection, "session.create", { session, kind: "direct" });
      await work();
    });

  return {
    problem,
    run,
    send(text: string, files: LocalAttachment[]) {
      checkMessage(text, files.length);
      outbox.send({ session, text, opens: !chat }, files);
    },
    cancel: (turn: string) => run(() => deliver(connection, "session.cancel", { session, turn })),
    switchTo: (change: Switch) =>
      onceMade(() => deliver(connection, "session.configure", { session, id: randomId(), ...change })),
    rename: (title: string) => onceMade(() => renameChat(connection, session, title)),
    delete: () => run(() => deleteChat(connection, session).then(() => navigate(`/machines/${machine}`))),
    startAfresh: (targets?: Target[]) =>
      run(async () => {
        const next = mintSessionId(machine);
        const like =
          chat?.kind === "agent" ? { kind: chat.kind, directory: chat.directory, targets } : undefined;
        await deliver(connection, "session.create", { session: next, kind: "direct", ...like });
        await hub.awaitChat(next);
        navigate(like ? `/chats/${next}` : `/machines/${machine}`);
      }),
  };
}
