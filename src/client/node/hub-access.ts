import { FarhandError } from "../../base/errors.ts";
import { readCredentials } from "../../config/credentials.ts";
import { heartbeatMs } from "../../config/heartbeat.ts";
import { farhandPaths } from "../../config/paths.ts";
import { dialHub } from "../../platform/network/dial.ts";
import { ROUTES } from "../../protocol/http.ts";
import { Connection } from "../connection.ts";

/** A hub's URL, and the API key to use there. */
export interface HubAccess {
  hub: string;
  key: string;
}

/** The hub that `farhand login` saved, with the given key or else the saved one. Undefined: nobody is signed in. */
export function hubAccess(options: { key?: string }): HubAccess | undefined {
  const credentials = readCredentials(farhandPaths());
  const key = options.key?.trim() || credentials?.logins[credentials.workspace]?.key;
  return credentials && key ? { hub: credentials.hub, key: checkKey(key) } : undefined;
}

/** A key goes into a header, so it must be one word. */
export function checkKey(key: string): string {
  if (/^[\x21-\x7e]{1,200}$/.test(key)) return key;
  throw new FarhandError("auth", "That is not a Farhand key. A key is one word that starts with fh_.");
}

export function requireAccess(access: HubAccess | undefined): HubAccess {
  if (!access) throw new FarhandError("auth", 'Nobody is signed in here. Run "farhand login URL".');
  return access;
}

export async function connectToHub(given: HubAccess | undefined): Promise<Connection> {
  const access = requireAccess(given);
  return Connection.open({
    heartbeatMs: heartbeatMs(),
    eager: true,
    dial: (signal) => dialHub(new URL(ROUTES.clientSocket, access.hub), access.key, signal),
  });
}
