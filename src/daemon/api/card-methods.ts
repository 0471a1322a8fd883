import { FarhandError } from "../../base/errors.ts";
import { askedBy } from "../audit/entries.ts";
import type { AuditLog } from "../audit/log.ts";
import type { Principal } from "../auth/principal.ts";
import type { CardRights } from "../cards/answers.ts";
import { endFor, mayAnswer, maySee } from "../cards/answers.ts";
import type { ActiveSessions } from "../sessions/active-sessions.ts";
import type { SessionRow } from "../store/session-row.ts";
import type { SessionStore } from "../store/store.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

interface Dependencies {
  access: SessionAccess;
  store: SessionStore;
  sessions: ActiveSessions;
  audit: AuditLog;
}

export function cardMethods(deps: Dependencies): Methods<"cards.list" | "card.answer"> {
  const { access, store, sessions, audit } = deps;

  function rightsOf(principal: Principal, row: SessionRow): CardRights {
    const drives = !principal.via && access.mayDrive(row, principal);
    // A workspace's approvers have no say in a session that the workspace can't see.
    const known = drives || principal.workspace === row.workspace;
    return { drives, approver: principal.approver && known };
  }

  return {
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
      active.cards.settle(cardId, end, receipt, principal.lease);
      return {};
    },
  };
}
