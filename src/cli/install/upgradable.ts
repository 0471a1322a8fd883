import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { unwatchFile, watchFile } from "node:fs";
import type { Socket } from "node:net";
import { dirname } from "node:path";
import { messageOf } from "../../base/errors.ts";
import { buildCommand, type Installation, ownInstallation } from "../../config/installation.ts";
import { UPGRADER_VARIABLE, upgradeFiles } from "../../config/upgrade-files.ts";
import { type DaemonOptions, startDaemon } from "../../daemon/daemon.ts";
import { awaitHubOnTrial } from "../../daemon/upgrade/trial.ts";
import { canAccess } from "../../platform/access.ts";
import { realPath } from "../../platform/files.ts";
import type { Starter } from "./upgrader.ts";

const POLL_MS = 250;
/** How long a daemon has to stop, as under systemd. A build that hangs never would. */
const STOP_MS = 90_000;
/** What `UPGRADER_VARIABLE` says in the child of an `OwnUpgrader`. */
const PARENT = "parent";

interface Running {
  close(): Promise<void>;
}

/** Starts the daemon of `farhand daemon`, which can take an upgrade if the install line installed it. */
export async function startUpgradable(options: DaemonOptions, stopped: Promise<void>): Promise<Running> {
  const installation = ownInstallation();
  if (!installation) return startDaemon(options);
  // If its parent is killed, a child that went on would keep the next daemon from starting.
  if (process.env[UPGRADER_VARIABLE] === PARENT)
    (process.stdin as Socket)
      .on("end", () => process.kill(process.pid, "SIGTERM"))
      .resume()
      .unref();
  if (!(await awaitHubOnTrial(options, stopped))) return { close: async () => undefined };
  const isWatched = Boolean(process.env[UPGRADER_VARIABLE]);
  const upgradable = isWatched || canAccess(installation.folder, "write");
  const daemon = await startDaemon({ ...options, upgradable });
  return upgradable && !isWatched ? new OwnUpgrader(installation, options, daemon) : daemon;
}

/**
 * Upgrades a daemon that systemd does not run. Its process stays, since whatever started it waits on that one. From the
 * first upgrade on, it only runs the daemon as its child, and ends when that does.
 */
class OwnUpgrader implements Starter, Running {
  private readonly closing = new AbortController();
  private readonly request: string;
  private child?: ChildProcess;
  private upgrading?: Promise<void>;

  constructor(
    private readonly installation: Installation,
    private readonly options: DaemonOptions,
    private daemon: Running | undefined,
  ) {
    this.request = upgradeFiles(dirname(options.paths.sessions)).request;
    watchFile(this.request, { interval: POLL_MS }, ({ mtimeMs }) => {
      if (mtimeMs > 0) this.upgrading ??= this.upgrade();
    });
  }

  async tryBuild(folder: string): Promise<() => boolean> {
    const { daemon } = this;
    this.daemon = undefined;
    await daemon?.close();
    if (this.closing.signal.aborted) return () => false;
    const [program = "", ...args] = buildCommand(folder, "daemon");
    const child = spawn(program, args, {
      stdio: ["pipe", "inherit", "inherit"],
      env: { ...process.env, [UPGRADER_VARIABLE]: PARENT },
    });
    child.on("error", (error) => this.options.log.warn(`Could not start ${program}: ${messageOf(error)}`));
    child.once("close", () => this.endWithChild());
    this.child = child;
    this.daemon = { close: () => stopChild(child, STOP_MS) };
    return () => isAlive(child);
  }

  async endTrial({ restart }: { restart: boolean }): Promise<void> {
    if (restart) await this.tryBuild(realPath(this.installation.current));
  }

  async close(): Promise<void> {
    this.closing.abort();
    unwatchFile(this.request);
    await this.upgrading;
    await this.daemon?.close();
  }

  private async upgrade(): Promise<void> {
    const { paths, log } = this.options;
    try {
      const { upgrade } = await import("./upgrader.ts");
      await upgrade(this.installation, this, {
        state: dirname(paths.sessions),
        log,
        signal: this.closing.signal,
      });
    } catch (error) {
      log.error("The upgrade failed", error);
    }
    this.upgrading = undefined;
    this.endWithChild();
  }

  private endWithChild(): void {
    const { child, upgrading, closing } = this;
    if (child && !isAlive(child) && !upgrading && !closing.signal.aborted) process.exit(child.exitCode ?? 1);
  }
}

export async function stopChild(child: ChildProcess, patienceMs: number): Promise<void> {
  if (!child.kill()) return;
  const killing = setTimeout(() => child.kill("SIGKILL"), patienceMs);
  await once(child, "close").finally(() => clearTimeout(killing));
}

function isAlive({ exitCode, signalCode }: ChildProcess): boolean {
  return exitCode === null && signalCode === null;
}
