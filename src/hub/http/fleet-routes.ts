import { isKind } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { deliver } from "../../client/deliver.ts";
import { deleteChat, renameChat } from "../../client/tidy-chats.ts";
import { resolveMachine } from "../../fleet/targets.ts";
import { listChats, readChat } from "../chats/chats.ts";
import { shareChat } from "../chats/sharing.ts";
import { auditHead } from "../machines/audit-head.ts";
import { removeMachine, updateMachine } from "../machines/naming.ts";
import { enrol, listMachines } from "../machines/registry.ts";
import { inWindow } from "../relay/sockets.ts";
import type { HandlersOf, PersonsVisit } from "./handlers.ts";

/** What a window's socket offers for machines and chats, for a caller who has only HTTP. */
export const fleetRoutes: HandlersOf<"machines." | "cards." | "chats." | "lentModels" | "auditHead"> = {
  "machines.list": (_input, { db, member }) => listMachines(db, member.workspace.id),
  "machines.enrol": (enrolment, visit) => enrol(visit, visit.credential, enrolment),
  "machines.update": async (input, visit) => updateMachine(visit, visit.member, await withId(input, visit)),
  "machines.remove": async (input, visit) =>
    removeMachine(visit, visit.member, (await withId(input, visit)).machine),
  "machines.unlock": (input, visit) =>
    inWindow(visit, async (hub) => hub.call("machine.unlock", await withId(input, visit))),
  lentModels: (_input, { models }) => models.lent(),
  auditHead: (_input, { db, credential }) => auditHead(db, credential.machine_id ?? ""),

  "cards.list": (input, visit) =>
    inWindow(visit, async (hub) => hub.call("cards.list", await withId(input, visit))),
  "cards.answer": (answer, visit) =>
    inWindow(visit, (hub) => deliver(hub, "card.answer", { ...answer, id: randomId() })),

  "chats.list": (filter, { db, member }) => listChats(db, member, filter),
  "chats.read": (position, visit) =>
    inWindow(visit, (hub) => hub.call("session.subscribe", position)).catch((error) => {
      if (!isKind(error, "offline", "lost", "not_found")) throw error;
      return readChat(visit.db, visit.member, position);
    }),
  async "chats.update"({ session, title, access }, visit) {
    if (access !== undefined) await shareChat(visit, visit.member, { session, access });
    if (title !== undefined) await inWindow(visit, (hub) => renameChat(hub, session, title));
  },
  "chats.stop": (turn, visit) => inWindow(visit, (hub) => deliver(hub, "session.cancel", turn)),
  "chats.delete": ({ session }, visit) =>
    inWindow(visit, async (hub) => void (await deleteChat(hub, session))),
};

async function withId<Input extends { machine: string }>(
  input: Input,
  { db, member }: PersonsVisit,
): Promise<Input> {
  return { ...input, machine: resolveMachine(await listMachines(db, member.workspace.id), input.machine).id };
}
