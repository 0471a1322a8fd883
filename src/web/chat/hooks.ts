import { useEffect, useState, useSyncExternalStore } from "react";
import { type Failure, isKind, toFailure } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { Follower, type SessionView } from "../../client/follower.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Machine } from "../../protocol/records.ts";
import { EMPTY_TRANSCRIPT, type Transcript } from "../../protocol/transcript.ts";
import { useHubView, useServices } from "../live/context.tsx";
import type { Letter } from "./outbox.ts";

/** A long chat comes with its latest turns only, until `readWhole` is called. */
type Followed = SessionView & Pick<Follower, "readWhole">;

export function useSession(session: string | undefined): Followed {
  const { connection } = useServices().hub;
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

/** Tells the hub, for the person's other windows too, that a chat has been seen to its end. */
export function useSeen(
  session: string | undefined,
  { seq, turn }: Transcript,
  unread: boolean | undefined,
): void {
  const { connection } = useServices().hub;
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
export function useLetters(machine: string, { items, queue }: Transcript): Letter[] {
  const { outbox } = useServices();
  const all = useSyncExternalStore(outbox.letters.subscribe, outbox.letters.get);
  const shown = ({ id }: Letter) =>
    [...queue, ...items].some((item) => item.type === "message" && item.id === id);
  useEffect(() => {
    for (const { id } of all.filter(shown)) outbox.remove(id);
  });
  return all.filter((letter) => machineOf(letter.session) === machine && !shown(letter));
}

export interface Terms {
  /** Where and how the chat runs. Absent: not known, or refused. */
  offer?: Result<"machine.describe">;
  refusal?: Failure;
}

/** Asked again whenever the hub's lists are, so that a change to the machine's config shows without a reload. */
export function useTerms({ id, online }: Machine, session: string | undefined, watching: boolean): Terms {
  const { connection } = useServices().hub;
  const { lists } = useHubView();
  const [terms, setTerms] = useState<Terms>({});
  useEffect(() => {
    if (!online || !lists || watching) return;
    connection.call("machine.describe", { machine: id, session }).then(
      (offer) => setTerms({ offer }),
      (error) => isKind(error, "offline", "lost") || setTerms({ refusal: toFailure(error) }),
    );
  }, [connection, id, online, session, lists, watching]);
  // Someone who only watches is offered nothing.
  return watching ? {} : terms;
}
