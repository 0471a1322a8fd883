import { FarhandError, toFailure } from "../../base/errors.ts";
import type { NewEvent } from "../../protocol/events.ts";
import { checkMessage, titleOf, typedCommand } from "../../protocol/messages.ts";
import type { Params } from "../../protocol/methods.ts";
import { MODES } from "../../protocol/policy.ts";
import { askedBy } from "../audit/entries.ts";
import type { Principal } from "../auth/principal.ts";
import { type CardRights, endFor, mayAnswer, maySee } from "../cards/answers.ts";
import { checkModelChoice } from "../engines/models.ts";
import { admitRepeat } from "../gate/admission.ts";
import { expandMessage } from "../project/expand.ts";
import type { FileSearch } from "../project/file-search.ts";
import type { SessionDeleter } from "../sessions/deletion.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { SessionRow } from "../store/session-row.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

interface Dependencies extends SessionServices {
  access: SessionAccess;
  deleter: SessionDeleter;
  files: FileSearch;
}

/** How long a person's first direct chat also takes the first messages of their other windows, which have yet to list it. */
const FIRST_CHAT_MS = 60_000;

/** A message whose mentions and files are being read, and which is therefore in no queue yet. */
interface Arriving {
  session: string;
  id: string;
  principal: Principal;
  /** Present: it was cancelled meanwhile. */
  refusal?: FarhandError;
}

/** The methods that write to sessions, follow them and answer their cards. */
export function sessionMethods(deps: Dependencies): Methods<"session" | "cards" | "card"> {
  const { machine, access, store, sessions, subscriptions, deleter, files, audit } = deps;
  const arriving = new Set<Arriving>();
  /** The latest session that was created as `first`, by workspace and person. */
  const firstChats = new Map<string, { session: string; at: number }>();

  function create({ first, model, effort, ...params }: Params<"session.create">, principal: Principal) {
    const isNew = !store.find(params.session);
    const whose = `${principal.workspace} ${principal.person.id}`;
    const begun = first && isNew ? firstChats.get(whose) : undefined;
    const other = begun && performance.now() - begun.at < FIRST_CHAT_MS && store.find(begun.session);
    if (other && !other.deleted && access.mayDrive(other, principal)) return { instead: other.id };
    if (model) checkModelChoice(machine, model, principal.approver);
    const row = access.open(params, principal);
    if (isNew && first) firstChats.set(whose, { session: row.id, at: performance.now() });
    if (isNew && (model || effort))
      sessions.use(row, ({ log }) => log.append([{ type: "settings", by: principal.person, model, effort }]));
    return {};
  }

  function cancel({ session, turn, queued }: Params<"session.cancel">, caller: Principal) {
    const reason = new FarhandError("denied", `${caller.person.name} stopped the turn before it.`);
    const named = [turn, ...(queued ?? [])];
    const unqueued = sessions.use(access.find(session, caller), ({ turns }) => {
      const before = [...turns.waiting];
      if (queued) turns.stop(named, toFailure(reason));
      else turns.cancel(turn);
      return before.filter((message) => !turns.waiting.includes(message) && (queued || message.id === turn));
    });
    const early = [...arriving].filter((one) => one.session === session && queued?.includes(one.id));
    for (const one of early) one.refusal = reason;
    const own = [...unqueued, ...early].filter(({ principal }) => principal.person.id === caller.person.id);
    return own.length > 0 ? { withdrawn: own.map(({ id }) => id) } : {};
  }

  async function send(params: Params<"session.send">, sender: Principal): Promise<number> {
    const { session, id, text, login, typed, attachments = [], age, ...options } = params;
    const receipt = { caller: sender.person.id, id, subject: `message to ${session}` };
    const earlier = store.recall(receipt);
    if (earlier === undefined) admitRepeat(machine, age);
    const row = access.find(session, sender);
    if (earlier !== undefined) return earlier;
    checkMessage(text, attachments.length);
    const isPerson = !sender.via && !sender.unattended;
    if (!isPerson && typedCommand(text) !== undefined)
      throw new FarhandError("denied", "An onward or unattended call can't claim that a command was typed.");
    const { gate } = access.enter(session, sender, options.mode ?? row.mode);
    const written = { text, attachments, typed: typed === true && isPerson };
    const arrival: Arriving = { session, id, principal: sender };
    arriving.add(arrival);
    const { builtIn, ...expansion } = await expandMessage(written, gate, files).finally(() =>
      arriving.delete(arrival),
    );
    if (arrival.refusal) throw arrival.refusal;
    const isLocal = sender.role === "local";
    if (isLocal) access.publish(access.find(session, sender));
    const principal = isLocal && login ? { ...sender, delegation: { key: login } } : sender;
    const message = { id, text, principal, ...options, builtIn };
    // The same message may have come again while its files were being read.
    return (
      store.recall(receipt) ?? sessions.accept(access.find(session, sender), message, receipt, expansion)
    );
  }

  /** Appends an event unless the command with this id has done so already. Gives its `seq`. */
  function appendOnce(
    { session, id }: { session: string; id: string },
    what: string,
    principal: Principal,
    eventFor: (row: SessionRow) => NewEvent,
  ): number {
    const row = access.find(session, principal);
    const receipt = { caller: principal.person.id, id, subject: `${what} of ${session}` };
    const earlier = store.recall(receipt);
    return earlier ?? sessions.use(row, ({ log }) => log.append([eventFor(row)], { receipt }))[0]?.seq ?? 0;
  }

  function rightsOf(principal: Principal, row: SessionRow): CardRights {
    const drives = !principal.via && access.mayDrive(row, principal);
    // A workspace's approvers have no say in a session that the workspace can't see.
    const known = drives || principal.workspace === row.workspace;
    return { drives, approver: principal.approver && known };
  }

  return {
    "session.create": create,

    "session.send": async (params, principal) => ({ seq: await send(params, principal) }),

    "session.cancel": cancel,

    "session.subscribe"({ session, after, recent }, principal) {
      const row = access.find(session, principal);
      if (after > row.head) {
        const message = `${machine.hostname()} has less of this session than was shown. Was its disk restored?`;
        throw new FarhandError("conflict", message);
      }
      const page = recent && after === 0 ? store.recentPage(row) : store.page(row, after);
      if (principal.client) subscriptions.add(principal.client, session);
      return sessions.find(session)?.log.withUnmaskedCards(page) ?? page;
    },

    "session.unsubscribe"({ session }, { client }) {
      if (client) subscriptions.remove(client, session);
      return {};
    },

    async "session.delete"({ session }, principal) {
      await deleter.delete(access.findEvenIfDeleted(session, principal));
      return {};
    },

    "session.rename"({ title, age, ...command }, principal) {
      const { id } = access.find(command.session, principal);
      const chosen = Date.now() - (age ?? 0);
      if (age !== undefined && chosen < (store.titleChosen(id) ?? 0)) return {};
      const event = { type: "title", title: titleOf(title), by: principal.person } as const;
      appendOnce(command, "title", principal, () => (age ? { ...event, machineOnly: { chosen } } : event));
      return {};
    },

    "session.configure": ({ mode: asked, model, effort, ...command }, principal) => ({
      seq: appendOnce(command, "settings", principal, (row) => {
        const { mode, lowered } = access.enter(row.id, principal, asked ?? row.mode);
        if (model) checkModelChoice(machine, model, principal.approver);
        // The author's next turn would run in the raised mode, with the author's authority.
        if (asked && principal.guest && MODES.indexOf(asked) > MODES.indexOf(row.mode))
          throw new FarhandError("denied", "Only its author can raise the mode of a shared chat.");
        return { type: "settings", by: principal.person, ...(asked && { mode, lowered }), model, effort };
      }),
    }),

    "cards.list": (_params, principal) =>
      sessions.all().flatMap(({ row, cards }) => {
        const rights = rightsOf(principal, row);
        const seen = cards.all.filter((card) => maySee(card, rights));
        return seen.map((card) => ({ session: row.id, card, answerable: mayAnswer(card, rights) }));
      }),

    "card.answer"({ session, id, card: cardId, ...answer }, principal) {
      const receipt = { caller: principal.person.id, id, subject: `answer to ${cardId}` };
      if (store.recall(receipt) !== undefined) return {};
      const active = sessions.find(session);
      const card = active?.cards.all.find((open) => open.id === cardId);
      const rights = active && rightsOf(principal, active.row);
      // A card that the caller may not see gets the same answer as one that has ended.
      if (!rights || !card || !maySee(card, rights))
        throw new FarhandError("conflict", "That card is no longer open.");
      if (card.kind === "approval" && answer.answer !== "deny" && !mayAnswer(card, rights)) {
        const what = { tool: card.tool, command: card.command, path: card.path };
        const reason = "They are no approver, and tried to allow this.";
        audit.append({ ...askedBy(principal, session), ...what, decision: "deny", source: "gate", reason });
      }
      const end = endFor(card, answer, principal.person, rights);
      // A note, an edited command or a mode steers the turn, as a message would.
      if ((end.note ?? end.command ?? end.mode) !== undefined) {
        if (rights.drives) active.turns.addLease(principal.lease);
        if (principal.guest) active.turns.addWriter(principal);
      }
      active.cards.settle(cardId, end, { receipt, lease: principal.lease, password: answer.password });
      return {};
    },
  };
}
