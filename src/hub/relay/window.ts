import type { FastifyInstance, FastifyRequest } from "fastify";
import { dispatch, isMethodOf, MACHINE_METHODS, parseParams, parseResult } from "../../protocol/api.ts";
import { FarhandError, isKind } from "../../protocol/errors.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { Call } from "../../protocol/frames.ts";
import { GRANT_HEADER, ORIGIN_HEADER, ROUTES } from "../../protocol/http.ts";
import { MachineId, machineOf } from "../../protocol/ids.ts";
import type { Peer, Socket } from "../../protocol/peer.ts";
import { acceptPeer } from "../auth/accept-peer.ts";
import { type Credential, requireCredential } from "../auth/credentials.ts";
import { openTo } from "../auth/guard.ts";
import { requireAgents, requirePermission } from "../auth/switches.ts";
import { type Member, requireMember, stampOf } from "../auth/users.ts";
import type { HubContext } from "../context.ts";
import { announceMachine, requireMachine } from "../machines/registry.ts";
import type { Broadcast } from "./bus.ts";
import { checkHop, type Grant, issueGrant, openGrant } from "./grants.ts";
import { type HubMethods, hubMethods } from "./hub-methods.ts";
import { Watches } from "./watches.ts";

type MachineMethod = keyof typeof MACHINE_METHODS;

/** Someone who may no longer start work can still watch, stop, rename and delete what they started. */
const ALWAYS_ALLOWED: MachineMethod[] = [
  "session.subscribe",
  "session.cancel",
  "session.rename",
  "session.delete",
];

/** A grant can ask and run. It can't answer a card, unlock a machine, open a shell or read the person's chats. */
const ON_A_GRANT: string[] = [
  ...[
    "machines.list",
    "session.create",
    "session.send",
    "session.cancel",
    "session.subscribe",
    "session.unsubscribe",
  ],
  "exec.run",
];

/** Who is at a socket, beyond its credential. */
interface Standing {
  /** The hash of the person's credential. */
  person: string;
  /** The machines that the calls have come through. */
  path: string[];
  /** Present if a machine is calling for the person. */
  onward?: { grant: Grant; via: Target };
}

export function windowRoutes(app: FastifyInstance, hub: HubContext): void {
  const methods = hubMethods(hub);
  app.get(
    `/${ROUTES.windowSocket}`,
    { ...openTo("person"), websocket: true },
    (socket, { credential, headers }) => {
      const path = [MachineId.safeParse(headers[ORIGIN_HEADER]).data ?? []].flat();
      new Window(hub, methods, socket, credential, { person: credential.hash, path });
    },
  );

  const standings = new WeakMap<FastifyRequest, Standing>();
  const readGrant = async (request: FastifyRequest) => {
    const { machine_id, workspace_id } = request.credential;
    const grant = openGrant(hub.vault, String(request.headers[GRANT_HEADER]), machine_id);
    const { id, hostname } = await requireMachine(hub.db, workspace_id, machine_id ?? "");
    standings.set(request, {
      person: grant.credential,
      path: grant.path,
      onward: { grant, via: { id, hostname } },
    });
  };
  app.get(
    `/${ROUTES.onwardSocket}`,
    { ...openTo("machine"), websocket: true, preHandler: readGrant },
    (socket, request) => {
      const standing = standings.get(request);
      if (standing) new Window(hub, methods, socket, request.credential, standing);
    },
  );
}

/** A browser's or a CLI's connection. The hub answers some calls itself, and forwards the rest to their machine. */
class Window {
  private readonly peer: Peer;
  private readonly watches: Watches;
  private order: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly hub: HubContext,
    private readonly methods: HubMethods,
    socket: Socket,
    credential: Credential,
    private readonly standing: Standing,
  ) {
    this.peer = acceptPeer(hub, socket, credential, {
      onCall: (call) => this.answer(call),
      onHeartbeat: () => this.member(),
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

  private async member(): Promise<Member> {
    return requireMember(this.hub.db, await requireCredential(this.hub.db, this.standing.person));
  }

  private async start(call: Call): Promise<{ answer: unknown }> {
    const { db, vault } = this.hub;
    const { person, path, onward } = this.standing;
    const member = await this.member();
    const { method } = call;
    if (onward && !ON_A_GRANT.includes(method)) {
      throw new FarhandError(
        "denied",
        `An onward call can't use ${method}. That needs the person's own login.`,
      );
    }
    if (!isMethodOf(MACHINE_METHODS, method)) return { answer: await dispatch(this.methods, call, member) };

    const params = parseParams(method, call.params);
    if (method === "session.unsubscribe") {
      this.watches.stop(parseParams(method, params).session);
      return { answer: {} };
    }
    if (!ALWAYS_ALLOWED.includes(method)) {
      await requireAgents(db);
      requirePermission(member, "run");
    }
    if ("shell" in params && params.shell !== undefined) requirePermission(member, "terminal");
    const id = "machine" in params ? params.machine : machineOf(params.session);
    const { hostname, epoch } = await requireMachine(db, member.workspace.id, id);
    if (onward && !ALWAYS_ALLOWED.includes(method)) checkHop(onward.grant, { id, hostname });
    const message = method === "session.send" ? parseParams(method, params) : undefined;
    const grant =
      message &&
      issueGrant(vault, {
        credential: person,
        session: message.session,
        turn: message.id,
        path: [...path, id],
      });
    const caller = { ...stampOf(member), via: onward?.via, grant };
    const forward = () =>
      this.hub.bus.request({ machine: id, epoch }, { method, params: call.params, caller }).catch((error) => {
        throw isKind(error, "offline") ? new FarhandError("offline", `${hostname} is offline.`) : error;
      });
    // Windows that were refused then subscribe again.
    if (method === "machine.unlock")
      return { answer: forward().finally(() => announceMachine(this.hub, member.workspace.id, id)) };
    if (method !== "session.subscribe") return { answer: forward() };
    const page = this.watches.start(parseParams(method, params).session, forward);
    return { answer: page.then((raw) => this.peer.tailor({ ...Object(raw), ...parseResult(method, raw) })) };
  }
}
