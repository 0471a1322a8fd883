import { rmSync, writeFileSync } from "node:fs";
import { uptime } from "node:os";
import { basename, dirname } from "node:path";
import { backoff, pause } from "../../base/async.ts";
import { FarhandError, isKind, messageOf, toFailure } from "../../base/errors.ts";
import { VERSION } from "../../base/version.ts";
import { isTransient } from "../../client/connection.ts";
import { requestHub } from "../../client/hub-http.ts";
import { ownLayout } from "../../config/installation.ts";
import { type Pending, Progress, upgradeFiles } from "../../config/upgrade-files.ts";
import { OWN_BUILD } from "../../platform/build.ts";
import { errorCode, readJson, realPath, writeJson } from "../../platform/files.ts";
import type { Log } from "../../platform/log.ts";
import {
  UPGRADE_PATH,
  UpgradeAnswer,
  type UpgradeOrder,
  type UpgradeReport,
} from "../../protocol/upgrade.ts";
import type { PasswordLock } from "../auth/password.ts";
import { remotePrincipal } from "../auth/principal.ts";
import { type Admitter, admitUpgrade } from "./admit.ts";
import { dropCopies, readPending } from "./trial.ts";

const ANSWER_MS = 15_000;
const POLL_MS = 200;
/** An upgrader that is just ending misses a request, so it is repeated, for a while. */
const REQUEST = { againMs: 3_000, giveUpMs: 60_000 };

interface Dependencies extends Admitter {
  password: PasswordLock;
  log: Log;
}

type Ending = Omit<UpgradeReport, "order">;

/** The daemon's part in upgrades: it fetches orders, decides, asks the upgrader, and reports. Two builds share each one. */
export class Upgrades {
  private readonly closing = new AbortController();
  private readonly files;
  private busy = false;

  constructor(private readonly deps: Dependencies) {
    this.files = upgradeFiles(dirname(deps.machine.paths.sessions));
    this.work(async () => {
      const pending = readPending(deps.machine.paths);
      if (pending) await this.serve(await this.seeThrough(pending));
    });
  }

  /** Asks the hub for an order, unless one is being carried out. */
  check(): void {
    this.work(async () => this.serve(await this.exchange()));
  }

  /** Tells the upgrader, if this build is on trial. */
  noteLinked(): void {
    try {
      const pending = readPending(this.deps.machine.paths);
      if (pending && pending.from !== OWN_BUILD) writeFileSync(this.files.linked, "");
    } catch (error) {
      this.deps.log.warn(`Could not record that this build has linked: ${messageOf(error)}`);
    }
  }

  close(): void {
    this.closing.abort();
  }

  private work(job: () => Promise<void>): void {
    if (this.busy) return;
    this.busy = true;
    void job()
      .catch((error) => {
        // The link says when the hub is away, refuses this machine, or is too old.
        const isKnown =
          isTransient(error) || isKind(error, "auth", "not_found") || this.closing.signal.aborted;
        if (!isKnown) this.deps.log.warn(`An upgrade could not go on: ${messageOf(error)}`);
      })
      .finally(() => {
        this.busy = false;
      });
  }

  private async serve(first: UpgradeOrder | undefined): Promise<void> {
    for (let order = first; order; ) {
      const taken = await this.take(order).catch(
        (error): Ending => ({ restarted: false, error: toFailure(error) }),
      );
      order = await ("restarted" in taken
        ? this.exchange({ order: order.id, ...taken })
        : this.seeThrough(taken));
    }
  }

  /** Gives how the order has ended, if there is nothing to do. Throws if it is refused. */
  private async take(order: UpgradeOrder): Promise<Pending | Ending> {
    const { machine, password, log } = this.deps;
    const enrolment = machine.credentials()?.machine;
    if (!enrolment) throw new FarhandError("auth", "This machine is not enrolled.");
    password.require(order.caller.id);
    await admitUpgrade(this.deps, remotePrincipal(order.caller, enrolment), order);
    if (order.build === OWN_BUILD) return { restarted: false };
    this.closing.signal.throwIfAborted();
    log.info(
      `${order.caller.name} has ordered an upgrade to Farhand ${order.version} (build ${order.build}).`,
    );
    const pending = { order: order.id, from: OWN_BUILD, at: Date.now(), earlier: readProgress()?.id };
    rmSync(this.files.linked, { force: true });
    writeJson(this.files.pending, pending);
    return pending;
  }

  /** Waits for an upgrade's end, and reports it. The daemon is usually stopped first, and the next one goes on from here. */
  private async seeThrough(pending: Pending): Promise<UpgradeOrder | undefined> {
    const ending = await this.awaitEnding(pending);
    const next = await this.reportSurely({ order: pending.order, ...ending });
    dropCopies(this.deps.machine.paths, { succeeded: !ending.error });
    for (const path of [this.files.pending, this.files.linked]) rmSync(path, { force: true });
    return next;
  }

  private async awaitEnding(pending: Pending): Promise<Ending> {
    const { signal } = this.closing;
    const isOldBuild = pending.from === OWN_BUILD;
    for (let askedAt = 0; ; await pause(POLL_MS, signal)) {
      signal.throwIfAborted();
      const progress = progressOf(pending);
      if (!progress) {
        if (!isOldBuild || !this.deps.upgradable || Date.now() - pending.at > REQUEST.giveUpMs)
          return failed(false, "The upgrader did not start. Run the install line there again.");
        if (Date.now() - askedAt < REQUEST.againMs) continue;
        askedAt = Date.now();
        writeFileSync(this.files.request, "");
      } else if (progress.ended) {
        const { restarted, problem = "The upgrade was cut off, and the machine runs the old build." } =
          progress;
        if (isOldBuild) return failed(restarted, problem);
        // A new build that has not become the current one is about to be stopped, and the old one will report.
        if (isCurrent()) return { restarted };
      }
    }
  }

  /** Reports until the hub has it, or will never take it. */
  private async reportSurely(report: UpgradeReport): Promise<UpgradeOrder | undefined> {
    const { signal } = this.closing;
    for (let attempt = 0; ; await pause(backoff(attempt++, 500, ANSWER_MS), signal)) {
      signal.throwIfAborted();
      try {
        return await this.exchange(report);
      } catch (error) {
        if (isKind(error, "auth", "not_found", "invalid")) return undefined;
      }
    }
  }

  private async exchange(report?: UpgradeReport): Promise<UpgradeOrder | undefined> {
    const { hub, machine } = this.deps.machine.credentials() ?? {};
    if (!machine) return undefined;
    const error = report?.error && { ...report.error, message: report.error.message.slice(0, 2_000) };
    const { order } = await requestHub(new URL(UPGRADE_PATH, hub), {
      method: "POST",
      headers: { authorization: `Bearer ${machine.credential}` },
      body: { build: OWN_BUILD, version: VERSION, report: report && { ...report, error } },
      answer: UpgradeAnswer,
      signal: AbortSignal.any([this.closing.signal, AbortSignal.timeout(ANSWER_MS)]),
    });
    return order;
  }
}

function failed(restarted: boolean, message: string): Ending {
  return { restarted, error: { kind: "config", message } };
}

/** How this upgrade stands. It has ended too if a crash or a reboot has ended the upgrader. Undefined: it has not begun. */
function progressOf({ earlier, at }: Pending): Progress | undefined {
  const progress = readProgress();
  if (!progress || progress.id === earlier) return undefined;
  if (progress.ended || (at > Date.now() - uptime() * 1000 && exists(progress.pid))) return progress;
  // It may have written its last word since the first look.
  return { ...progress, ...readProgress(), ended: true };
}

/** The upgrader may be root's process, which this account can't signal and may not even see. */
function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

function readProgress(): Progress | undefined {
  const layout = ownLayout();
  return layout && readJson(layout.progress, Progress);
}

/** Whether this build is the one that a restart would run. */
function isCurrent(): boolean {
  const layout = ownLayout();
  return !layout || basename(realPath(layout.current)) === OWN_BUILD;
}
