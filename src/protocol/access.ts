import * as z from "zod";
import type { Permission } from "./http.ts";

/** Who may call a socket method through the hub, and what the hub records of the call. */
export interface Access {
  /** `run` also needs agents to be on, and `terminal` also needs `run`. Naming a `shell` always needs `terminal`. */
  permission: Permission | "none";
  /** Whether a machine may make the call for a person, with the grant of their turn. */
  grant: boolean;
  /**
   * Which share lets someone make the call on another person's chat. With `drive or approve`, a guest who can only
   * watch is passed on as themselves, since they may be the machine's approver.
   */
  guest: "never" | "watch" | "drive" | "drive or approve";
}

export interface MachineAccess extends Access {
  /** A call that starts work is audited, and runs under a lease. `once`: a repeat adds no second entry. */
  audit: "never" | "once" | "always";
  /** Whether the call starts a turn, which is given a grant of its own. */
  startsTurn: boolean;
  /** Whether a remote caller must first have given the machine's password, if it has one. */
  needsPassword: boolean;
  /** Whether the machine counts the call against its caller's rate. */
  throttled: boolean;
  /** Present: only the daemon's own socket takes the call, and a remote caller is told this. */
  localOnly?: string;
}

export interface HubAccess extends Access {
  /** `by handler`: the handler writes the entry, since only it knows what changed. */
  audit: "never" | "by handler";
}

/** An entry of a method table. One without its `access` does not compile. */
export interface MethodEntry<Rule> {
  access: Rule;
  params: z.ZodType;
  result: z.ZodType;
}

export interface MachineMethod extends MethodEntry<MachineAccess> {
  /** The hub forwards the call without waiting for the same client's changes to its chat or machine. Absent: it waits. */
  urgent?: true;
}

export interface HubMethod extends MethodEntry<HubAccess> {
  /** The call changes nothing, so only other reads wait for it. Absent: it is a change. */
  readOnly?: true;
}

/** For a person who may run commands, with their own login and in their own chats. It starts no work. */
export const RUNNER: MachineAccess = {
  permission: "run",
  grant: false,
  guest: "never",
  audit: "never",
  startsTurn: false,
  needsPassword: true,
  throttled: true,
};

/** Also for the guests of a chat that is shared to drive. */
export const DRIVER: MachineAccess = { ...RUNNER, guest: "drive" };

export const SHELL_USER: MachineAccess = { ...RUNNER, permission: "terminal" };

/** Someone who may no longer start work can still watch, stop, rename and delete what they started. */
export const AUTHOR: MachineAccess = { ...RUNNER, permission: "none" };

export function localOnly(refusal: string): MachineAccess {
  return { ...RUNNER, localOnly: refusal };
}

/**
 * How many milliseconds ago a call that starts work may first have arrived. A machine that has no record of it starts it
 * only if its daemon has run for longer, since a disk that was restored meanwhile would have no record either.
 */
export const Age = z.number().nonnegative().optional();

/** For any member of the workspace, with their own login and in their own chats. */
export const MEMBER: HubAccess = { permission: "none", grant: false, guest: "never", audit: "never" };
