import { resolveMachines } from "../../client/resolve.ts";
import type { Handlers, HUB_METHODS } from "../../protocol/api.ts";
import { isKind } from "../../protocol/errors.ts";
import type { Machine } from "../../protocol/records.ts";
import { type Member, workspacesOf } from "../auth/users.ts";
import { listChats, readChat } from "../chats/chats.ts";
import { placeOrder } from "../chats/orders.ts";
import type { HubContext } from "../context.ts";
import { removeMachine, updateMachine } from "../machines/naming.ts";
import { listMachines } from "../machines/registry.ts";

export type HubMethods = Handlers<typeof HUB_METHODS, Member>;

export function hubMethods(hub: HubContext): HubMethods {
  const { db } = hub;
  return {
    "machines.list": (_params, { workspace }) => listMachines(db, workspace.id),
    "machines.update": (params, member) => updateMachine(hub, member, params).then(() => ({})),
    "machines.remove": ({ machine }, member) => removeMachine(hub, member, machine).then(() => ({})),
    async "machines.locate"({ list }, { user, workspace }) {
      const names: string[] = [];
      for (const { id, name } of await workspacesOf(db, user.id)) {
        if (id !== workspace.id && holds(await listMachines(db, id), list)) names.push(name);
      }
      return names;
    },
    "workspaces.list": (_params, { user }) => workspacesOf(db, user.id),
    "chats.list": (params, member) => listChats(db, member, params),
    "chats.read": (params, member) => readChat(db, member, params),
    "chats.rename": (params, member) => placeOrder(hub, member, params).then(() => ({})),
    "chats.delete": ({ session }, member) =>
      placeOrder(hub, member, { session, id: "delete" }).then(() => ({})),
  };
}

function holds(machines: Machine[], list: string): boolean {
  try {
    return resolveMachines(machines, list).length > 0;
  } catch (error) {
    return isKind(error, "ambiguous");
  }
}
