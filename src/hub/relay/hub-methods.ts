import { isKind } from "../../base/errors.ts";
import { resolveMachines } from "../../fleet/targets.ts";
import type { Handlers, HUB_METHODS } from "../../protocol/methods.ts";
import type { Machine } from "../../protocol/records.ts";
import type { Acting } from "../audit.ts";
import { type Member, workspacesOf } from "../auth/users.ts";
import { listChats, markSeen, readChat } from "../chats/chats.ts";
import { listInbox } from "../chats/inbox.ts";
import { placeOrder } from "../chats/orders.ts";
import { shareChat } from "../chats/sharing.ts";
import type { HubContext } from "../context.ts";
import { removeMachine, updateMachine } from "../machines/naming.ts";
import { listMachines } from "../machines/registry.ts";

/** Who is calling, and on which hub. */
export type Calling = HubContext & Acting & { member: Member };

export const hubMethods: Handlers<typeof HUB_METHODS, Calling> = {
  "machines.list": (_params, { db, member }) => listMachines(db, member.workspace.id),
  "machines.update": (params, hub) => updateMachine(hub, hub.member, params).then(() => ({})),
  "machines.remove": ({ machine }, hub) => removeMachine(hub, hub.member, machine).then(() => ({})),
  async "machines.locate"({ list }, { db, member: { user, workspace } }) {
    const names: string[] = [];
    for (const { id, name } of await workspacesOf(db, user.id)) {
      if (id !== workspace.id && holds(await listMachines(db, id), list)) names.push(name);
    }
    return names;
  },
  "workspaces.list": (_params, { db, member }) => workspacesOf(db, member.user.id),
  "chats.list": (params, { db, member }) => listChats(db, member, params),
  "chats.read": (params, { db, member }) => readChat(db, member, params),
  "chats.rename": (params, hub) => placeOrder(hub, hub.member, params).then(() => ({})),
  "chats.delete": ({ session }, hub) =>
    placeOrder(hub, hub.member, { session, id: "delete" }).then(() => ({})),
  async "chats.seen"(params, { db, bus, member }) {
    await markSeen(db, member, params);
    bus.publish("user", member.user.id, { name: "chats.changed", params: { session: params.session } });
    return {};
  },
  "inbox.list": (_params, { db, member }) => listInbox(db, member),
  "chats.share": (params, hub) => shareChat(hub, hub.member, params).then(() => ({})),
};

function holds(machines: Machine[], list: string): boolean {
  try {
    return resolveMachines(machines, list).length > 0;
  } catch (error) {
    return isKind(error, "ambiguous");
  }
}
