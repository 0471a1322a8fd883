import { rmSync } from "node:fs";
import { hostname as systemHostname } from "node:os";
import { type Command, Option } from "commander";
import { FarhandError, isKind, messageOf, parse } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { shellWord } from "../../base/quoting.ts";
import { checkKey } from "../../client/node/hub-access.ts";
import {
  type Credentials,
  lostIdentity,
  machineIdentity,
  readCredentials,
  writeCredentials,
} from "../../config/credentials.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { Damage } from "../../platform/damage.ts";
import { ENROLMENT_KEY_PREFIX, type NameClash } from "../../protocol/http.ts";
import { Hostname } from "../../protocol/records.ts";
import { keyFromBrowser } from "../connections/device-login.ts";
import { callHubWithKey } from "../connections/hub.ts";
import { labelOption } from "../parsing/labels.ts";
import { examples } from "../parsing/lazy-command.ts";
import { keyOption } from "../parsing/options.ts";
import { hubUrl } from "../parsing/values.ts";
import { oneLine, print, remark, warnIfPlain } from "../process/output.ts";

const deadline = () => AbortSignal.timeout(15_000);

interface LoginOptions {
  key: string;
  /** The key was made for this sign-in, so signing out ends it. */
  device?: boolean;
  name?: string;
  label?: Record<string, string>;
  /** No login stays on this machine, not even an earlier one. */
  machineOnly?: boolean;
  enrol: boolean;
}

export function loginCommand(command: Command): void {
  command
    .description("Sign in to a hub and enrol this machine")
    .argument("<url>", "the hub's URL", hubUrl)
    .addOption(keyOption("an API key or an enrolment key, in place of a browser"))
    .option("--name <hostname>", "the hostname to enrol under")
    .addOption(labelOption().conflicts("enrol"))
    .addOption(new Option("--machine-only", "enrol, and keep no login here").conflicts("enrol"))
    .option("--no-enrol", "sign in, and leave this machine out")
    .addHelpText(
      "after",
      examples("login https://ops.example.com", "login https://ops.example.com --key fh_enrol_…"),
    )
    .action(login);
}

export function logoutCommand(command: Command): void {
  command.description("Forget the hub, and end this machine's credential").action(logout);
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
  const earlierKeys = ownKeys(paths, earlier);
  const { account, machine, clash } = await signIn(paths, url.href, {
    ...options,
    key,
    device,
    machineOnly,
  }).catch(async (error) => {
    if (device) await endKeys(url.href, [key]);
    throw error;
  });
  // A key that is no longer saved would be out of logout's reach.
  const kept = ownKeys(paths, readCredentials(paths));
  const dropped = earlierKeys.filter((old) => !kept.includes(old));
  if (earlier) await endKeys(earlier.hub, dropped);
  for (const login of machineOnly ? Object.values(earlier?.logins ?? {}) : []) {
    const caveat = login.device ? "" : " Its API key still works elsewhere, until it is revoked.";
    remark(oneLine(`Removed the login of ${login.user} from this machine.${caveat}`));
  }
  if (account)
    print(oneLine(`Signed in to ${url.href} as ${account.user.name}, in ${account.workspace.name}.`));
  if (!machine) return;
  const whose = machine.owner ? `for ${machine.owner.name}` : "shared";
  print(oneLine(`Enrolled this machine as ${machine.hostname}, ${whose}, in ${machine.workspace.name}.`));
  const labels = Object.entries(options.label ?? {}).map((label) => label.join("="));
  if (labels.length > 0) print(`Labelled it ${labels.join(", ")}.`);
  if (clash) warnOfClash(machine.hostname, clash);
}

export function warnOfClash(hostname: string, { name, others, replaceable }: NameClash): void {
  const who = others === 1 ? "Another machine is" : `${others} other machines are`;
  remark(oneLine(`${who} called ${hostname} too, so this one goes by ${name}.`), "yellow");
  const [purpose, step] = replaceable
    ? [
        `${replaceable} is offline. If this one takes its place, replace it to keep its labels and chats`,
        `replace ${shellWord(replaceable)} ${shellWord(name)}`,
      ]
    : ["Give it a name of its own", `rename ${shellWord(name)} NAME`];
  remark(oneLine(`${purpose}. Use the web app, or run this where you are signed in:`));
  remark(`  ${oneLine(`farhand connect ${step}`)}`);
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

  const account = machineOnly ? undefined : await callHubWithKey({ hub, key }, "session.get", {}, deadline());
  const { enrolled, clash } = options.enrol
    ? await enrolMachine(paths, hub, key, hostnameFor(options, saved), options.label)
    : {};
  const machine = enrolled && { ...enrolled, enrolment: kept?.machine ? kept.machine.enrolment : randomId() };
  const logins = options.machineOnly ? {} : { ...kept?.logins };
  // The logins on a cloned disk are the original's too, so signing out here must never end them.
  if (isCopied(paths, kept)) for (const login of Object.values(logins)) login.device = undefined;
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
  return { account, machine, clash };
}

export async function logout(): Promise<void> {
  const paths = farhandPaths();
  const saved = readCredentials(paths);
  if (!saved) return print("Nobody was signed in here.");
  if (isCopied(paths, saved))
    remark(
      "The saved credentials are another identity's, as on a cloned disk, so the hub still honours them.",
    );
  if (!(await endKeys(saved.hub, ownKeys(paths, saved)))) process.exitCode = 1;
  rmSync(paths.credentials);
  print(`Signed out of ${saved.hub}`);
}

function hostnameFor(options: Pick<LoginOptions, "name">, saved: Credentials | undefined): string {
  const name = options.name ?? saved?.machine?.hostname ?? systemHostname();
  return parse(Hostname, name.trim(), `The hostname "${name}"`);
}

async function enrolMachine(
  paths: Paths,
  hub: string,
  key: string,
  hostname: string,
  labels?: Record<string, string>,
) {
  const enrolment = { ...machineIdentity(paths), hostname, labels };
  const { clash, ...enrolled } = await callHubWithKey({ hub, key }, "machines.enrol", enrolment, deadline());
  return { enrolled: { ...enrolled, hostname }, clash };
}

/** Whether the credentials were saved under another identity. On a cloned disk, the original still uses them. */
function isCopied(paths: Paths, saved: Credentials | undefined): boolean {
  try {
    return lostIdentity(paths, saved) !== undefined;
  } catch (error) {
    // A damaged machine.json must not keep anyone from signing out.
    if (error instanceof Damage) return false;
    throw error;
  }
}

/** The keys that signing out ends. One that was given with --key is not among them: it may be in use elsewhere. */
function ownKeys(paths: Paths, saved: Credentials | undefined): string[] {
  if (isCopied(paths, saved)) return [];
  const logins = Object.values(saved?.logins ?? {}).flatMap(({ key, device }) => (device ? key : []));
  return saved?.machine ? [saved.machine.credential, ...logins] : logins;
}

/** Ends these keys on the hub. False: it still honours one of them. */
async function endKeys(hub: string, keys: string[]): Promise<boolean> {
  let ended = true;
  for (const key of keys) {
    await callHubWithKey({ hub, key }, "session.end", {}, deadline()).catch((error) => {
      if (isKind(error, "auth")) return;
      ended = false;
      remark(`${messageOf(error)} It still honours a credential of this machine's.`, "yellow");
    });
  }
  return ended;
}
