import { FarhandError } from "../base/errors.ts";
import { askedBy } from "./audit/entries.ts";
import { type Answerer, endFor, mayAnswer, maySee } from "./gate/answers.ts";
import type { Caller, DaemonParts, MachineMethods } from "./methods.ts";
import { mayDrive, writerTerms } from "./sessions/lookup.ts";
import type { SessionRow } from "./sessions/summary.ts";

export function cardMethods(parts: DaemonParts): Pick<MachineMethods, "cards.list" | "card.answer"> {
  const { store, sessions, audit } = parts;

  function answererOf(caller: Caller, row: SessionRow): Answerer {
    const { person, role } = caller;
    const drives = !caller.via && mayDrive(parts, row, caller);
    // A session that this workspace can't see is none of its approvers' business.
    const known = caller.role === "local" || caller.workspace === row.workspace || drives;
    return { person, role, approver: caller.approver && known, drives };
  }

  return {
    "cards.list": (_params, caller) =>
      sessions.all().flatMap(({ row, cards }) => {
        const answerer = answererOf(caller, row);
        const seen = cards.open.filter((card) => maySee(card, answerer));
        return seen.map((card) => ({ session: row.id, card, answerable: mayAnswer(card, answerer) }));
      }),

    "card.answer"({ session, id, card: cardId, ...answer }, caller) {
      const receipt = { caller: caller.person.id, id, subject: `answer to ${cardId}` };
      if (store.recall(receipt) !== undefined) return {};
      const active = sessions.find(session);
      const card = active?.cards.open.find((open) => open.id === cardId);
      const answerer = active && answererOf(caller, active.row);
      // A card that the caller may not see gets the same answer as one that has ended.
      if (!answerer || !card || !maySee(card, answerer)) {
        throw new FarhandError("conflict", "That card is no longer open.");
      }
      if (card.kind === "approval" && answer.answer !== "deny" && !mayAnswer(card, answerer)) {
        const { person, role } = caller;
        const reason = "They are no approver, and tried to allow this.";
        const what = { tool: card.tool, command: card.command, path: card.path };
        audit.append({
          ...askedBy(person, role, session),
          ...what,
          decision: "deny",
          source: "gate",
          reason,
        });
      }
      const end = endFor(card, answer, answerer);
      if ((end.note ?? end.command ?? end.mode) !== undefined) {
        if (answerer.drives) active.turns.addLease(caller.lease);
        if (caller.guest) active.turns.addWriter(caller.person, writerTerms(caller));
      }
      active.cards.settle(cardId, end, receipt, caller.lease);
      return {};
    },
  };
}
