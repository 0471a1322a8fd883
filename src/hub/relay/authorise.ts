import { FarhandError } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import type { Access } from "../../protocol/access.ts";
import { machineAccess } from "../../protocol/methods.ts";
import type { StreamOffer } from "../../protocol/stream-frames.ts";
import { dispatchKey, record } from "../auth/audit.ts";
import { type Lease, leaseOf, narrowLease, requireLease } from "../auth/leases.ts";
import { requireAgents, requirePermission } from "../auth/permissions.ts";
import { type CallContext, checkHop, identityOf, issueGrant, type Origin } from "../auth/principal.ts";
import { findSharedChat, notTheirs } from "../chats/chats.ts";
import { requireMachine } from "../machines/registry.ts";
import type { Tables } from "../store/tables.ts";

/** The fields of a call's parameters that decide who may make it. */
export interface Subject {
  machine?: string;
  session?: string;
  /** The id of the command, which a repeat shares. */
  id?: string;
  shell?: string;
  stream?: StreamOffer;
  [other: string]: unknown;
}

export function machineIn({ machine, session = "" }: Subject): string {
  return machine ?? machineOf(session);
}

/** Throws if a machine is calling for a person, and the method is not one that a grant covers. */
export function checkGrant({ onward }: Origin, method: string, access?: Access): void {
  if (!onward || access?.grant) return;
  throw new FarhandError("denied", `An onward call can't use ${method}. That needs the person's own login.`);
}

/** Throws unless the person may make this call to the hub. Its handler finds the chat, and so refuses a deleted one. */
export async function authoriseHubCall(
  context: CallContext,
  access: Access,
  { session }: Subject,
): Promise<void> {
  await requirePermissions(context, access.permission);
  const chat = await sharedChatOf(context, session);
  if (chat && !chat.deleted) await admitGuest(context, access, chat);
}

/** Throws unless the person may make this call to its machine. */
export async function checkMachineCall(context: CallContext, method: string, subject: Subject) {
  const { db, actor } = context;
  const access = machineAccess(method);
  const permission = subject.shell === undefined ? access.permission : "terminal";
  await requirePermissions(context, permission);
  const machine = await requireMachine(db, actor.workspace.id, machineIn(subject));
  if (actor.onward && permission !== "none") checkHop(actor.onward.grant, machine);
  const chat = await sharedChatOf(context, subject.session);
  const guest = (chat && (await admitGuest(context, access, chat))) || undefined;
  return { access, permission, machine, guest };
}

/**
 * Throws unless the person may make this call to its machine, and gives what the machine is to be told of them.
 * A call that starts work is recorded here, before its machine hears of it.
 */
export async function authoriseMachineCall(context: CallContext, method: string, subject: Subject) {
  const { db, vault, actor } = context;
  const { session, id } = subject;
  const { access, permission, machine, guest } = await checkMachineCall(context, method, subject);
  const caller = { ...identityOf(actor), guest };
  if (access.audit === "never") return { machine, caller };

  const lease = await leaseFor(context);
  caller.lease = (permission === "terminal" ? await narrowLease(db, lease, { shell: 1 }) : lease).id;
  if (access.startsTurn && session && id) {
    const path = [...(actor.path ?? []), machine.id];
    caller.grant = issueGrant(vault, { lease: lease.id, user: actor.user.id, session, turn: id, path });
    if (guest) caller.share = (await narrowLease(db, lease, { chat_id: session })).id;
  }
  // A run records its dispatches many at a time, before it makes them.
  if (actor.lease !== undefined) return { machine, caller };
  await record(context, {
    kind: "dispatch",
    action: method,
    target: machine.hostname,
    detail: { session, via: caller.via?.hostname, guest },
    once: access.audit === "once" ? dispatchKey(caller.id, method, session, id) : undefined,
  });
  return { machine, caller };
}

/** Reads once for each context, which the calls of a fan-out share. */
function oncePerContext<T>(read: (context: CallContext) => Promise<T>): typeof read {
  const known = new WeakMap<CallContext, Promise<T>>();
  return (context) => {
    const reading = known.get(context) ?? read(context);
    known.set(context, reading);
    return reading;
  };
}

const requireAgentsOn = oncePerContext(({ db }) => requireAgents(db));

async function requirePermissions(context: CallContext, permission: Access["permission"]): Promise<void> {
  if (permission === "none") return;
  const { db, actor } = context;
  await requireAgentsOn(context);
  await requirePermission(db, actor, "run");
  await requirePermission(db, actor, permission);
}

/** The chat, if the person has it only through a share. A grant carries no share, and a run has sessions of its own. */
async function sharedChatOf({ db, actor }: CallContext, session: string | undefined) {
  return session && !actor.onward && actor.lease === undefined
    ? findSharedChat(db, actor, session)
    : undefined;
}

/** Throws unless the chat's share covers the call. Gives whether the person makes it as a guest. */
async function admitGuest(
  { db, actor }: CallContext,
  { guest }: Access,
  chat: Tables["chats"],
): Promise<boolean> {
  if (guest === "watch") return true;
  if (guest === "never") throw notTheirs(chat);
  await requirePermission(db, actor, "run");
  if (chat.access === "drive") return true;
  if (guest === "drive or approve") return false;
  throw new FarhandError("denied", `${chat.shared_by} has shared this chat to watch, not to drive.`);
}

/** The lease that the person's work runs under. Onward work also ends with the machine that asked for it. */
const leaseFor = oncePerContext(async ({ db, actor: { credential, onward, lease } }): Promise<Lease> => {
  if (lease !== undefined) return requireLease(db, lease);
  if (!onward) return leaseOf(db, credential);
  return narrowLease(db, await requireLease(db, onward.grant.lease), { via_id: onward.via.id });
});
