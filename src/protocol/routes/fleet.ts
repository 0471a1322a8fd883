import * as z from "zod";
import { SessionId } from "../../base/ids.ts";
import { Answer } from "../cards.ts";
import { Page } from "../events.ts";
import { GivenPath } from "../files.ts";
import { FleetResult } from "../fleet.ts";
import { Enrolled, Enrolment, LentModels, NameClash, ROUTES } from "../http.ts";
import { LIMITS } from "../limits.ts";
import { MachinePage } from "../lists.ts";
import { MACHINE_METHODS } from "../machine-methods.ts";
import { PlainPrompt } from "../messages.ts";
import { HUB_METHODS } from "../methods.ts";
import { GatewayCall, GatewayEvent } from "../model.ts";
import { Mode } from "../policy.ts";
import { AuditHead, ChatAccess, Machine, SessionSummary, Title } from "../records.ts";
import { UPGRADE_PATH, UpgradeAnswer, UpgradeCall } from "../upgrade.ts";
import { Id, route } from "./route.ts";

const OneMachine = z.object({ machine: Id.describe("A hostname, name or id, or the start of one") });
const OneChat = z.object({ session: SessionId });

const Task = z.object({
  machines: z
    .string()
    .min(1)
    .max(LIMITS.machineListLength)
    .describe("A name, or several: a,b or prod-* or env=prod,!web-3"),
  mode: Mode.optional(),
  timeout: z
    .number()
    .positive()
    .max(86_400)
    .optional()
    .describe(`Seconds for each machine. Absent: ${LIMITS.dispatchSeconds}, or no limit when one is asked.`),
  id: Id.optional().describe(
    "Chosen by you. The same request under it again only fetches the result, and hanging up does not stop the work.",
  ),
});

const Results = z.object({
  run: z.string().describe("Its id, as `farhand runs` knows it"),
  results: z.array(FleetResult),
  groups: z.array(
    FleetResult.omit({ id: true, hostname: true, name: true, session: true }).extend({
      ids: z.array(z.string()),
      hostnames: z.array(z.string()),
      names: z.array(z.string()).describe("Friendly names, or else hostnames"),
      difference: z.string().optional(),
    }),
  ),
});

const AskEvent = z
  .looseObject({ type: z.string() })
  .describe(
    "On one machine, what `farhand ask --json` prints. On several, each `card` and `result` as it comes, and then `results`.",
  );

export const FLEET_ROUTES = {
  "machines.list": route("GET", ROUTES.machines, "person", {
    summary: "List the workspace's machines",
    input: MachinePage,
    output: z.array(Machine),
  }),
  "machines.enrol": route("POST", ROUTES.machines, "enroller", {
    summary: "Enrol a machine",
    input: Enrolment,
    output: Enrolled.extend({ clash: NameClash.optional() }),
  }),
  "machines.update": route("PATCH", "api/v1/machines/:machine", "person", {
    summary: "Name or label a machine of yours",
    input: HUB_METHODS["machines.update"].params.extend(OneMachine.shape),
  }),
  "machines.remove": route("DELETE", "api/v1/machines/:machine", "person", {
    summary: "Remove a machine of yours",
    input: OneMachine,
  }),
  "machines.replace": route("POST", "api/v1/machines/:machine/replace", "person", {
    summary: "Remove an offline machine of yours, and give its name, labels and chats to its successor",
    input: OneMachine.extend({ successor: OneMachine.shape.machine }),
  }),
  "machines.unlock": route("POST", "api/v1/machines/:machine/unlock", "runner", {
    summary: "Give a machine's password",
    input: MACHINE_METHODS["machine.unlock"].params.extend(OneMachine.shape),
  }),
  "cards.list": route("GET", "api/v1/machines/:machine/cards", "runner", {
    summary: "List the cards that wait for you on a machine",
    input: OneMachine,
    output: MACHINE_METHODS["cards.list"].result,
  }),
  "cards.answer": route("POST", "api/v1/chats/:session/cards/:card", "runner", {
    summary: "Answer a card",
    input: OneChat.extend({ card: Id, ...Answer.shape }),
  }),
  ask: route("POST", "api/v1/ask", "runner", {
    summary: "Ask the agent on one machine or many, and stream what happens",
    input: Task.extend({
      prompt: PlainPrompt,
      session: SessionId.optional().describe("Go on with this chat"),
    }),
    output: AskEvent,
    style: "events",
  }),
  exec: route("POST", "api/v1/exec", "runner", {
    summary: "Run a command on one machine or many",
    input: Task.extend({ command: z.string().min(1).max(LIMITS.commandBytes) }),
    output: Results,
  }),
  "chats.list": route("GET", "api/v1/chats", "person", {
    summary: "List your chats and those shared with you",
    input: HUB_METHODS["chats.list"].params,
    output: z.array(SessionSummary),
  }),
  "chats.read": route("GET", "api/v1/chats/:session", "person", {
    summary: "Read a page of a chat's events",
    input: OneChat.extend({ after: z.coerce.number().int().nonnegative().default(0) }),
    output: Page,
  }),
  "files.download": route("GET", "api/v1/chats/:session/file", "runner", {
    summary: "Download a file from a chat's machine",
    input: OneChat.extend({ path: GivenPath.describe("A relative one starts in the chat's directory") }),
    output: z.string(),
    style: "file",
  }),
  "chats.update": route("PATCH", "api/v1/chats/:session", "person", {
    summary: "Rename a chat, or share it with the workspace",
    input: OneChat.extend({ title: Title.optional(), access: ChatAccess.nullish() }),
  }),
  "chats.stop": route("POST", "api/v1/chats/:session/stop", "person", {
    summary: "Stop a turn",
    input: MACHINE_METHODS["session.cancel"].params,
  }),
  "chats.delete": route("DELETE", "api/v1/chats/:session", "person", {
    summary: "Delete a chat",
    input: OneChat,
  }),
};

export const LINK_ROUTES = {
  gateway: route("POST", ROUTES.gateway, "machine", {
    summary: "Make one call to a model of the hub's",
    input: GatewayCall,
    output: GatewayEvent,
    style: "events",
  }),
  "gateway.personal": route("POST", ROUTES.personalGateway, "runner", {
    summary: "Make one call to a model of the hub's, from a computer that is not enrolled",
    input: GatewayCall,
    output: GatewayEvent,
    style: "events",
  }),
  lentModels: route("GET", ROUTES.lentModels, "machine", {
    summary: "Name the models that the hub lends",
    output: LentModels,
  }),
  auditHead: route("GET", ROUTES.auditHead, "machine", {
    summary: "Give the head of this machine's audit chain",
    output: AuditHead,
  }),
  upgrade: route("POST", UPGRADE_PATH, "machine", {
    summary: "Report on an upgrade, and fetch the next order for one",
    input: UpgradeCall,
    output: UpgradeAnswer,
  }),
  "socket.window": route("GET", ROUTES.clientSocket, "person", {
    summary: "A window's WebSocket",
    style: "socket",
  }),
  "socket.onward": route("GET", ROUTES.onwardSocket, "machine", {
    summary: "A window's WebSocket on a person's behalf, with a grant",
    style: "socket",
  }),
  "socket.link": route("GET", ROUTES.machineLink, "machine", {
    summary: "A machine's WebSocket",
    style: "socket",
  }),
};
