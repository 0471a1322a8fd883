import { isKind } from "../../base/errors.ts";
import { MachineId } from "../../base/ids.ts";
import { answerCard } from "../../client/cards.ts";
import { deliver } from "../../client/connection.ts";
import { sendPassword } from "../../client/passwords.ts";
import { deleteChat, renameChat } from "../../client/session.ts";
import { resolveMachine } from "../../fleet/targets.ts";
import { GRANT_HEADER, ORIGIN_HEADER } from "../../protocol/http.ts";
import { type CallContext, openGrant } from "../auth/principal.ts";
import { shareChat } from "../chats/changes.ts";
import { listChats, readChat } from "../chats/chats.ts";
import type { HandlersOf, SocketHandlers } from "../http/handlers.ts";
import { candidatesFor, listMachines } from "../machines/listing.ts";
import { auditHead, enrol, removeMachine, requireMachine, updateMachine } from "../machines/registry.ts";
import { replaceMachine } from "../machines/replace.ts";
import { ClientConnection } from "../relay/client-connection.ts";
import { asClient } from "../relay/inner-client.ts";
import { exchangeUpgrade } from "../runs/upgrades.ts";

/** What a client's socket offers for machines and chats, for a caller who has only HTTP. */
export const fleetRoutes: HandlersOf<"machines." | "cards." | "chats." | "auditHead" | "upgrade"> = {
  "machines.list": (page, { db, actor }) => listMachines(db, actor.workspace.id, page),
  "machines.enrol": (enrolment, context) => enrol(context, enrolment),
  "machines.update": async (change, context) =>
    updateMachine(context, { ...change, machine: await idOf(context, change.machine) }),
  "machines.remove": async ({ machine }, context) => removeMachine(context, await idOf(context, machine)),
  "machines.replace": async ({ machine, successor }, context) =>
    replaceMachine(context, {
      machine: await idOf(context, machine),
      successor: await idOf(context, successor),
    }),
  "machines.unlock": ({ machine, password }, context) =>
    asClient(context, async (hub) => sendPassword(hub, await idOf(context, machine), password)),
  auditHead: (_input, { db, actor }) => auditHead(db, actor.credential.machine_id ?? ""),
  upgrade: (call, context) => exchangeUpgrade(context, call),

  "cards.list": ({ machine }, context) =>
    asClient(context, async (hub) => hub.call("cards.list", { machine: await idOf(context, machine) })),
  "cards.answer": ({ session, card, ...answer }, context) =>
    asClient(context, (hub) => answerCard(hub, { session, card: { id: card } }, answer)),

  "chats.list": (filter, { db, actor }) => listChats(db, actor, filter),
  "chats.read": (position, context) =>
    asClient(context, (hub) => hub.call("session.subscribe", position)).catch((error) => {
      if (!isKind(error, "offline", "lost", "not_found")) throw error;
      return readChat(context.db, context.actor, position);
    }),
  async "chats.update"({ session, title, access }, context) {
    if (access !== undefined) await shareChat(context, { session, access });
    if (title !== undefined) await asClient(context, (hub) => renameChat(hub, session, title));
  },
  "chats.stop": (turn, context) => asClient(context, (hub) => deliver(hub, "session.cancel", turn)),
  "chats.delete": ({ session }, context) =>
    asClient(context, async (hub) => void (await deleteChat(hub, session))),
};

export const socketRoutes: SocketHandlers = {
  async "socket.window"({ actor, headers }, hub) {
    const path = [MachineId.safeParse(headers[ORIGIN_HEADER]).data ?? []].flat();
    return (socket) => hub.track(new ClientConnection(hub, socket, { ...actor, path }).finished);
  },

  async "socket.onward"({ actor, headers }, hub) {
    const { machine_id, workspace_id } = actor.credential;
    const grant = openGrant(hub.vault, String(headers[GRANT_HEADER]), machine_id);
    const { id, hostname } = await requireMachine(hub.db, workspace_id, machine_id ?? "");
    const onward = { grant, via: { id, hostname } };
    return (socket) =>
      hub.track(new ClientConnection(hub, socket, { ...actor, path: grant.path, onward }).finished);
  },

  async "socket.link"({ actor }, { links, track }) {
    return (socket) => track(links.accept(socket, actor.credential));
  },
};

async function idOf({ db, actor }: CallContext, machineName: string): Promise<string> {
  return resolveMachine(await candidatesFor(db, actor.workspace.id, machineName), machineName).id;
}
