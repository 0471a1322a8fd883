import { FarhandError, messageOf } from "../base/errors.ts";
import { Connection } from "../client/connection.ts";
import { readCredentials } from "../config/credentials.ts";
import { heartbeatMs } from "../config/heartbeat.ts";
import { farhandPaths } from "../config/paths.ts";
import { dialHub } from "../platform/network/dial.ts";
import { ROUTES } from "../protocol/http.ts";
import { hubUrl } from "./arguments.ts";
import { warnIfPlain } from "./plain-http.ts";

export interface WindowOptions {
  /** From `--key` or `FARHAND_API_KEY`. */
  key?: string;
  json?: boolean;
}

/** The hub and the key to use there. Undefined: nobody is signed in. */
export function hubAccess(options: WindowOptions): { hub: string; key: string } | undefined {
  const credentials = readCredentials(farhandPaths());
  const key = options.key?.trim() || credentials?.logins[credentials.workspace]?.key;
  return credentials && key ? { hub: credentials.hub, key: checkKey(key) } : undefined;
}

/** A key goes into a header, so it must be one word. */
export function checkKey(key: string): string {
  if (/^[\x21-\x7e]{1,200}$/.test(key)) return key;
  throw new FarhandError("auth", "That is not a Farhand key. A key is one word that starts with fh_.");
}

export async function openHub(options: WindowOptions): Promise<Connection> {
  const access = hubAccess(options);
  if (!access) throw nobodySignedIn();
  // The saved login was warned of when it was saved.
  if (options.key) warnIfPlain(new URL(access.hub));
  return dialWindow(access);
}

/** For the typed client, which prints nothing, and may name a hub that nobody has signed in to here. */
export async function openHubForScript({
  hub,
  key = process.env.FARHAND_API_KEY,
}: {
  hub?: string;
  key?: string;
}) {
  const named = hub === undefined ? undefined : parseHub(hub);
  if (named && key?.trim()) return dialWindow({ hub: named, key: checkKey(key.trim()) });
  const saved = hubAccess({ key });
  if (named && named !== saved?.hub)
    throw new FarhandError(
      "auth",
      `Nobody is signed in to ${named} here. Give a key, or set FARHAND_API_KEY.`,
    );
  if (!saved) throw nobodySignedIn();
  return dialWindow(saved);
}

function parseHub(text: string): string {
  try {
    return hubUrl(text).href;
  } catch (error) {
    throw new FarhandError("invalid", `"${text}" is not a hub's address. ${messageOf(error)}`);
  }
}

function dialWindow({ hub, key }: { hub: string; key: string }): Promise<Connection> {
  return Connection.open({
    heartbeatMs: heartbeatMs(),
    dial: (signal) => dialHub(new URL(ROUTES.clientSocket, hub), key, signal),
  });
}

function nobodySignedIn(): FarhandError {
  return new FarhandError("auth", 'Nobody is signed in here. Run "farhand login URL".');
}

export async function withHub<T>(
  options: WindowOptions,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = await openHub(options);
  try {
    return await work(connection);
  } finally {
    connection.close();
  }
}
