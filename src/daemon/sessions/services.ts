import type { AuditLog } from "../audit/log.ts";
import type { ThisMachine } from "../machine/machine.ts";
import type { SessionStore } from "../store/store.ts";
import type { ActiveSessions } from "./active-sessions.ts";
import type { Subscriptions } from "./subscriptions.ts";
import type { LocalSessionVisibility } from "./visibility.ts";

/** A machine's sessions, as the API, the link and retention all use them. Each of those names what else it needs. */
export interface SessionServices {
  machine: ThisMachine;
  store: SessionStore;
  sessions: ActiveSessions;
  subscriptions: Subscriptions;
  visibility: LocalSessionVisibility;
  audit: AuditLog;
}
