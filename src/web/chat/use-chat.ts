import { useEffect, useMemo, useState } from "react";
import { useLocation } from "wouter";
import { machineOf, mintSessionId } from "../../base/ids.ts";
import { Follower, type SessionView } from "../../client/follower.ts";
import { stopAll, type Written, withdraw } from "../../client/hand-back.ts";
import { ClientSession, deleteChat, renameChat, type SettingsChange } from "../../client/session.ts";
import { settingsToKeep } from "../../present/settings.ts";
import type { Upload } from "../../protocol/events.ts";
import { checkMessage } from "../../protocol/messages.ts";
import type { Result } from "../../protocol/methods.ts";
import { MODES, type Mode } from "../../protocol/policy.ts";
import type { Machine, SessionSummary } from "../../protocol/records.ts";
import { EMPTY_TRANSCRIPT, type Transcript } from "../../protocol/transcript.ts";
import type { DraftStore } from "../data/drafts.ts";
import { useHub } from "../data/hub.tsx";
import { isOwnDirect } from "../data/lists.ts";
import { openDirectChat, type PendingMessage } from "../data/outbox.ts";
import { isOutage, useAction, useMethodQuery } from "../data/queries.ts";
import { dropFiles } from "../data/saved-files.ts";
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
    for (const message of all.filter(shown)) outbox.remove(message);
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

interface OpenChat {
  machine: string;
  /** Absent: the first action creates one, under the id of a message that is already on its way there. */
  chat: SessionSummary | undefined;
  transcript: Transcript;
  unsent: PendingMessage[];
  draft: DraftStore;
}

/** What a person can do to a chat. A failure is shown as `error`, so a caller only learns whether the work was done. */
export function useChatActions({ machine, chat, transcript, unsent, draft }: OpenChat) {
  const { connection, outbox, awaitChat } = useHub();
  const [, navigate] = useLocation();
  const { mutateAsync, error } = useAction({ skipRefresh: true });
  const run = (work: () => Promise<unknown>) =>
    mutateAsync(work).then(
      () => true,
      () => false,
    );
  // The id for a chat that has yet to be made, until the hub lists it. A deleted one is never used again.
  const listed = chat !== undefined;
  const plannedId = useMemo(() => (listed ? "" : mintSessionId(machine)), [listed, machine]);
  const session = chat?.id ?? unsent[0]?.session ?? plannedId;
  const inChat = async (work: (session: string) => Promise<unknown>) =>
    void (await work(chat?.id ?? (await openDirectChat(connection, session))));
  function edit(messages: readonly Written[]) {
    for (const { id } of messages) outbox.take(id);
    if (messages.length > 0) draft.restore(messages);
  }
  /** The lower of a mode and the machine's own, so that a new direct chat follows a config that was lowered. */
  async function atMostUsual(mode: Mode) {
    const usual = await connection.call("machine.describe", { machine });
    return MODES.find((one) => one === mode || one === usual.mode);
  }

  return {
    error,
    run,
    edit,
    send(text: string, attachments: Upload[]) {
      checkMessage(text, attachments.length);
      outbox.send({ session, text, attachments, opens: !chat });
    },
    stop(turn: string) {
      const onTheirWay = unsent.filter(({ problem }) => problem === undefined);
      outbox.holdBack(onTheirWay);
      return run(() => stopAll(connection, session, turn, [...transcript.queue, ...onTheirWay]).then(edit));
    },
    withdraw: (message: Written) => run(() => withdraw(connection, session, message).then(edit)),
    switchTo: (change: SettingsChange) =>
      run(() => inChat((session) => new ClientSession({ connection, session }).configure(change))),
    // Its form shows a failure, and keeps the title.
    rename: (title: string) => inChat((session) => renameChat(connection, session, title)),
    delete: () =>
      run(async () => {
        await deleteChat(connection, session);
        for (const message of unsent) outbox.remove(message);
        dropFiles(draft.get().files);
        draft.finish();
        navigate(`/machines/${machine}`);
      }),
    /** Starts a chat like this one. With `text`, that is its first message. */
    startAfresh: (text = "", attachments: Upload[] = []) =>
      run(async () => {
        if (text) checkMessage(text, attachments.length);
        const next = mintSessionId(machine);
        const { targets } = transcript.session ?? {};
        const kept = chat && settingsToKeep(transcript);
        const start =
          chat && !isOwnDirect(chat)
            ? { kind: "agent" as const, directory: chat.directory, targets, ...kept }
            : { kind: "direct" as const, ...kept, mode: kept && (await atMostUsual(kept.mode)) };
        await new ClientSession({ connection, session: next }).create(start);
        if (text) outbox.send({ session: next, text, attachments, opens: false });
        await awaitChat(next);
        navigate(start.kind === "agent" ? `/chats/${next}` : `/machines/${machine}`);
      }),
  };
}
