import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { buildCommand, type Installation, pointAt } from "../../config/installation.ts";
import { upgradeFiles } from "../../config/upgrade-files.ts";
import { DIST } from "../../platform/build.ts";
import { run, type ServiceDefinition } from "./definition.ts";
import { saveProxies } from "./environment-file.ts";
import { barePath, commandLine, environmentLines, unitFolder } from "./unit-syntax.ts";

const DAEMON_UNIT = "farhand.service";
const PATH_UNIT = "farhand-upgrade.path";
const SERVICE_UNIT = "farhand-upgrade.service";

/**
 * The two units that upgrade a daemon which the install line installed. The daemon can only ask, by writing a file. They
 * run the build that installed them, whatever has come since, so that a hub can't have its own code run as root.
 */
export class UpgradeUnits {
  private readonly folder: string;

  constructor(private readonly system: boolean) {
    this.folder = unitFolder(system);
  }

  install(installation: Installation, definition: ServiceDefinition): void {
    const { environment, paths } = definition;
    const build = dirname(DIST);
    const command = buildCommand(build, "installer", "upgrade", dirname(paths.sessions));
    pointAt(installation.upgrader, build);
    const proxies = join(installation.folder, "proxies.env");
    saveProxies({ ...definition, account: undefined }, proxies);
    // Root takes neither its programs nor its files from the account's folders.
    const network = Object.entries(environment).filter(([name]) => !/^(PATH|FARHAND_.*|XDG_.*)$/.test(name));
    const { FARHAND_NPM_MIRROR } = process.env;
    this.writeUnit(SERVICE_UNIT, [
      "[Unit]",
      "Description=Farhand upgrade",
      "StartLimitIntervalSec=0",
      "",
      "[Service]",
      `ExecStart=${commandLine(this.system ? [...command, "--system"] : command)}`,
      ...environmentLines({
        ...Object.fromEntries(network),
        ...(FARHAND_NPM_MIRROR && { FARHAND_NPM_MIRROR }),
      }),
      `EnvironmentFile=-${barePath(proxies)}`,
      "UMask=0022",
      "# A trial must not be left without an end.",
      "Restart=on-abnormal",
      "RestartSec=5",
      "SyslogIdentifier=farhand",
      "SyslogLevel=err",
    ]);
    this.writeUnit(PATH_UNIT, [
      "[Unit]",
      "Description=Farhand's requests for an upgrade",
      "",
      "[Path]",
      `PathChanged=${barePath(upgradeFiles(dirname(paths.sessions)).request)}`,
      "",
      "[Install]",
      `WantedBy=${this.system ? "multi-user" : "default"}.target`,
    ]);
    this.setTrial(undefined);
    this.systemctl("daemon-reload");
    this.systemctl("enable", join(this.folder, PATH_UNIT));
    this.systemctl("restart", PATH_UNIT);
  }

  remove(): void {
    if (!existsSync(join(this.folder, PATH_UNIT))) return;
    this.systemctl("disable", "--now", PATH_UNIT);
    this.systemctl("stop", SERVICE_UNIT);
    for (const unit of [PATH_UNIT, SERVICE_UNIT]) rmSync(join(this.folder, unit), { force: true });
    this.setTrial(undefined);
  }

  async tryBuild(build: string): Promise<() => boolean> {
    const mainPid = () => this.systemctl("show", DAEMON_UNIT, "--property=MainPID").trim();
    this.setTrial(build);
    this.systemctl("daemon-reload");
    this.systemctl("restart", DAEMON_UNIT);
    const started = mainPid();
    return () => started !== "MainPID=0" && mainPid() === started;
  }

  async endTrial({ restart }: { restart: boolean }): Promise<void> {
    this.setTrial(undefined);
    this.systemctl("daemon-reload");
    if (restart) this.systemctl("restart", DAEMON_UNIT);
  }

  /** Has the daemon's unit run this build in place of the current one. It is kept under /run, so a reboot ends it. */
  private setTrial(build: string | undefined): void {
    const top = this.system ? "/run/systemd/system" : `/run/user/${process.getuid?.()}/systemd/user`;
    const file = join(top, `${DAEMON_UNIT}.d/trial.conf`);
    rmSync(file, { force: true });
    if (build === undefined) return;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `[Service]\nExecStart=\nExecStart=${commandLine(buildCommand(build, "daemon"))}\n`);
  }

  private systemctl(...args: string[]): string {
    return run("systemctl", this.system ? "--system" : "--user", ...args);
  }

  private writeUnit(name: string, lines: string[]): void {
    writeFileSync(join(this.folder, name), `${lines.join("\n")}\n`, { mode: 0o644 });
  }
}
