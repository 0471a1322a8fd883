import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type Command, Option } from "commander";
import { FarhandError } from "../../base/errors.ts";
import { farhandPaths, type Paths } from "../../config/paths.ts";
import { endKeepers } from "../../daemon/processes/keepers.ts";
import { readText } from "../../platform/files.ts";
import { paint } from "../../present/node/paint.ts";
import { linkStatus } from "../connections/daemon.ts";
import { examples } from "../parsing/lazy-command.ts";
import { withJsonOption } from "../parsing/options.ts";
import { wholeNumber } from "../parsing/values.ts";
import { oneLine, print, printJson, remark } from "../process/output.ts";
import { defineService, type LogOptions, type ServiceManager, servicePaths } from "../service/definition.ts";
import { keyWarnings, saveProxies } from "../service/environment-file.ts";
import { launchd } from "../service/launchd.ts";
import { systemd } from "../service/systemd.ts";

type Scope = { system?: boolean };

export function serviceCommand(service: Command): void {
  service.description("Keep this machine's daemon running, with systemd or launchd");
  const command = (name: string, description: string) =>
    service
      .command(name)
      .description(description)
      .option("--system", "the system's unit, not this account's");

  command("install", "Install the service and start it, or update and restart it")
    .addOption(
      new Option("--account <name>", "the account that a system unit runs as").implies({ system: true }),
    )
    .option("--print", "show the file, and install nothing")
    .addHelpText("after", examples("service install", "service install --system --account farhand"))
    .action(install);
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
}

async function install(options: Scope & { account?: string; print?: boolean }): Promise<void> {
  const manager = managerFor(options);
  if (options.system && !options.account) {
    const advice = 'Name it with --account NAME; "--account root" gives agents the whole machine.';
    throw new FarhandError("invalid", `A system unit needs an account to run as. ${advice}`);
  }
  const definition = defineService(options.account);
  const text = manager.render(definition);
  if (options.print) return print(text.trimEnd());

  manager.check();
  requireRights(options);
  // This comes first, because a mistake in config.yaml would keep the daemon from starting.
  const warnings = keyWarnings(definition.paths);
  const other = !manager.state().running && (await linkStatus(definition.paths)).daemon;
  if (other) warnings.push("Another daemon is running here. The service takes over when that one stops.");
  if (!options.system && process.getuid?.() === 0)
    warnings.push("It runs as root. To use another account: --system --account NAME");
  saveProxies(definition);
  mkdirSync(dirname(manager.file), { recursive: true });
  writeFileSync(manager.file, text, { mode: 0o644 });
  await manager.start(definition.paths);
  print(`Installed ${manager.file}, and started it${options.account ? ` as ${options.account}` : ""}.`);
  for (const warning of [...warnings, manager.advice() ?? []].flat()) remark(warning, "yellow");
  remark(`"farhand service status${options.system ? " --system" : ""}" shows its link to the hub.`);
}

async function uninstall(options: Scope): Promise<void> {
  const manager = managerFor(options);
  if (!existsSync(manager.file)) return print(`There is no service at ${manager.file}.`);
  manager.check();
  requireRights(options);
  const paths = installedPaths(manager);
  await manager.remove();
  // A daemon that was started by hand owns what runs now.
  const ended = !(await linkStatus(paths)).daemon && (await endKeepers(paths.keepers));
  const stopped = ended ? "Stopped the service, ended its commands and shells," : "Stopped the service";
  print(`${stopped} and removed ${manager.file}. Sessions and settings are kept.`);
}

async function status(options: Scope & { json?: boolean }): Promise<void> {
  const manager = managerFor(options);
  const installed = existsSync(manager.file);
  if (installed) manager.check();
  const service = installed ? manager.state() : { running: false, state: "not installed", pid: null };
  const link = await linkStatus(installedPaths(manager));
  if (!service.running) process.exitCode = 1;
  if (options.json)
    return printJson({ manager: manager.name, file: manager.file, installed, ...service, ...link });
  const pid = service.pid ? `, pid ${service.pid}` : "";
  print(`Service  ${paint(service.running ? "green" : "yellow", service.state)}${pid}`);
  print(`Link     ${paint(link.linked ? "green" : "yellow", oneLine(link.link))}`);
  if (installed) print(`File     ${manager.file}`);
  if (link.daemon && !service.running) remark("That daemon was not started by this service.");
}

function logs(options: Scope & LogOptions): void {
  const manager = managerFor(options);
  const [program = "", ...args] = manager.logCommand(options, installedPaths(manager));
  const { error, status } = spawnSync(program, args, { stdio: "inherit" });
  if (error) throw new FarhandError("unsupported", `Could not run ${program}: ${error.message}.`);
  process.exitCode = status ?? 1;
}

function managerFor({ system = false }: Scope): ServiceManager {
  if (process.platform !== "darwin") return systemd(system);
  if (system)
    throw new FarhandError("unsupported", "On macOS the service is a launchd agent, with no --system.");
  return launchd();
}

/** The service's own files: it may have another account or FARHAND_HOME than this shell. */
function installedPaths(manager: ServiceManager): Paths {
  const text = readText(manager.file);
  return text === undefined ? farhandPaths() : servicePaths(manager.placesIn(text));
}

function requireRights({ system }: Scope): void {
  if (system && process.getuid?.() !== 0)
    throw new FarhandError("denied", "Only root can change a system unit. Run this again with sudo.");
}
