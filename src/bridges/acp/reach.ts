import type { Connection } from "../../client/connection.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { LentModels } from "../../protocol/http.ts";
import type { SessionSummary } from "../../protocol/records.ts";

/** The way to a session's machine. */
export interface Route {
  session: string;
  machine: Target;
  connection: Connection;
  /** It is on this machine, and reached on the daemon's own socket. */
  local: boolean;
  /** For a local turn: the key that it reaches other machines with. */
  login?: string;
}

/** How the agent gets at sessions and at the hub. */
export interface SessionLocator {
  /** The session need not exist yet. */
  open(session: string): Promise<Route>;
  list(): Promise<SessionSummary[]>;
  hub(): Promise<Connection>;
  lentModels(): Promise<LentModels | undefined>;
}
