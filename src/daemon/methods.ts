import type { Handlers, MACHINE_METHODS } from "../protocol/api.ts";
import { FarhandError } from "../protocol/errors.ts";
import type { Role } from "../protocol/events.ts";
import { machineOf, type Person } from "../protocol/ids.ts";
import { checkMessage } from "../protocol/messages.ts";
import type { Peer } from "../protocol/peer.ts";
import type { Jobs } from "../tools/commands/job-table.ts";
import type { AuditLog } from "./audit/log.ts";
import { cardMethods } from "./card-methods.ts";
import { checkModelChoice } from "./choose-model.ts";
import { admitWork } from "./gate/admission.ts";
import { whyUnconfined } from "./gate/policy.ts";
import type { ThisMachine } from "./machine.ts";
import type { ActiveSessions } from "./sessions/active-sessions.ts";
import { eraseSession } from "./sessions/files.ts";
import type { SessionStore } from "./sessions/store.ts";
import type { Subscriptions } from "./sessions/subscriptions.ts";
import type { SessionRow } from "./sessions/summary.ts";

/** A local caller is a window on the daemon's socket. A remote one is whoever the hub says, in its workspace. */
export type Caller = { person: Person; approver: boolean } & (
  | { role: "local"; window: Peer }
  | { role: Exclude<Role, "local">; workspace: string }
);

export type MachineMethods = Handlers<typeof MACHINE_METHODS, Caller>;

export interface DaemonParts {
  machine: ThisMachine;
  store: SessionStore;
  sessions: ActiveSessions;
  subscriptions: Subscriptions;
  jobs: Jobs;
  audit: AuditLog;
}

/** The machine API, the same for the Unix socket and the link. */
export function machineMethods(parts: DaemonParts): MachineMethods {
  const { machine, store, sessions, subscriptions, jobs, audit } = parts;
  const notFound = (session: string) =>
    new FarhandError("not_found", `${machine.hostname()} has no session ${session}.`);

  /** A chat is private: to anyone remote but its author, it does not exist. */
  const findVisible = (session: string, caller: Caller): SessionRow => {
    const row = store.find(session);
    if (row && (caller.role === "local" || row.author === caller.person.id)) return row;
    throw notFound(session);
  };

  const find = (session: string, caller: Caller): SessionRow => {
    const row = findVisible(session, caller);
    if (row.deleted) throw new FarhandError("not_found", `The session ${session} was deleted.`);
    return row;
  };

  return {
    ...cardMethods(parts),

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

    "session.create"({ session, kind, ...asked }, caller) {
      if (machineOf(session) !== machine.id) throw notFound(session);
      if (store.find(session)) {
        find(session, caller);
        return {};
      }
      const { directory, mode, lowered } = admitWork(machine, caller, { session, ...asked }, audit);
      const workspace = caller.role === "local" ? null : caller.workspace;
      const first = {
        type: "session",
        kind,
        directory,
        mode: lowered?.from ?? mode,
        author: caller.person,
      } as const;
      subscriptions.publish(store.create(session, workspace, first));
      return {};
    },

    "session.send"({ session, id, text, ...terms }, caller) {
      const row = find(session, caller);
      const receipt = { caller: caller.person.id, id, subject: `message to ${session}` };
      const earlier = store.recall(receipt);
      if (earlier !== undefined) return { seq: earlier };
      checkMessage(text);
      const message = {
        id,
        text,
        author: caller.person,
        terms: { ...terms, role: caller.role, approver: caller.approver },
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
      const row = findVisible(session, caller);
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
