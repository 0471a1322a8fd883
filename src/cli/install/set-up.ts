import { chmodSync, existsSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pause } from "../../base/async.ts";
import { FarhandError } from "../../base/errors.ts";
import { shellWord } from "../../base/quoting.ts";
import { VERSION } from "../../base/version.ts";
import { readCredentials } from "../../config/credentials.ts";
import { InstallRecord, type Layout, pointAt } from "../../config/installation.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { DIST, OWN_BUILD } from "../../platform/build.ts";
import { readJson, readText, realPath, writeJson } from "../../platform/files.ts";
import { isMusl } from "../../platform/libc.ts";
import { ownPath } from "../../platform/processes/environment.ts";
import { linkStatus } from "../connections/daemon.ts";
import { oneLine, print, remark } from "../process/output.ts";
import { hasAccount, makeAccount } from "../service/accounts.ts";
import { defineService, PATH_VARIABLES, type ServiceManager } from "../service/definition.ts";
import { installService, managerFor } from "../service/install.ts";
import { pruneBuilds } from "./builds.ts";
import { runStep } from "./steps.ts";

const ACCOUNT = "farhand";
const LINK_MS = 60_000;
const POLL_MS = 100;
export const NO_KEY = 'Give --key KEY. "Add a machine" in the web app makes one.';

export interface EnrolOptions {
  hub: string;
  /** Empty: none was given. */
  key: string;
  name?: string;
  label?: Record<string, string>;
}

export interface SetUpOptions extends EnrolOptions {
  /** Where install.sh found Node. */
  node: string;
  account?: string;
  service: boolean;
}

/** All that the install line does once the build is in place. Each step is safe to repeat. */
export async function setUp(layout: Layout, options: SetUpOptions): Promise<void> {
  const system = options.service && process.getuid?.() === 0;
  if (options.account !== undefined && !system)
    throw new FarhandError("invalid", "--account needs root, and does not go with --no-service.");
  // What can fail is checked first, so that a key that works once is not spent in vain.
  const manager = options.service ? checkedManager(system) : undefined;
  const record = readJson(layout.record, InstallRecord);
  if (options.key === "" && !record && !manager?.isInstalled() && !existsSync(farhandPaths().credentials))
    throw new FarhandError("invalid", NO_KEY);

  // A service that is here already keeps its account and its folders, and so stays the same machine.
  const earlier = manager?.isInstalled() ? manager.placesIn(readText(manager.file) ?? "") : record;
  Object.assign(process.env, { ...earlier?.environment, ...process.env });
  const account = system ? (options.account ?? earlier?.account ?? newAccount()) : undefined;
  installProgram(layout, options, account);

  const { environment, secretProxies } = defineService({ account });
  const places = Object.entries(environment).filter(([name]) => PATH_VARIABLES.includes(name));
  amendRecord(layout, { account, environment: Object.fromEntries(places) });
  await runStep(layout, "enrol", {
    account,
    env: { ...environment, ...secretProxies },
    input: JSON.stringify(options),
  });

  if (manager) {
    const { paths, warnings } = await installService(manager, { account, byLine: true });
    print(`Started ${manager.file}${account ? ` as ${account}` : ""}.`);
    for (const warning of warnings) remark(warning, "yellow");
    print(await awaitLink(paths));
  }
  pruneBuilds(layout);
  const isRunning = !manager && (await linkStatus(farhandPaths())).daemon;
  if (isRunning)
    remark("A daemon is running already, and keeps its own build until it is restarted.", "yellow");
  printNextSteps(
    layout,
    account,
    manager ? undefined : isRunning ? "To restart it, stop it and run" : "To start it",
  );
}

/** A daemon that root ran by hand would otherwise become a second machine, with none of its chats. */
function newAccount(): string {
  const hostname = readCredentials(farhandPaths())?.machine?.hostname;
  if (hostname === undefined) return ACCOUNT;
  const advice = `Add "--account root" to keep that machine, or "--account ${ACCOUNT}" and a key to enrol a new one.`;
  throw new FarhandError("conflict", `The account root is enrolled already, as ${hostname}. ${advice}`);
}

function amendRecord({ record }: Layout, changes: Partial<InstallRecord>): void {
  writeJson(record, { ...readJson(record, InstallRecord), ...changes });
  chmodSync(record, 0o644);
}

function checkedManager(system: boolean): ServiceManager {
  try {
    const manager = managerFor({ system });
    manager.check();
    return manager;
  } catch (error) {
    if (!(error instanceof FarhandError)) throw error;
    const asRoot = system ? "" : "Run the line as root, or add";
    const advice = `${asRoot || "Add"} --no-service and have something here run "farhand daemon".`;
    throw new FarhandError(
      error.kind,
      `${error.message.split(/(?<=\.) |\n/)[0]}\nNothing was installed. ${advice}`,
    );
  }
}

/** Makes this build the current one, behind the command, and makes the account if there is none. */
function installProgram(layout: Layout, { hub, node }: SetUpOptions, account: string | undefined): void {
  const isNew = account !== undefined && !hasAccount(account);
  const groups = isNew ? makeAccount(account) : [];
  amendRecord(layout, { hub, hub_node: node === "hub", ...(isNew && { made_account: account }) });
  pointAt(layout.current, dirname(DIST));
  // The link is resolved first, so that a process names its own build, and goes on with that one after an upgrade.
  const script = `#!/bin/sh
farhand_build=$(cd -P ${shellWord(layout.current)} && pwd) || exit
exec "$farhand_build/node" "$farhand_build/dist/farhand.js" "$@"
`;
  writeFileSync(`${layout.command}.new`, script, { mode: 0o755, flush: true });
  renameSync(`${layout.command}.new`, layout.command);
  print(`Installed Farhand ${VERSION} (build ${OWN_BUILD}) as ${layout.command}.`);
  if (isNew) print(`Made the account ${account}${groups.length > 0 ? `, in ${groups.join(" and ")}` : ""}.`);
}

async function awaitLink(paths: Paths): Promise<string> {
  for (const deadline = performance.now() + LINK_MS; ; await pause(POLL_MS)) {
    const { linked, link } = await linkStatus(paths);
    if (linked) return oneLine(link);
    if (performance.now() < deadline && !link.endsWith("No longer dialling.")) continue;
    const advice = 'The service stays installed, and "farhand service logs" says more.';
    throw new FarhandError("offline", `The machine is not online. ${oneLine(link)} ${advice}`);
  }
}

function printNextSteps({ command }: Layout, account: string | undefined, toStart?: string): void {
  const isOnPath = ownPath().some((folder) => realPath(join(folder, "farhand")) === realPath(command));
  const farhand = isOnPath ? "farhand" : shellWord(command);
  const sudo = account ? "sudo " : "";
  const steps = [
    toStart && [toStart, `${farhand} daemon`],
    !isOnPath && ["To put it on your PATH", `export PATH=${shellWord(dirname(command))}:"$PATH"`],
    [
      "To change what callers may do",
      `${account ? `sudo -Hu ${account} ` : ""}${farhand} remote enable --help`,
    ],
    account &&
      account !== "root" && [
        "To let approved commands use sudo, add this with visudo",
        `${account} ALL=(ALL) NOPASSWD: ALL`,
      ],
    ["To remove it all", `${sudo}${farhand} uninstall`],
  ];
  print();
  for (const step of steps) if (step) print(`${step[0]}:\n  ${step[1]}`);
  if (isMusl()) remark("This system uses musl, so it runs commands but opens no terminals.", "yellow");
}
