import type { FastifyInstance } from "fastify";
import {
  dispatch,
  type Handlers,
  type HUB_METHODS,
  isMethodOf,
  MACHINE_METHODS,
  parseParams,
  parseResult,
} from "../../protocol/api.ts";
import { FarhandError, isKind } from "../../protocol/errors.ts";
import type { Call } from "../../protocol/frames.ts";
import { ROUTES } from "../../protocol/http.ts";
import { machineOf } from "../../protocol/ids.ts";
import type { Peer, Socket } from "../../protocol/peer.ts";
import { acceptPeer } from "../auth/accept-peer.ts";
import { type Credential, requireCredential } from "../auth/credentials.ts";
import { openTo } from "../auth/guard.ts";
import { requireAgents, requireRun } from "../auth/switches.ts";
import { type Member, requireMember } from "../auth/users.ts";
import { listChats, readChat } from "../chats/chats.ts";
import type { HubContext } from "../context.ts";
import { listMachines, requireMachine } from "../machines/registry.ts";
import type { Broadcast } from "./bus.ts";
import { Watches } from "./watches.ts";

type MachineMethod = keyof typeof MACHINE_METHODS;

/** Someone who may no longer start work can still watch, stop and delete what they started. */
const ALWAYS_ALLOWED: MachineMethod[] = ["session.subscribe", "session.cancel", "session.delete"];

export function windowRoutes(app: FastifyInstance, hub: HubContext): void {
  const { db } = hub;
  const methods: Handlers<typeof HUB_METHODS, Member> = {
    "machines.list": (_params, { workspace }) => listMachines(db, workspace.id),
    "chats.list": (params, member) => listChats(db, member, params),
    "chats.read": (params, member) => readChat(db, member, params),
  };
  app.get(`/${ROUTES.windowSocket}`, { ...openTo("person"), websocket: true }, (socket, { credential }) => {
    new Window(hub, methods, socket, credential);
  });
}

/** A browser's or a CLI's connection. The hub answers some calls itself, and forwards the rest to their machine. */
class Window {
  private readonly peer: Peer;
  private readonly watches: Watches;
  private order: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly hub: HubContext,
    private readonly methods: Handlers<typeof HUB_METHODS, Member>,
    socket: Socket,
    private readonly credential: Credential,
  ) {
    this.peer = acceptPeer(hub, socket, credential, {
      onCall: (call) => this.answer(call),
      onHeartbeat: () => requireMember(hub.db, credential),
    });
    const deliver = ({ name, params }: Broadcast) =>
      this.peer.notify(name, name === "session.events" ? this.peer.tailor(params) : params);
    this.watches = new Watches(hub.bus, deliver);
    const stops = [
      hub.bus.subscribe("workspace", credential.workspace_id, deliver),
      hub.bus.subscribe("user", credential.user_id ?? "", deliver),
      () => this.watches.close(),
    ];
    void this.peer.closed.then(() => {
      for (const stop of stops) stop();
    });
  }

  /** Calls are checked and sent on one at a time, so that none overtakes another; their answers come as they will. */
  private async answer(call: Call): Promise<unknown> {
    const started = this.order.then(() => this.start(call));
    this.order = started.catch(() => undefined);
    return (await started).answer;
  }

  private async start(call: Call): Promise<{ answer: unknown }> {
    const { db } = this.hub;
    const member = await requireMember(db, await requireCredential(db, this.credential.hash));
    const { method } = call;
    if (!isMethodOf(MACHINE_METHODS, method)) return { answer: await dispatch(this.methods, call, member) };

    const params = parseParams(method, call.params);
    if (method === "session.unsubscribe") {
      this.watches.stop(parseParams(method, params).session);
      return { answer: {} };
    }
    if (!ALWAYS_ALLOWED.includes(method)) {
      await requireAgents(db);
      requireRun(member);
    }
    const id = "session" in params ? machineOf(params.session) : params.machine;
    const { hostname, epoch } = await requireMachine(db, member.workspace.id, id);
    const caller = { id: member.user.id, name: member.user.name, admin: member.workspaceAdmin };
    const forward = () =>
      this.hub.bus.request({ machine: id, epoch }, { method, params: call.params, caller }).catch((error) => {
        throw isKind(error, "offline") ? new FarhandError("offline", `${hostname} is offline.`) : error;
      });
    if (method !== "session.subscribe") return { answer: forward() };
    const page = this.watches.start(parseParams(method, params).session, forward);
    return { answer: page.then((raw) => this.peer.tailor({ ...Object(raw), ...parseResult(method, raw) })) };
  }
}
