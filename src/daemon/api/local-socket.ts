import { once } from "node:events";
import { chmodSync, existsSync, rmSync, unwatchFile, watchFile } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { WebSocketServer } from "ws";
import { FarhandError, messageOf } from "../../base/errors.ts";
import type { Log } from "../../platform/log.ts";
import { accountName } from "../../platform/system.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Peer } from "../../protocol/peer.ts";
import type { RuleChanges } from "../audit/rule-changes.ts";
import { localPrincipal } from "../auth/principal.ts";
import type { ThisMachine } from "../machine/machine.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { LocalMethods, MachineApi } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";
import { SudoPrompts } from "./sudo.ts";

/** The shorter of Linux's and macOS's limits. Past it, the path is silently cut. */
const MAX_SOCKET_PATH_BYTES = 103;
const SOCKET_WATCH_MS = 1_000;

export async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Serves the machine API to this account's own clients. The caller holds the home's lock. */
export async function listenLocally(path: string, api: MachineApi, log: Log) {
  if (Buffer.byteLength(path) > MAX_SOCKET_PATH_BYTES) {
    const message = `${path} is too long for a Unix socket (${MAX_SOCKET_PATH_BYTES} bytes). Use a shorter FARHAND_HOME.`;
    throw new FarhandError("config", message);
  }
  const account = accountName();
  const server = createServer();
  async function listen(): Promise<void> {
    rmSync(path, { force: true });
    await once(server.listen(path), "listening");
    chmodSync(path, 0o600);
  }
  await listen();
  // Without its socket a daemon could not be reached, and its lock would keep any other from starting.
  const listenIfRemoved = () => {
    if (existsSync(path)) return;
    server.close();
    // The failure is logged as the server's error.
    listen().catch(() => undefined);
  };
  watchFile(path, { interval: SOCKET_WATCH_MS, persistent: false }, listenIfRemoved);

  const sockets = new WebSocketServer({ server, maxPayload: LIMITS.frameBytes });
  sockets.on("error", (error) => log.warn(`Could not listen on ${path}: ${messageOf(error)}`));
  sockets.on("connection", (socket) => {
    new Peer(socket, {
      role: "acceptor",
      onHello() {
        if (sockets.clients.size <= LIMITS.localClients) return;
        const message = `This machine's daemon has ${LIMITS.localClients} windows open. Close one.`;
        throw new FarhandError("too_large", message);
      },
      onCall: (call, client) => api(call, localPrincipal(account, client)),
    });
  });
  return {
    clients: () => sockets.clients.size,
    refuseNew() {
      server.on("connection", (connection) => connection.destroy());
      // This closes only the connections that are still in their handshake.
      server.closeAllConnections();
    },
    close() {
      unwatchFile(path, listenIfRemoved);
      for (const socket of sockets.clients) socket.terminate();
      server.close();
    },
  };
}

/** The methods that only this socket takes. */
export function localMethods(
  { machine, sessions, visibility }: SessionServices,
  access: SessionAccess,
  ruleChanges: RuleChanges,
): LocalMethods {
  const sudo = new SudoPrompts(machine);
  return {
    async "sudo.ask"({ session, ...request }, principal) {
      const answering = sessions.use(access.find(session, principal), (active) =>
        sudo.answer(active, request, principal.client.closed),
      );
      return { password: await answering };
    },

    "audit.editing"({ editing }, { person, client }) {
      ruleChanges.setEditor(editing ? person.name : undefined, client.closed);
      return {};
    },

    "session.share"({ session, shared }, principal) {
      if (access.find(session, principal).workspace !== null)
        throw new FarhandError(
          "invalid",
          "This session was started through the hub, so it is there already.",
        );
      if (shared) visibility.share(session, personAtTerminal(machine), principal.client);
      else visibility.unshare(session);
      return {};
    },

    "session.publish"({ session }, principal) {
      access.publish(access.find(session, principal));
      return { listed: visibility.audienceOf(access.find(session, principal)) !== undefined };
    },
  };
}

/** Whoever is signed in on this machine, or else its owner. */
function personAtTerminal(machine: ThisMachine): string {
  const { machine: enrolled, logins } = machine.credentials() ?? {};
  const person = enrolled && (logins?.[enrolled.workspace.id]?.user_id ?? enrolled.owner?.id);
  if (person) return person;
  throw new FarhandError(
    "auth",
    'Sharing needs a hub, and your account on it. Run "farhand login URL" on this machine.',
  );
}
