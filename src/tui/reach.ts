import type { Connection } from "../client/connection.ts";
import type { Target } from "../protocol/fleet.ts";
import type { LentModels } from "../protocol/http.ts";
import type { SessionSummary } from "../protocol/records.ts";

/** A session, and the way to its machine. */
export interface Opened {
  session: string;
  machine: Target;
  connection: Connection;
  /** It is on this machine, and reached on the daemon's own socket. */
  local: boolean;
  /** For a local turn: the key that it reaches other machines with. */
  login?: string;
  /** This window made it. */
  fresh: boolean;
}

/** How the terminal chat gets at sessions and at the hub. */
export interface SessionLocator {
  /** A new session: where the given one is, or else in this directory. */
  create(like?: { opened: Opened; directory?: string; targets?: Target[] }): Promise<Opened>;
  open(session: string): Promise<Opened>;
  /** Those with a title, here and on the hub, the latest first. */
  list(): Promise<(SessionSummary & { hostname: string })[]>;
  /** Throws if nobody is signed in. */
  hub(): Promise<Connection>;
  /** Absent: nobody is signed in, or the hub is out of reach. */
  lentModels(): Promise<LentModels | undefined>;
  /** Where a browser shows a session. */
  pageOf(session: string): string;
}
