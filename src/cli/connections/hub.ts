import { FarhandError, messageOf } from "../../base/errors.ts";
import { Connection, type ConnectionStatus } from "../../client/connection.ts";
import { readCredentials } from "../../config/credentials.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import { farhandPaths } from "../../config/paths.ts";
import { dialHub } from "../../platform/network/dial.ts";
import { ROUTES } from "../../protocol/http.ts";
import type { Input, Output, RouteName } from "../../protocol/routes/table.ts";
import { hubUrl } from "../parsing/values.ts";
import { warnIfPlain } from "../process/output.ts";

export interface ClientOptions {
  /** From `--key` or `FARHAND_API_KEY`. */
  key?: string;
  json?: boolean;
}

export interface HubAccess {
  hub: string;
  key: string;
}

/** The hub and the key to use there. Undefined: nobody is signed in. */
export function hubAccess(options: ClientOptions): HubAccess | undefined {
  const credentials = readCredentials(farhandPaths());
  const key = options.key?.trim() || credentials?.logins[credentials.workspace]?.key;
  return credentials && key ? { hub: credentials.hub, key: checkKey(key) } : undefined;
}

/** A key goes into a header, so it must be one word. */
export function checkKey(key: string): string {
  if (/^[\x21-\x7e]{1,200}$/.test(key)) return key;
  throw new FarhandError("auth", "That is not a Farhand key. A key is one word that starts with fh_.");
}

export async function openHub(options: ClientOptions): Promise<Connection> {
  const access = hubAccess(options);
  if (!access) throw nobodySignedIn();
  // For a saved login, "farhand login" has given this warning already.
  if (options.key) warnIfPlain(new URL(access.hub));
  return connectTo(access);
}

export async function withHub<T>(
  options: ClientOptions,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = await openHub(options);
  try {
    return await work(connection);
  } finally {
    connection.close();
  }
}

/** Calls one of the hub's HTTP routes with a key. The route table is large, so it is loaded only now. */
export async function callHubWithKey<Name extends RouteName>(
  { hub, key }: HubAccess,
  name: Name,
  input: Input<Name>,
  signal: AbortSignal,
): Promise<Output<Name>> {
  const { callHub } = await import("../../client/hub-api.ts");
  return callHub(hub, name, input, { headers: { authorization: `Bearer ${key}` }, signal });
}

/** Connects for the typed client, which prints nothing and may name a hub that nobody has signed in to here. */
export async function openHubForScript({
  hub,
  key = process.env.FARHAND_API_KEY,
}: {
  hub?: string;
  key?: string;
}) {
  const named = hub === undefined ? undefined : parseHub(hub);
  if (named && key?.trim()) return connectTo({ hub: named, key: checkKey(key.trim()) });
  const saved = hubAccess({ key });
  if (named && named !== saved?.hub)
    throw new FarhandError(
      "auth",
      `Nobody is signed in to ${named} here. Give a key, or set FARHAND_API_KEY.`,
    );
  if (!saved) throw nobodySignedIn();
  return connectTo(saved);
}

function parseHub(text: string): string {
  try {
    return hubUrl(text).href;
  } catch (error) {
    throw new FarhandError("invalid", `"${text}" is not a hub's address. ${messageOf(error)}`);
  }
}

function connectTo({ hub, key }: HubAccess): Promise<Connection> {
  return Connection.open({
    heartbeatMs: heartbeatMs(),
    dial: (signal) => dialHub(new URL(ROUTES.clientSocket, hub), key, signal),
  });
}

function nobodySignedIn(): FarhandError {
  return new FarhandError("auth", 'Nobody is signed in here. Run "farhand login URL".');
}

/** A connection that is opened when it is first needed, and afresh if that failed or it has since been refused. */
export class LazyConnection {
  private opening?: Promise<Connection>;

  constructor(private readonly open: () => Promise<Connection>) {}

  get(): Promise<Connection> {
    this.opening ??= this.start();
    return this.opening;
  }

  close(): void {
    // If it failed to open, whoever needed it has been told.
    this.opening?.then(
      (connection) => connection.close(),
      () => undefined,
    );
  }

  private start(): Promise<Connection> {
    const forget = () => {
      this.opening = undefined;
    };
    const opening = this.open();
    opening.then((connection) => connection.onStatus((status) => isRefusal(status) && forget()), forget);
    return opening;
  }
}

/** A refused connection is worth opening again, since there may have been a new `farhand login`. */
function isRefusal(status: ConnectionStatus): boolean {
  return status.state === "closed" && status.problem.kind === "auth";
}
