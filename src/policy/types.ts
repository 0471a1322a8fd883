import type { Role } from "../protocol/events.ts";
import type { Mode } from "../protocol/modes.ts";

/** `path` is real, with every symlink followed. `named` is the absolute path as the call gave it. */
export interface PathAccess {
  kind: "read" | "write";
  path: string;
  named: string;
}

export type Access = PathAccess | { kind: "command"; command: string };

/** The machine's side of a decision. Every path in it is real. */
export interface Policy {
  hostname: string;
  /** Farhand's own folders, and wherever the account's `.ssh` and `.gnupg` really are. */
  closedFolders: readonly string[];
  sandboxRequired: boolean;
  remote: {
    enabled: boolean;
    roots: readonly string[];
    readRoots: readonly string[];
    maxMode: Mode;
    /** Absent: trust is not required. */
    trusted?: readonly string[];
  };
}

/** Who is working where. */
export interface Situation {
  role: Role;
  /** As asked for; `decide` applies the machine's ceiling. */
  mode: Mode;
  directory: string;
  /** The session's own saved output, which it may read although it is in a closed folder. */
  ownFiles: string;
}

export interface Decision {
  decision: "allow" | "ask" | "deny";
  /** The step that settled it. */
  source: "floor" | "limits" | "mode";
  /** What happened, and what would change it. */
  reason: string;
}
