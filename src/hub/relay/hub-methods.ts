import { isKind } from "../../base/errors.ts";
import { resolveMachines } from "../../fleet/targets.ts";
import type { Nameable } from "../../fleet/targets-index.ts";
import type { Handlers, HUB_METHODS } from "../../protocol/methods.ts";
import type { CallContext } from "../auth/principal.ts";
import { workspacesOf } from "../auth/users.ts";
import { renameOrDelete, shareChat } from "../chats/changes.ts";
import { listChats, markSeen, readChat, stampedChats } from "../chats/chats.ts";
import { listInbox } from "../chats/inbox.ts";
import { candidatesFor, listMachines, resolveInWorkspace, stampedMachines } from "../machines/listing.ts";
import { removeMachine, updateMachine } from "../machines/registry.ts";
import { replaceMachine } from "../machines/replace.ts";
import { runMethods } from "../runs/methods.ts";
import { changedParts, sumOf } from "../store/stamps.ts";

export const hubMethods: Handlers<typeof HUB_METHODS, CallContext> = {
  ...runMethods,
  "machines.list": (page, { db, actor }) => listMachines(db, actor.workspace.id, page),
  "machines.resolve": (wanted, { db, actor }) => resolveInWorkspace(db, actor.workspace.id, wanted),
  "machines.changes": (held, { db, actor }) =>
    changedParts(db, stampedMachines(db, actor.workspace.id), held),
  "chats.changes": (held, { db, actor }) => changedParts(db, stampedChats(db, actor), held),
  "lists.sum": ({ list }, { db, actor }) =>
    sumOf(db, list === "chats" ? stampedChats(db, actor) : stampedMachines(db, actor.workspace.id)),
  "machines.update": (params, context) => updateMachine(context, params).then(() => ({})),
  "machines.remove": ({ machine }, context) => removeMachine(context, machine).then(() => ({})),
  "machines.replace": (params, context) => replaceMachine(context, params).then(() => ({})),
  async "machines.locate"({ list }, { db, actor: { user, workspace } }) {
    const names: string[] = [];
    for (const { id, name } of await workspacesOf(db, user.id)) {
      if (id !== workspace.id && namesAny(await candidatesFor(db, id, list), list)) names.push(name);
    }
    return names;
  },
  "workspaces.list": (_params, { db, actor }) => workspacesOf(db, actor.user.id),
  "chats.list": (params, { db, actor }) => listChats(db, actor, params),
  "chats.read": (params, { db, actor }) => readChat(db, actor, params),
  "chats.rename": (params, context) => renameOrDelete(context, params).then(() => ({})),
  "chats.delete": ({ session }, context) =>
    renameOrDelete(context, { session, id: "delete" }).then(() => ({})),
  async "chats.seen"(params, { db, bus, actor }) {
    await markSeen(db, actor, params);
    bus.publish("user", actor.user.id, { name: "chats.changed", params: { session: params.session } });
    return {};
  },
  "inbox.list": (_params, { db, actor }) => listInbox(db, actor),
  "chats.share": (params, context) => shareChat(context, params).then(() => ({})),
};

function namesAny(machines: Nameable[], list: string): boolean {
  try {
    return resolveMachines(machines, list).length > 0;
  } catch (error) {
    return isKind(error, "ambiguous");
  }
}
