import type { Handlers, MACHINE_METHODS } from "../protocol/api.ts";
import { FarhandError } from "../protocol/errors.ts";
import type { Role } from "../protocol/events.ts";
import type { Person } from "../protocol/ids.ts";
import { checkMessage, typedCommand } from "../protocol/messages.ts";
import type { Peer } from "../protocol/peer.ts";
import type { Jobs } from "../tools/commands/job-table.ts";
import type { AuditLog } from "./audit/log.ts";
import { cardMethods } from "./card-methods.ts";
import { checkModelChoice } from "./choose-model.ts";
import { execMethods } from "./exec/methods.ts";
import { shellMethods } from "./exec/shell-methods.ts";
import type { Shells } from "./exec/shells.ts";
import { admitWork } from "./gate/admission.ts";
import { whyUnconfined } from "./gate/policy.ts";
import type { ThisMachine } from "./machine.ts";
import type { PasswordLock } from "./password.ts";
import type { ActiveSessions } from "./sessions/active-sessions.ts";
import { eraseSession } from "./sessions/files.ts";
import { findSession, findVisible, openSession, writerTerms } from "./sessions/lookup.ts";
import type { SessionStore } from "./sessions/store.ts";
import type { Subscriptions } from "./sessions/subscriptions.ts";

/** A local caller is a window on the daemon's socket. A remote one is whoever the hub says, in its workspace. */
export type Caller = {
  person: Person;
  approver: boolean;
  /** The machine that is calling on their behalf. */
  via?: string;
  grant?: string;
} & ({ role: "local"; window: Peer } | { role: Exclude<Role, "local">; workspace: string });

export type MachineMethods = Handlers<typeof MACHINE_METHODS, Caller>;

export interface DaemonParts {
  machine: ThisMachine;
  store: SessionStore;
  sessions: ActiveSessions;
  subscriptions: Subscriptions;
  jobs: Jobs;
  audit: AuditLog;
  shells: Shells;
  password: PasswordLock;
}

/** The machine API, the same for the Unix socket and the link. */
export function machineMethods(parts: DaemonParts): MachineMethods {
  const { machine, store, sessions, subscriptions, jobs, audit } = parts;
  const find = (session: string, caller: Caller) => findSession(parts, session, caller);

  return {
    ...cardMethods(parts),
    ...execMethods(parts),
    ...shellMethods(parts),

    "machine.unlock": ({ password }, { person }) =>
      parts.password.unlock(person.id, password).then(() => ({})),

    "machine.describe"(_params, caller) {
      const { directory, mode } = admitWork(machine, caller, {});
      const { model = null, remote } = machine.config();
      const max_mode = caller.role === "local" ? "auto" : remote.max_mode;
      return {
        directory,
        mode,
        model,
        max_mode,
        approver: caller.approver,
        unconfined_because: whyUnconfined(machine) ?? null,
      };
    },

    "session.create"(params, caller) {
      openSession(parts, params, caller);
      return {};
    },

    "session.send"({ session, id, text, login, ...terms }, caller) {
      const row = find(session, caller);
      const receipt = { caller: caller.person.id, id, subject: `message to ${session}` };
      const earlier = store.recall(receipt);
      if (earlier !== undefined) return { seq: earlier };
      checkMessage(text);
      if (caller.via && typedCommand(text) !== undefined) {
        throw new FarhandError("denied", "An onward call can't claim that a command was typed.");
      }
      const { role, grant } = caller;
      const reach = role === "local" ? login && { key: login } : grant && { grant };
      const message = {
        id,
        text,
        author: caller.person,
        terms: { ...terms, ...writerTerms(caller) },
        reach: reach || undefined,
      };
      return { seq: sessions.use(row, ({ turns }) => turns.accept(message, receipt)) };
    },

    "session.cancel"({ session, turn }, caller) {
      sessions.use(find(session, caller), ({ turns }) => turns.cancel(turn));
      return {};
    },

    "session.subscribe"({ session, after }, caller) {
      const row = find(session, caller);
      if (after > row.head) {
        const message = `${machine.hostname()} has less of this session than was shown. Was its disk restored?`;
        throw new FarhandError("conflict", message);
      }
      const page = store.page(row, after);
      if (caller.role !== "local") return page;
      subscriptions.add(caller.window, session);
      return caller.window.tailor(page);
    },

    "session.unsubscribe"({ session }, caller) {
      if (caller.role === "local") subscriptions.remove(caller.window, session);
      return {};
    },

    async "session.delete"({ session }, caller) {
      const row = findVisible(parts, session, caller);
      await sessions.end(session, { status: "cancelled" });
      await jobs.endSession(session);
      eraseSession(session, store, machine.paths);
      subscriptions.publishDeletion(row);
      return {};
    },

    "session.configure"({ session, id, mode: asked, model }, caller) {
      const row = find(session, caller);
      const receipt = { caller: caller.person.id, id, subject: `settings of ${session}` };
      const earlier = store.recall(receipt);
      if (earlier !== undefined) return { seq: earlier };
      const { mode, lowered } = admitWork(
        machine,
        caller,
        { session, directory: row.directory, mode: asked },
        audit,
      );
      if (model) checkModelChoice(machine, model, caller.approver);
      const change = { type: "settings", by: caller.person, ...(asked && { mode, lowered }), model } as const;
      const [stored] = sessions.use(row, ({ log }) => log.append([change], { receipt }));
      return { seq: stored?.seq ?? 0 };
    },
  };
}
