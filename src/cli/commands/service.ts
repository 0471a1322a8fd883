import { spawnSync } from "node:child_process";
import { type Command, Option } from "commander";
import { FarhandError } from "../../base/errors.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { endKeepers } from "../../daemon/processes/keepers.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import { readText } from "../../platform/files.ts";
import { paint } from "../../present/node/paint.ts";
import { linkStatus } from "../connections/daemon.ts";
import { examples, LazyCommand } from "../parsing/lazy-command.ts";
import { withJsonOption } from "../parsing/options.ts";
import { wholeNumber } from "../parsing/values.ts";
import { oneLine, print, printJson, remark } from "../process/output.ts";
import { actAs } from "../service/accounts.ts";
import { defineService, type LogOptions, type ServiceManager, servicePaths } from "../service/definition.ts";
import { hubSettingsFile, loadHubSettings } from "../service/environment-file.ts";
import { installService, managerFor, type Which } from "../service/install.ts";
import { hubCommand } from "./hub.ts";

/** What a hub reads from its environment, besides a variable for each of its flags. */
const HUB_VARIABLES = ["FARHAND_SECRET", "FARHAND_HEARTBEAT", "FARHAND_LOG_FORMAT", "FARHAND_LOG_LEVEL"];

export function serviceCommand(service: Command): void {
  service.description("Keep this machine's daemon, or a hub, running with systemd or launchd");
  const command = (name: string, description: string) =>
    service
      .command(name)
      .description(description)
      .option("--system", "the system's unit, not this account's")
      .option("--hub", "the hub's service, not the daemon's");

  const installing = command("install", "Install the service and start it, or update and restart it")
    .addOption(
      new Option("--account <name>", "the account that a system unit runs as").implies({ system: true }),
    )
    .option("--print", "show the file, and install nothing")
    .addHelpText(
      "after",
      examples(
        "service install",
        "service install --system --account farhand",
        "service install --hub --public-url https://ops.example.com",
      ),
    )
    .action(install);
  installing.optionsGroup("With --hub:");
  for (const { flags, description } of newHubCommand().options) installing.option(flags, description);

  command("uninstall", "Stop the service and its commands, and remove it; sessions and settings stay").action(
    uninstall,
  );
  withJsonOption(
    command("status", "Show whether the service runs, and how its link to the hub stands"),
  ).action(status);
  command("logs", "Show the service's log")
    .option(
      "-n, --lines <count>",
      "how many of the latest lines",
      wholeNumber(/^\d{1,9}$/, "Give a whole number."),
      100,
    )
    .option("-f, --follow", "go on showing new lines")
    .action(logs);
  service.command("run-hub", { hidden: true }).action(runHub);
}

function newHubCommand(): Command {
  const hub = new LazyCommand("hub").exitOverride();
  hubCommand(hub);
  return hub;
}

/** What the hub's service runs: `farhand hub`, with the settings that `install` saved. */
async function runHub(): Promise<void> {
  loadHubSettings(farhandPaths());
  await newHubCommand().parseAsync([], { from: "user" });
}

/** The hub's settings in these flags and in this shell, as variables. The hub's own parsers check them. */
function hubSettingsIn(flags: Which & Record<string, unknown>): Record<string, string> | undefined {
  const hub = newHubCommand().action(() => undefined);
  const settings: Record<string, string> = {};
  for (const option of hub.options) {
    const flag = flags[option.attributeName()];
    if (typeof flag !== "string") continue;
    if (!flags.hub) throw new FarhandError("invalid", `${option.long} is a hub's setting. Add --hub.`);
    process.env[option.envVar ?? ""] = flag;
  }
  if (!flags.hub) return undefined;
  hub.parse([], { from: "user" });
  for (const name of [...hub.options.map(({ envVar = "" }) => envVar), ...HUB_VARIABLES])
    if (process.env[name]) settings[name] = process.env[name];
  return settings;
}

async function install(options: Which & { account?: string; print?: boolean }): Promise<void> {
  const { system, hub, account } = options;
  const manager = managerFor(options);
  if (system && !account) {
    const advice = 'Name it with --account NAME; "--account root" gives agents the whole machine.';
    throw new FarhandError("invalid", `A system unit needs an account to run as. ${advice}`);
  }
  const hubSettings = hubSettingsIn({ ...options });
  if (options.print) return print(manager.render(defineService({ account, hub })).trimEnd());

  const isRoot = process.getuid?.() === 0;
  const other = systemUnitInstead(options);
  if (other && isRoot) {
    const { account: name } = other.placesIn(readText(other.file) ?? "");
    const advice = `To update it, add --system --account ${name}.`;
    throw new FarhandError("conflict", `This machine has the system unit ${other.file}. ${advice}`);
  }
  manager.check();
  requireRights(options);
  const { paths, warnings } = await installService(manager, { account, hubSettings });
  if (other) warnings.push(`This is a second service, beside the system's ${other.file}.`);
  if (!system && isRoot) warnings.push("It runs as root. To use another account: --system --account NAME");
  print(`Installed ${manager.file}, and started it${account ? ` as ${account}` : ""}.`);
  for (const warning of warnings) remark(warning, "yellow");
  remark(
    hub
      ? `Its settings are in ${hubSettingsFile(paths)}. "farhand service logs --hub" shows where it listens.`
      : '"farhand service status" shows its link to the hub.',
  );
}

async function uninstall(options: Which): Promise<void> {
  const manager = managerFor(options);
  const other = systemUnitInstead(options);
  if (other)
    throw new FarhandError(
      "not_found",
      `This account has no service. To remove ${other.file}, add --system.`,
    );
  if (!manager.isInstalled()) return print(`There is no service at ${manager.file}.`);
  manager.check();
  requireRights(options);
  const places = manager.placesIn(readText(manager.file) ?? "");
  const paths = servicePaths(places);
  await manager.remove();
  if (options.hub)
    return print(`Stopped the hub and removed ${manager.file}. Its data and settings are kept.`);
  // A daemon that was started by hand owns what runs now.
  const ended = !(await linkStatus(paths)).daemon && (await endCommands(paths, places.account));
  const stopped = ended ? "Stopped the service, ended its commands and shells," : "Stopped the service";
  print(`${stopped} and removed ${manager.file}. Sessions and settings are kept.`);
}

function endCommands({ keepers }: Paths, account: string | undefined): Promise<boolean> {
  const actAsRoot = actAs(account);
  return endKeepers(keepers).finally(actAsRoot);
}

async function status(options: Which & { json?: boolean }): Promise<void> {
  const manager = systemUnitInstead(options) ?? managerFor(options);
  const installed = manager.isInstalled();
  if (installed) manager.check();
  const service = installed ? manager.state() : { running: false, state: "not installed", pid: null };
  const link = options.hub ? undefined : await linkStatus(installedPaths(manager));
  if (link?.link.includes("EACCES"))
    link.link = "Only the service's account and root can ask. Run this with sudo.";
  const outdated = link?.daemon && link.build !== OWN_BUILD;
  if (!service.running || link?.linked === false) process.exitCode = 1;
  if (options.json)
    return printJson({ manager: manager.name, file: manager.file, installed, ...service, ...link, outdated });
  const pid = service.pid ? `, pid ${service.pid}` : "";
  print(`Service  ${paint(service.running ? "green" : "yellow", service.state)}${pid}`);
  if (link) print(`Link     ${paint(link.linked ? "green" : "yellow", oneLine(link.link))}`);
  if (outdated) {
    const older = `An older build is still running, and ${OWN_BUILD} is installed. "farhand service install" restarts it.`;
    print(`Build    ${paint("yellow", older)}`);
  }
  if (installed) print(`File     ${manager.file}`);
  if (link?.daemon && !service.running) remark("That daemon was not started by this service.");
}

function logs(options: Which & LogOptions): void {
  const manager = systemUnitInstead(options) ?? managerFor(options);
  const [program = "", ...args] = manager.logCommand(options, installedPaths(manager));
  const { error, status } = spawnSync(program, args, { stdio: "inherit" });
  if (error) throw new FarhandError("unsupported", `Could not run ${program}: ${error.message}.`);
  process.exitCode = status ?? 1;
}

/** The system's unit, if `--system` was left out and this account has none of its own. */
function systemUnitInstead(which: Which): ServiceManager | undefined {
  if (which.system || process.platform !== "linux" || managerFor(which).isInstalled()) return undefined;
  const manager = managerFor({ ...which, system: true });
  return manager.isInstalled() ? manager : undefined;
}

/** The service's own files: it may have another account or FARHAND_HOME than this shell. */
function installedPaths(manager: ServiceManager): Paths {
  const text = readText(manager.file);
  return text === undefined ? farhandPaths() : servicePaths(manager.placesIn(text));
}

function requireRights({ system }: Which): void {
  if (system && process.getuid?.() !== 0)
    throw new FarhandError("denied", "Only root can change a system unit. Run this again with sudo.");
}
