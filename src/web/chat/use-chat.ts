import { useEffect, useMemo, useState } from "react";
import { useLocation } from "wouter";
import { machineOf, mintSessionId } from "../../base/ids.ts";
import { Follower, type SessionView } from "../../client/follower.ts";
import {
  ClientSession,
  deleteChat,
  type LocalAttachment,
  renameChat,
  type SettingsChange,
} from "../../client/session.ts";
import type { Target } from "../../protocol/fleet.ts";
import { checkMessage } from "../../protocol/messages.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { EMPTY_TRANSCRIPT, type Transcript } from "../../protocol/transcript.ts";
import { useHub } from "../data/hub.tsx";
import type { PendingMessage } from "../data/outbox.ts";
import { isOutage, useAction, useMethodQuery } from "../data/queries.ts";
import { useStore } from "../data/store.ts";

/** A long chat comes with its latest turns only, until `readWhole` is called. */
export type Followed = SessionView & Pick<Follower, "readWhole">;

export function useSession(session: string | undefined): Followed {
  const { connection } = useHub();
  const [followed, setFollowed] = useState<Followed & { session: string }>();
  useEffect(() => {
    if (!session) return;
    const readWhole = () => follower.readWhole();
    const onView = (view: SessionView) => setFollowed({ ...view, session, readWhole });
    const follower: Follower = new Follower(connection, session, { useMirror: true, recent: true, onView });
    return () => follower.stop();
  }, [connection, session]);
  if (followed && followed.session === session) return followed;
  return {
    transcript: EMPTY_TRANSCRIPT,
    state: session ? "loading" : "live",
    readWhole: async () => EMPTY_TRANSCRIPT,
  };
}

/** Tells the hub, for the person's other clients too, that a chat has been seen to its end. */
export function useSeen(
  session: string | undefined,
  { seq, turn }: Transcript,
  unread: boolean | undefined,
): void {
  const { connection } = useHub();
  const settled = turn ? 0 : seq;
  useEffect(() => {
    if (!session || settled === 0) return;
    // If this is lost, the chat only stays unread.
    const tell = () =>
      document.hidden || connection.call("chats.seen", { session, seq: settled }).catch(() => undefined);
    void tell();
    document.addEventListener("visibilitychange", tell);
    return () => document.removeEventListener("visibilitychange", tell);
  }, [connection, session, settled, unread]);
}

/** A machine's unsent messages. Each leaves the outbox when the transcript shows it. */
export function useUnsent(machine: string, { items, queue }: Transcript): PendingMessage[] {
  const { outbox } = useHub();
  const all = useStore(outbox.unsent);
  const shown = ({ id }: PendingMessage) =>
    [...queue, ...items].some((item) => item.type === "message" && item.id === id);
  useEffect(() => {
    for (const { id } of all.filter(shown)) outbox.remove(id);
  });
  return all.filter((message) => machineOf(message.session) === machine && !shown(message));
}

/** What the machine offers this chat (where and how it runs), or why it refuses. An outage changes neither. */
export function useOffer(
  { id, online }: Machine,
  session: string | undefined,
  watching: boolean,
): { offer?: Result<"machine.describe">; refusal?: Error } {
  const { data, error } = useMethodQuery(
    "machine.describe",
    { machine: id, session },
    { enabled: online && !watching },
  );
  // Someone who only watches is offered nothing.
  if (watching) return {};
  return error && !isOutage(error) ? { refusal: error } : { offer: data };
}

/**
 * What a person can do to a chat.
 * With no `chat`, the first action creates one, under the id `begun` if a message is already on its way there.
 */
export function useChatActions(machine: string, chat: SessionSummary | undefined, begun: string | undefined) {
  const { connection, outbox, awaitChat } = useHub();
  const [, navigate] = useLocation();
  const { mutateAsync, error } = useAction({ skipRefresh: true });
  // A failure is shown as `error`, so a caller only learns that the work has ended.
  const run = (work: () => Promise<unknown>) => mutateAsync(work).catch(() => undefined);
  // The id for a chat that has yet to be made, until the hub lists it. A deleted one is never used again.
  const listed = chat !== undefined;
  const plannedId = useMemo(() => (listed ? "" : mintSessionId(machine)), [listed, machine]);
  const session = chat?.id ?? begun ?? plannedId;
  const commands = new ClientSession({ connection, session });
  const runInChat = (work: () => Promise<unknown>) =>
    run(async () => {
      if (!chat) await commands.create({ kind: "direct" });
      await work();
    });

  return {
    error,
    run,
    send(text: string, files: LocalAttachment[]) {
      checkMessage(text, files.length);
      outbox.send({ session, text, opens: !chat }, files);
    },
    cancel: (turn: string) => run(() => commands.cancel(turn)),
    switchTo: (change: SettingsChange) => runInChat(() => commands.configure(change)),
    rename: (title: string) => runInChat(() => renameChat(connection, session, title)),
    delete: () => run(() => deleteChat(connection, session).then(() => navigate(`/machines/${machine}`))),
    startAfresh: (targets?: Target[]) =>
      run(async () => {
        const next = mintSessionId(machine);
        const like =
          chat?.kind === "agent" ? { kind: chat.kind, directory: chat.directory, targets } : undefined;
        await new ClientSession({ connection, session: next }).create({ kind: "direct", ...like });
        await awaitChat(next);
        navigate(like ? `/chats/${next}` : `/machines/${machine}`);
      }),
  };
}
