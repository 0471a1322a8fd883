import {
  chmodSync,
  linkSync,
  lstatSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { pause } from "../../base/async.ts";
import { FarhandError, messageOf, parse } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { isNewer } from "../../base/version.ts";
import { type Installation, pointAt } from "../../config/installation.ts";
import { type Progress, upgradeFiles } from "../../config/upgrade-files.ts";
import { type Build, readBuild } from "../../platform/build.ts";
import { realPath } from "../../platform/files.ts";
import { sha256 } from "../../platform/hashes.ts";
import { platformName } from "../../platform/libc.ts";
import type { Log } from "../../platform/log.ts";
import { downloadPath, OFFER_PATH, Offer } from "../../protocol/install.ts";
import {
  addMissingPackages,
  DOWNLOAD_MS,
  download,
  placeBuild,
  pruneBuilds,
  unpack,
  unzip,
  whileLocked,
} from "./builds.ts";

/** How long a new build has to link. It may first have to migrate a large database. */
const TRIAL_SECONDS = 120;
const POLL_MS = 200;

/** What starts the daemon: systemd, or this very process. */
export interface Starter {
  /** Stops the daemon and starts the build in this folder, this once. Gives a function that says whether that still runs. */
  tryBuild(folder: string): Promise<() => boolean>;
  /** Ends the trial. With `restart`, the current build takes the place of the one that was tried. */
  endTrial(options: { restart: boolean }): Promise<void>;
}

/**
 * Fetches the hub's build and tries it. `current` moves only once the new build has linked, so that a power cut at any
 * moment before leaves the old one. This is old code that outlives the restart, and it never runs the new build itself.
 */
export async function upgrade(
  installation: Installation,
  starter: Starter,
  { state, log, signal }: { state: string; log: Log; signal: AbortSignal },
): Promise<void> {
  const files = upgradeFiles(state);
  if (writtenAt(files.pending) === 0) return;
  const progress: Progress = { id: randomId(), pid: process.pid, restarted: false, ended: false };
  const note = (change: Partial<Progress>) => writeProgress(installation, Object.assign(progress, change));

  async function tryOut(folder: string): Promise<void> {
    const before = writtenAt(files.linked);
    const isAlive = await starter.tryBuild(folder);
    const deadline = performance.now() + TRIAL_SECONDS * 1000;
    for (; writtenAt(files.linked) <= before; await pause(POLL_MS, signal)) {
      if (signal.aborted || !isAlive()) throw new Error("The new build stopped before it had linked.");
      if (performance.now() > deadline) throw new Error(`The new build did not link in ${TRIAL_SECONDS} s.`);
    }
  }

  try {
    note({});
    await whileLocked(installation, async () => {
      const folder = await fetchBuild(
        installation,
        AbortSignal.any([signal, AbortSignal.timeout(DOWNLOAD_MS)]),
      );
      log.info(`Trying the build in ${folder}.`);
      note({ restarted: true });
      try {
        await tryOut(folder);
        pointAt(installation.current, folder);
      } catch (error) {
        await starter.endTrial({ restart: true });
        throw new Error(`${messageOf(error)} The machine went back to the old one, and its log says more.`);
      }
      await starter.endTrial({ restart: false });
      pruneBuilds(installation);
    });
    log.info("The new build has linked, and is now the current one.");
    note({ ended: true });
  } catch (error) {
    log.warn(`The upgrade failed. ${messageOf(error)}`);
    note({ ended: true, problem: messageOf(error) });
  }
}

/** 0: it is not there. The file is the daemon's account's, so it is never opened. */
function writtenAt(path: string): number {
  return lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

/** The daemon's account must be able to read it. */
function writeProgress({ progress: path }: Installation, progress: Progress): void {
  writeFileSync(`${path}.new`, JSON.stringify(progress), { flush: true });
  chmodSync(`${path}.new`, 0o644);
  renameSync(`${path}.new`, path);
}

/** Gives the folder in which the hub's build now lies, whole and verified. */
async function fetchBuild(installation: Installation, signal: AbortSignal): Promise<string> {
  const { hub, folder, current, upgrader } = installation;
  const answer = await download(new URL(OFFER_PATH, hub), signal);
  const offer = parse(Offer, JSON.parse(answer.toString()), "The hub's offer");
  // What a hub sends must never replace the build that root runs.
  const place = join(folder, offer.build);
  if ([current, upgrader].map(realPath).includes(place)) return place;

  async function fetchFile(checksum: string): Promise<Buffer> {
    const bytes = await unzip(await download(new URL(downloadPath(checksum), hub), signal));
    if (sha256(bytes) === checksum) return bytes;
    throw new FarhandError("invalid", "The hub's build does not have the right checksum.");
  }

  const staged = join(folder, `staged.${process.pid}`);
  try {
    await unpack(await fetchFile(offer.archive), staged);
    const build = readBuild(join(staged, "dist"));
    if (build?.id !== offer.build)
      throw new FarhandError("invalid", "The hub sent another build than it offered.");
    await addMissingPackages(staged, build, signal);
    const [node, own] = [join(staged, "node"), join(current, "node")];
    const offered = installation.hub_node && offer.node?.platform === platformName() ? offer.node : undefined;
    if (!offered) requireNodeFor(build);
    if (!offered || sha256(readFileSync(own)) === offered.sha256) shareNode(own, node);
    else writeFileSync(node, await fetchFile(offered.sha256), { mode: 0o755, flag: "wx" });
    return await placeBuild(installation, staged, build.id);
  } finally {
    rmSync(staged, { recursive: true, force: true });
  }
}

function requireNodeFor({ node }: Build): void {
  if (!isNewer(node, process.versions.node)) return;
  const advice = "Run the hub's install line there again, which finds one.";
  throw new FarhandError("unsupported", `The hub's build needs Node ${node} or later. ${advice}`);
}

/** A build's Node is a file, or a link to the system's. */
function shareNode(from: string, to: string): void {
  if (lstatSync(from).isSymbolicLink()) symlinkSync(readlinkSync(from), to);
  else linkSync(from, to);
}
