import type { Role } from "../protocol/events.ts";
import type { Confinement, Effect, Mode, Scope } from "../protocol/policy.ts";
import type { Disk, PathAccess } from "./paths.ts";
import type { RuleBook } from "./rule-book.ts";

export type CommandAccess = Extract<Effect, { kind: "command" }>;
export type Access = PathAccess | Exclude<Effect, { path: string }>;

export interface Call {
  tool: string;
  accesses: readonly Access[];
  /** A person typed it. */
  typed?: boolean;
}

/** The machine's side of a decision. Every path in it is real. */
export interface Policy {
  hostname: string;
  home: string;
  /** The homes of the machine's people, this account's included. */
  homes: readonly string[];
  /** The folders in which commands are looked up. */
  searchPath: readonly string[];
  /** Farhand's own folders, and wherever the account's `.ssh` and `.gnupg` really are. */
  closedFolders: readonly string[];
  /** The installed Farhand, which the daemon loads as it goes. Whoever can write there can be the daemon. */
  program: readonly string[];
  /** The environment variables that lead to those folders. */
  variables: Readonly<Record<string, string | undefined>>;
  /** `none`: it is off, or this system has none. `broken`: it should work here, and fails. `missing`: it is required, and none works. */
  sandbox: "working" | "none" | "broken" | "missing";
  rules: RuleBook;
  /** Why permissions.yaml could not be read. Absent: it could. */
  loadError?: string;
  remote: {
    enabled: boolean;
    scope: Scope;
    roots: readonly string[];
    readRoots: readonly string[];
    maxMode: Mode;
    /** Absent: trust is not required. */
    trusted?: readonly string[];
  };
  disk: Disk;
}

export interface Authority {
  role: Role;
  /** The owner, the local user, or a workspace admin on a shared machine. */
  approver: boolean;
  /** It is a schedule's or a trigger's work, for which nobody can answer a card. */
  unattended?: boolean;
}

/** Who is acting, in which mode and directory. */
export interface Situation extends Authority {
  /** As asked for; `decide` applies the machine's ceiling. */
  mode: Mode;
  directory: string;
  /** The session's own saved output, which it may read although it is in a closed folder. */
  ownFiles: string;
  /** The person typed the command, or named the file, themselves. */
  typed?: boolean;
  /** The `trees` of an earlier decision on the same call hold a file that needs a card. */
  secretsInTrees?: boolean;
}

export interface Verdict {
  decision: "allow" | "ask" | "deny";
  /** The step that settled it. */
  source: "floor" | "limits" | "mode" | "rule" | "gate";
  /** What happened, and what would change it. */
  reason: string;
  /** On `ask`: only an approver may answer. Absent: so may whoever drives the session. */
  forApprover?: boolean;
}

export interface Decision extends Verdict {
  /** Present for a command that may run. */
  run?: Run;
}

export interface Run {
  /** How it runs if it needs no card, or if someone other than an approver answers. */
  confinement: Confinement;
  /** How it runs once an approver has allowed it. */
  approved: Confinement;
  /** The files that its text names, each of which was judged. */
  files: readonly PathAccess[];
  /** With `roots`: only the files that it redirects to are writable, and there is no network. */
  narrow?: boolean;
  /** Every command in it is on the read-only list, and it redirects to no file. */
  readOnly: boolean;
  /** It reads all of these directories unconfined, so the decision stands only if nothing in them is hidden. */
  trees: readonly string[];
  /** What "always" on its card would cover. Absent: only the same line. */
  covers?: string;
}
