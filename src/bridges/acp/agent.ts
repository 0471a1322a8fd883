import { isAbsolute } from "node:path";
import { Readable, Writable } from "node:stream";
import {
  type AgentConnection,
  type AgentContext,
  agent,
  type ClientCapabilities,
  type InitializeResponse,
  type NewSessionRequest,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import { untilAborted } from "../../base/async.ts";
import { type ErrorKind, FarhandError, toFailure } from "../../base/errors.ts";
import { SessionId } from "../../base/ids.ts";
import { VERSION } from "../../base/version.ts";
import { PasswordUnlocker, withUnlock } from "../../client/passwords.ts";
import type { SessionLocator, SessionRoute } from "../../client/session.ts";
import { realPath } from "../../platform/files.ts";
import type { Target } from "../../protocol/fleet.ts";
import { Editor, SETTINGS } from "./editor.ts";
import { EditorSession } from "./session.ts";

const INTRODUCTION: InitializeResponse = {
  protocolVersion: PROTOCOL_VERSION,
  agentInfo: { name: "farhand", title: "Farhand", version: VERSION },
  agentCapabilities: {
    loadSession: true,
    promptCapabilities: { image: true, embeddedContext: true },
    sessionCapabilities: { list: {}, close: {} },
  },
  // Signing in is `farhand login`, and a chat on this machine needs none.
  authMethods: [],
};

const LENT_MODELS_MS = 3_000;
const INTERNAL_ERROR = -32603;
const ERROR_CODES: Partial<Record<ErrorKind, number>> = { invalid: -32602, not_found: -32002 };

interface AcpOptions {
  locator: SessionLocator;
  /** The machine that new sessions start on. */
  target(): Promise<Target & Pick<SessionRoute, "local">>;
  /** Where new sessions start. Absent: the editor's directory on this machine, and the first root on another. */
  directory?: string;
  /** Writes to the editor's log. */
  log(text: string): void;
}

/** Speaks ACP on stdio until the editor closes it. That ends no turn. */
export function serveAcp({ locator, target, directory, log }: AcpOptions): AgentConnection {
  const unlocker = new PasswordUnlocker(() => locator.hub(), process.env.FARHAND_MACHINE_PASSWORD);
  const sessions = new Map<string, EditorSession>();
  let capabilities: ClientCapabilities = {};

  async function create(request: NewSessionRequest, client: AgentContext) {
    if (!isAbsolute(request.cwd))
      throw new FarhandError("invalid", `"${request.cwd}" is not an absolute path.`);
    const machine = await target();
    const start = { directory: directory ?? (machine.local ? request.cwd : undefined) };
    const route = await withUnlock(machine, unlocker, () => locator.create(machine, start));
    return { sessionId: route.session, ...(await follow(route, request, client)) };
  }

  async function follow(route: SessionRoute, { mcpServers }: NewSessionRequest, client: AgentContext) {
    const { connection, session, machine } = route;
    if (mcpServers.length > 0)
      log(`The editor's MCP servers are not used. ${machine.hostname} has those of its own config.yaml.`);
    const [offer, lent] = await Promise.all([
      withUnlock(machine, unlocker, () =>
        connection.call("machine.describe", { machine: machine.id, session }),
      ),
      // A chat on this machine needs no hub, so a silent one only leaves its models out of the menu.
      untilAborted(locator.lentModels(), AbortSignal.timeout(LENT_MODELS_MS)).catch(() => undefined),
    ]);
    const editor = new Editor(client, capabilities, session);
    forget(session);
    const opened = new EditorSession({ editor, route, locator, unlocker, offer, lent });
    sessions.set(session, opened);
    return opened.load().catch((error) => {
      forget(session);
      throw error;
    });
  }

  /** On another machine the editor's directory means nothing, so all of that machine's sessions are listed. */
  async function list(cwd: string | null | undefined) {
    const { id, local } = await target();
    const wanted = local && cwd ? realPath(directory ?? cwd) : undefined;
    return (await locator.list())
      .filter((found) => found.machine === id && found.kind !== "exec")
      .filter((found) => wanted === undefined || found.directory === wanted)
      .map((found) => ({
        sessionId: found.id,
        cwd: cwd ?? found.directory,
        title: found.title,
        updatedAt: found.updated,
      }));
  }

  function find(session: string): EditorSession {
    const found = sessions.get(session);
    if (found) return found;
    throw new FarhandError("not_found", `The session "${session}" is not open here. Load it first.`);
  }

  function forget(session: string): void {
    sessions.get(session)?.close();
    sessions.delete(session);
  }

  const connection = agent({ name: "farhand" })
    .onRequest("initialize", ({ params }) => {
      capabilities = params.clientCapabilities ?? {};
      return INTRODUCTION;
    })
    .onRequest("session/new", ({ params, client }) => answer(() => create(params, client)))
    .onRequest("session/load", ({ params, client }) =>
      answer(async () => follow(await locator.open(checkSessionId(params.sessionId)), params, client)),
    )
    .onRequest("session/list", ({ params }) => answer(async () => ({ sessions: await list(params.cwd) })))
    .onRequest("session/prompt", ({ params, signal }) =>
      answer(async () => {
        const session = find(params.sessionId);
        // The signal also aborts when the editor leaves, and closing a client ends no turn.
        signal.addEventListener("abort", () => connection.signal.aborted || stop(params.sessionId));
        return { stopReason: await session.prompt(params.prompt) };
      }),
    )
    .onNotification("session/cancel", ({ params }) => void stop(params.sessionId))
    .onRequest("session/set_mode", ({ params }) =>
      answer(async () => void (await find(params.sessionId).configure("mode", params.modeId))),
    )
    .onRequest("session/set_config_option", ({ params: { sessionId, configId, value } }) =>
      answer(async () => {
        const setting = SETTINGS.find((known) => known === configId);
        if (!setting)
          throw new FarhandError(
            "invalid",
            `There is no setting "${configId}". There are ${SETTINGS.join(", ")}.`,
          );
        return { configOptions: (await find(sessionId).configure(setting, String(value))).configOptions };
      }),
    )
    .onRequest("session/close", ({ params }) =>
      answer(async () => {
        await find(params.sessionId).cancelOwn();
        forget(params.sessionId);
      }),
    )
    .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));

  function stop(session: string): Promise<void> | undefined {
    return sessions
      .get(session)
      ?.cancel()
      .catch((error) => log(toFailure(error).message));
  }

  connection.signal.addEventListener("abort", () => [...sessions.keys()].forEach(forget));
  return connection;
}

function checkSessionId(id: string): string {
  if (SessionId.safeParse(id).success) return id;
  throw new FarhandError("not_found", `There is no session "${id}".`);
}

/** The library would send any other error as "Internal error", and editors show only the message. */
async function answer<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { kind, message } = toFailure(error);
    throw new RequestError(ERROR_CODES[kind] ?? INTERNAL_ERROR, message, { kind });
  }
}
