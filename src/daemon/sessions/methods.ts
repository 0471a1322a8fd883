import { FarhandError } from "../../base/errors.ts";
import type { NewEvent } from "../../protocol/events.ts";
import { checkMessage, titleOf, typedCommand } from "../../protocol/messages.ts";
import type { Params } from "../../protocol/methods.ts";
import { MODES } from "../../protocol/modes.ts";
import { checkModelChoice } from "../choose-model.ts";
import type { Caller, DaemonParts, MachineMethods } from "../methods.ts";
import { expandMessage } from "../project/expand.ts";
import { deleteSession, terminalsOf } from "./deletion.ts";
import { enterPlace, findSession, findVisible, openSession, publishSession, writerTerms } from "./lookup.ts";

export function sessionMethods(
  parts: DaemonParts,
): Pick<MachineMethods, keyof MachineMethods & `session.${string}`> {
  const { machine, store, sessions, subscriptions, jobs, listing } = parts;
  const find = (session: string, caller: Caller) => findSession(parts, session, caller);

  /** Appends an event unless this command has done so already. Gives its `seq`. */
  function appendOnce(
    session: string,
    id: string,
    what: string,
    caller: Caller,
    event: () => NewEvent,
  ): number {
    const row = find(session, caller);
    const receipt = { caller: caller.person.id, id, subject: `${what} of ${session}` };
    return (
      store.recall(receipt) ?? sessions.use(row, ({ log }) => log.append([event()], { receipt }))[0]?.seq ?? 0
    );
  }

  async function send(params: Params<"session.send">, caller: Caller): Promise<number> {
    const { session, id, text, login, typed, attachments = [], ...terms } = params;
    const row = find(session, caller);
    const receipt = { caller: caller.person.id, id, subject: `message to ${session}` };
    const earlier = store.recall(receipt);
    if (earlier !== undefined) return earlier;
    checkMessage(text, attachments.length);
    if (caller.via && typedCommand(text) !== undefined) {
      throw new FarhandError("denied", "An onward call can't claim that a command was typed.");
    }
    const { gate } = enterPlace(parts, session, caller, terms.mode ?? row.mode);
    const written = { text, attachments, typed: typed === true && !caller.via };
    const { builtIn, ...expansion } = await expandMessage(written, gate, parts.files);
    const { role, grant } = caller;
    const reach = (role === "local" ? login && { key: login } : grant && { grant }) || undefined;
    const message = {
      id,
      text,
      author: caller.person,
      terms: { ...terms, builtIn, ...writerTerms(caller) },
      reach,
    };
    if (role === "local") publishSession(parts, find(session, caller));
    // It may have come again while its files were being read.
    return store.recall(receipt) ?? sessions.accept(find(session, caller), message, receipt, expansion);
  }

  return {
    "session.create"(params, caller) {
      openSession(parts, params, caller);
      return {};
    },

    "session.send": async (params, caller) => ({ seq: await send(params, caller) }),

    "session.cancel"({ session, turn }, caller) {
      sessions.use(find(session, caller), ({ turns }) => turns.cancel(turn));
      return {};
    },

    "session.subscribe"({ session, after, recent }, caller) {
      const row = find(session, caller);
      if (after > row.head) {
        const message = `${machine.hostname()} has less of this session than was shown. Was its disk restored?`;
        throw new FarhandError("conflict", message);
      }
      const stored = recent && after === 0 ? store.recentPage(row) : store.page(row, after);
      const page = sessions.find(session)?.log.withTrueCards(stored) ?? stored;
      if (caller.role === "local") subscriptions.add(caller.window, session);
      return page;
    },

    "session.unsubscribe"({ session }, caller) {
      if (caller.role === "local") subscriptions.remove(caller.window, session);
      return {};
    },

    async "session.delete"({ session }, caller) {
      const row = findVisible(parts, session, caller);
      // A message that arrives during the wait starts another turn.
      do {
        await sessions.end(session, { status: "cancelled" });
        await Promise.all([jobs.endSession(session), ...terminalsOf(parts, row).map(({ pty }) => pty.end())]);
      } while (sessions.find(session)?.turns.running);
      deleteSession(parts, row);
      return {};
    },

    "session.rename"({ session, id, title }, caller) {
      appendOnce(session, id, "title", caller, () => ({
        type: "title",
        title: titleOf(title),
        by: caller.person,
      }));
      return {};
    },

    "session.configure": ({ session, id, mode: asked, model, effort }, caller) => ({
      seq: appendOnce(session, id, "settings", caller, () => {
        const { mode, lowered } = enterPlace(parts, session, caller, asked ?? find(session, caller).mode);
        if (model) checkModelChoice(machine, model, caller.approver);
        // The author's next turn would run in it, with the author's authority.
        if (asked && caller.guest && MODES.indexOf(asked) > MODES.indexOf(find(session, caller).mode))
          throw new FarhandError("denied", "Only its author can raise the mode of a shared chat.");
        return { type: "settings", by: caller.person, ...(asked && { mode, lowered }), model, effort };
      }),
    }),

    "session.share"({ session, shared }, caller) {
      if (caller.role !== "local")
        throw new FarhandError("denied", "Only a terminal on the machine can share a session.");
      if (find(session, caller).workspace !== null)
        throw new FarhandError(
          "invalid",
          "This session was started through the hub, so it is there already.",
        );
      if (shared) listing.share(session, personAtTerminal(parts), caller.window);
      else listing.unshare(session);
      return {};
    },

    "session.publish"({ session }, caller) {
      if (caller.role !== "local")
        throw new FarhandError("denied", "Only a terminal on the machine can publish a session.");
      publishSession(parts, find(session, caller));
      return { listed: listing.audienceOf(find(session, caller)) !== undefined };
    },
  };
}

/** Whoever is signed in on this machine, or else its owner. */
function personAtTerminal({ machine }: DaemonParts): string {
  const { machine: enrolled, logins } = machine.credentials() ?? {};
  const person = enrolled && (logins?.[enrolled.workspace.id]?.user_id ?? enrolled.owner?.id);
  if (person) return person;
  throw new FarhandError(
    "auth",
    'Sharing needs a hub, and your account on it. Run "farhand login URL" on this machine.',
  );
}
