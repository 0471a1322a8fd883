import { rmSync } from "node:fs";
import { hostname as systemHostname } from "node:os";
import * as z from "zod";
import { FarhandError, isKind, messageOf, parse } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { type HubRequest, requestHub } from "../../client/hub-http.ts";
import {
  type Credentials,
  machineIdentity,
  readCredentials,
  writeCredentials,
} from "../../config/credentials.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { Account, ENROLMENT_KEY_PREFIX, Enrolled, ROUTES } from "../../protocol/http.ts";
import { Hostname } from "../../protocol/records.ts";
import { keyFromBrowser } from "../device-login.ts";
import { checkKey } from "../hub-access.ts";
import { oneLine, print, remark } from "../output/terminal.ts";
import { warnIfPlain } from "../plain-http.ts";

const PATIENCE_MS = 15_000;

interface LoginOptions {
  key: string;
  /** The key was made for this sign-in, so signing out ends it. */
  device?: boolean;
  name?: string;
  /** No login stays on this machine, not even an earlier one. */
  machineOnly?: boolean;
  enrol: boolean;
}

export async function login(url: URL, options: Omit<LoginOptions, "key"> & { key?: string }): Promise<void> {
  const paths = farhandPaths();
  warnIfPlain(url);
  const scope = options.machineOnly ? "enrol" : options.enrol ? "login enrol" : "login";
  const key = options.key ?? (await keyFromBrowser(url, scope, hostnameFor(options, readCredentials(paths))));
  const device = options.key === undefined;
  // The person in the browser may have said that this is a server.
  const machineOnly = options.machineOnly || (device && key.startsWith(ENROLMENT_KEY_PREFIX));
  const earlier = readCredentials(paths);
  const { account, machine } = await signIn(paths, url.href, { ...options, key, device, machineOnly }).catch(
    async (error) => {
      if (device) await endKeys(url.href, [key]);
      throw error;
    },
  );
  // A key that is no longer saved would be out of logout's reach.
  const kept = ownKeys(readCredentials(paths));
  if (earlier)
    await endKeys(
      earlier.hub,
      ownKeys(earlier).filter((old) => !kept.includes(old)),
    );
  for (const login of machineOnly ? Object.values(earlier?.logins ?? {}) : []) {
    const fate = login.device ? "" : " Its API key still works elsewhere, until it is revoked.";
    remark(oneLine(`Removed the login of ${login.user} from this machine.${fate}`));
  }
  if (account)
    print(oneLine(`Signed in to ${url.href} as ${account.user.name}, in ${account.workspace.name}.`));
  if (!machine) return;
  const whose = machine.owner ? `for ${machine.owner.name}` : "shared";
  print(oneLine(`Enrolled this machine as ${machine.hostname}, ${whose}, in ${machine.workspace.name}.`));
}

/** Signs in, enrols, or both, and saves what the hub gave. Nothing is saved unless all of it worked. */
export async function signIn(paths: Paths, hub: string, options: LoginOptions) {
  const key = checkKey(options.key.trim());
  const saved = readCredentials(paths);
  const kept = saved?.hub === hub ? saved : undefined;
  const machineOnly = options.machineOnly || key.startsWith(ENROLMENT_KEY_PREFIX);
  if (machineOnly && !options.enrol) {
    throw new FarhandError(
      "auth",
      "An enrolment key can only enrol machines. Use an API key with --no-enrol.",
    );
  }
  if (saved?.machine && !kept && !options.enrol) {
    throw new FarhandError(
      "conflict",
      `This machine is enrolled at ${saved.hub}. Run "farhand logout" first.`,
    );
  }

  const account = machineOnly ? undefined : await call(hub, ROUTES.session, key, { answer: Account });
  const machine = options.enrol
    ? {
        ...(await enrolMachine(paths, hub, key, hostnameFor(options, saved))),
        enrolment: kept?.machine ? kept.machine.enrolment : randomId(),
      }
    : undefined;
  const logins = options.machineOnly ? {} : { ...kept?.logins };
  const active = kept && Object.keys(logins).length > 0 ? kept.workspace : machine?.workspace.id;
  if (account)
    logins[account.workspace.id] = {
      user: account.user.name,
      user_id: account.user.id,
      key,
      device: options.device,
    };
  const workspace = account?.workspace.id ?? active ?? "";
  writeCredentials(paths, { hub, workspace, logins, machine: machine ?? kept?.machine });
  return { account, machine };
}

export async function logout(): Promise<void> {
  const paths = farhandPaths();
  const saved = readCredentials(paths);
  if (!saved) return print("Nobody was signed in here.");
  if (!(await endKeys(saved.hub, ownKeys(saved)))) process.exitCode = 1;
  rmSync(paths.credentials);
  print(`Signed out of ${saved.hub}`);
}

function hostnameFor(options: Pick<LoginOptions, "name">, saved: Credentials | undefined): string {
  const name = options.name ?? saved?.machine?.hostname ?? systemHostname();
  return parse(Hostname, name.trim(), `The hostname "${name}"`);
}

async function enrolMachine(paths: Paths, hub: string, key: string, hostname: string) {
  const body = { ...machineIdentity(paths), hostname };
  return { ...(await call(hub, ROUTES.machines, key, { method: "POST", body, answer: Enrolled })), hostname };
}

/** An API key that was given with --key is left in force, because it may be in use elsewhere. */
function ownKeys(saved: Credentials | undefined): string[] {
  const logins = Object.values(saved?.logins ?? {}).flatMap(({ key, device }) => (device ? key : []));
  return saved?.machine ? [saved.machine.credential, ...logins] : logins;
}

/** False: the hub still honours one of them. */
async function endKeys(hub: string, keys: string[]): Promise<boolean> {
  let ended = true;
  for (const key of keys) {
    await call(hub, ROUTES.session, key, { method: "DELETE", answer: z.object({}) }).catch((error) => {
      if (isKind(error, "auth")) return;
      ended = false;
      remark(`${messageOf(error)} It still honours a credential of this machine's.`, "yellow");
    });
  }
  return ended;
}

function call<T>(hub: string, route: string, key: string, request: HubRequest<T>): Promise<T> {
  const headers = { authorization: `Bearer ${key}` };
  return requestHub(new URL(route, hub), { ...request, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
}
