import { Connection } from "../client/connection.ts";
import { readCredentials } from "../platform/credentials.ts";
import { dialHub } from "../platform/dial.ts";
import { heartbeatMs } from "../platform/heartbeat.ts";
import { farhandPaths } from "../platform/paths.ts";
import { FarhandError } from "../protocol/errors.ts";
import { ROUTES } from "../protocol/http.ts";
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
  if (!access) {
    throw new FarhandError("auth", 'Nobody is signed in here. Run "farhand login URL".');
  }
  // The saved login was warned of when it was saved.
  if (options.key) warnIfPlain(new URL(access.hub));
  return Connection.open({
    heartbeatMs: heartbeatMs(),
    dial: (signal) => dialHub(new URL(ROUTES.windowSocket, access.hub), access.key, signal),
  });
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
