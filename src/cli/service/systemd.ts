import { existsSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { FarhandError } from "../../base/errors.ts";
import { type Installation, ownInstallation } from "../../config/installation.ts";
import { UPGRADER_VARIABLE } from "../../config/upgrade-files.ts";
import { readText } from "../../platform/files.ts";
import { accountName } from "../../platform/system.ts";
import { run, type ServiceDefinition, type ServiceManager, tryRun } from "./definition.ts";
import { commandLine, environmentLines, quoteWord, unitFolder } from "./unit-syntax.ts";
import { UpgradeUnits } from "./upgrade-units.ts";

const nameOf = (hub?: boolean) => (hub ? "farhand-hub" : "farhand");

export function systemd(system: boolean, hub = false): ServiceManager {
  const unit = `${nameOf(hub)}.service`;
  const byHand = `"farhand ${hub ? "hub" : "daemon"}"`;
  const scope = system ? "--system" : "--user";
  const systemctl = (...args: string[]) => run("systemctl", scope, ...args);
  const file = join(unitFolder(system), unit);
  const upgradeUnits = hub ? undefined : new UpgradeUnits(system);
  return {
    name: "systemd",
    file,
    isInstalled: () => existsSync(file),
    runs: (program) => readText(file)?.includes(quoteWord(program)) ?? false,
    render: unitFile,
    placesIn: placesInUnit,

    check() {
      const { problem, missing } = tryRun("systemctl", scope, "show", "--property=Version");
      if (!problem) return;
      const withoutSystemd = `Have whatever starts programs here run ${byHand}.`;
      if (missing || /not been booted with systemd/.test(problem))
        throw new FarhandError("unsupported", `This machine does not run systemd. ${withoutSystemd}`);
      const advice = system
        ? withoutSystemd
        : `su and sudo give no user bus: log in as ${accountName()} directly, or use --system. With no systemd, run ${byHand}.`;
      const whose = system ? "the system's" : "this account's";
      throw new FarhandError("unsupported", `Could not reach ${whose} systemd: ${problem}\n${advice}`);
    },

    start(definition) {
      const installation = upgradedByUnits(system);
      if (installation) upgradeUnits?.install(installation, definition);
      else upgradeUnits?.remove();
      systemctl("daemon-reload");
      // The unit is enabled by its path, because systemd may not share this shell's XDG_CONFIG_HOME.
      systemctl("enable", file);
      systemctl("restart", unit);
    },

    remove() {
      upgradeUnits?.remove();
      systemctl("disable", "--now", unit);
      rmSync(file);
      systemctl("daemon-reload");
    },

    state() {
      const shown = systemctl("show", unit, "--property=ActiveState,SubState,MainPID");
      const value = (name: string) => new RegExp(`^${name}=(.*)$`, "m").exec(shown)?.[1];
      return {
        running: value("SubState") === "running",
        state: `${value("ActiveState")} (${value("SubState")})`,
        pid: Number(value("MainPID")) || null,
      };
    },

    linger() {
      if (!system) tryRun("loginctl", "--no-ask-password", "enable-linger");
    },

    advice() {
      if (system) return undefined;
      const { output } = tryRun("loginctl", "show-user", accountName(), "--property=Linger");
      if (output?.includes("Linger=yes")) return undefined;
      return `It stops when you log out, and does not start at boot, until you run: sudo loginctl enable-linger ${accountName()}`;
    },

    logCommand: ({ lines, follow }) => [
      "journalctl",
      ...[...(hub ? [] : ["farhand-upgrade.service"]), unit].map(
        (name) => `--${system ? "unit" : "user-unit"}=${name}`,
      ),
      `--lines=${lines}`,
      "--output=short-iso",
      "--no-pager",
      ...(follow ? ["--follow"] : []),
    ],
  };
}

/** The installation, if it is the install line's and belongs to whom this scope's units run as. */
function upgradedByUnits(system: boolean): Installation | undefined {
  const installation = ownInstallation();
  const owner = system ? 0 : process.getuid?.();
  return installation && statSync(installation.folder).uid === owner ? installation : undefined;
}

const DAEMON_LINES = [
  "# Commands and shells go on through a restart, and so do the programs that they detached.",
  "KillMode=process",
  "# A command that runs out of memory does not take the daemon with it.",
  "OOMPolicy=continue",
];
const HUB_LINES = ["# Each machine and each client holds a socket.", "LimitNOFILE=65536"];

/** The unit has no hardening options: they would change what commands see of the machine, and take setuid from sudo. */
export function unitFile({ command, environment, account, hub }: ServiceDefinition): string {
  const system = account !== undefined;
  return [
    "[Unit]",
    `Description=Farhand ${hub ? "hub" : "daemon"}`,
    ...(system ? ["Wants=network-online.target", "After=network-online.target"] : []),
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    ...(system ? [`User=${account}`] : []),
    `ExecStart=${commandLine(command)}`,
    ...environmentLines(environment),
    ...(!hub && upgradedByUnits(system) ? [`Environment=${UPGRADER_VARIABLE}=systemd`] : []),
    "Restart=always",
    "RestartSec=5",
    `SyslogIdentifier=${nameOf(hub)}`,
    "# The log's lines carry their own priority. Any other line is a failure to start, or a crash.",
    "SyslogLevel=err",
    ...(hub ? HUB_LINES : DAEMON_LINES),
    "",
    "[Install]",
    `WantedBy=${system ? "multi-user" : "default"}.target`,
    "",
  ].join("\n");
}

export function placesInUnit(text: string): Pick<ServiceDefinition, "environment" | "account"> {
  const variables = [...text.matchAll(/^Environment="(\w+)=(.*)"$/gm)];
  const entries = variables.map(([, name, value = ""]) => [name, value.replace(/\\(.)|%(%)/g, "$1$2")]);
  return { environment: Object.fromEntries(entries), account: /^User=(.+)$/m.exec(text)?.[1] };
}
