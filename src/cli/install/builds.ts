import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { open, readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { unpackTar } from "modern-tar";
import { backoff, inParallel, pause } from "../../base/async.ts";
import { FarhandError, rootCause } from "../../base/errors.ts";
import type { Layout } from "../../config/installation.ts";
import { type Build, packagesHere } from "../../platform/build.ts";
import { realPath } from "../../platform/files.ts";
import { isRunning } from "../../platform/processes/sudo.ts";
import { tryLock } from "../../platform/sqlite.ts";
import { isUnder } from "../../policy/paths.ts";
import { tryRun } from "../service/definition.ts";

// The folders of PREFIX/lib/farhand, one for each build.

const NPM_REGISTRY = "https://registry.npmjs.org";
export const DOWNLOAD_MS = 10 * 60_000;
/** A server that is busy is waited for until the time is up, and one that fails is tried this often. */
const ATTEMPTS = 4;
const FLUSHES_AT_ONCE = 16;
const MAX_UNZIPPED_BYTES = 512 * 1024 * 1024;

/** Does work that changes the installation, unless another process is at it. */
export async function whileLocked<T>({ lock: path }: Layout, work: () => Promise<T>): Promise<T> {
  const lock = tryLock(path);
  if (!lock) throw new FarhandError("conflict", "Farhand is being installed or upgraded here just now.");
  return work().finally(() => lock.release());
}

export async function download(url: URL, signal = AbortSignal.timeout(DOWNLOAD_MS)): Promise<Buffer> {
  for (let failures = 0, attempt = 0; ; await pause(backoff(attempt++, 500, 10_000), signal)) {
    try {
      const response = await fetch(url, { signal });
      const body = Buffer.from(await response.arrayBuffer());
      if (response.ok) return body;
      if (response.status !== 429) throw new Error(`it answered ${response.status}`);
    } catch (error) {
      if (++failures < ATTEMPTS && !signal.aborted) continue;
      const where = url.origin + url.pathname;
      throw new FarhandError("offline", `Could not download ${where}: ${rootCause(error)}.`);
    }
  }
}

export function unzip(bytes: Buffer): Promise<Buffer> {
  return promisify(gunzip)(bytes, { maxOutputLength: MAX_UNZIPPED_BYTES });
}

/** Root may be unpacking what a hub sent, so it writes only plain files, inside the folder, with no special mode. */
export async function unpack(tar: Buffer, folder: string, strip = 0): Promise<void> {
  for (const { header, data = "" } of await unpackTar(tar, { strip, strict: true })) {
    if (header.type === "directory") continue;
    const path = join(folder, header.name);
    if (header.type !== "file" || !isUnder(dirname(path), folder))
      throw new FarhandError("invalid", `The archive holds ${header.name}, which is not a file of a build.`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, data, { mode: (header.mode ?? 0) & 0o100 ? 0o755 : 0o644, flag: "wx" });
  }
}

/** A hub has the native packages of its own platform. Those of another come from npm, pinned by the build. */
export async function addMissingPackages(folder: string, build: Build, signal?: AbortSignal): Promise<void> {
  const registry = (process.env.FARHAND_NPM_MIRROR || NPM_REGISTRY).replace(/\/$/, "");
  for (const { name, version, integrity } of packagesHere(build)) {
    const place = join(folder, "node_modules", name);
    if (existsSync(place)) continue;
    const tarball = await download(new URL(`${registry}/${name}/-/${basename(name)}-${version}.tgz`), signal);
    if (`sha512-${createHash("sha512").update(tarball).digest("base64")}` !== integrity)
      throw new FarhandError(
        "invalid",
        `The package ${name} does not have the checksum that the build pins.`,
      );
    await unpack(await unzip(tarball), place, 1);
  }
}

/** Moves a whole build into its place. A copy that is there already may be damaged, so it is replaced. */
export async function placeBuild({ folder }: Layout, staged: string, id: string): Promise<string> {
  const [place, replaced] = [join(folder, id), `${staged}.replaced`];
  // Otherwise a power cut could leave `current` leading to empty files.
  const entries = await readdir(staged, { recursive: true, withFileTypes: true });
  const files = entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  await inParallel(files, FLUSHES_AT_ONCE, async (path) => {
    const file = await open(path);
    await file.sync().finally(() => file.close());
  });
  if (existsSync(place)) renameSync(place, replaced);
  renameSync(staged, place);
  rmSync(replaced, { recursive: true, force: true });
  return place;
}

/** Removes the builds that nothing needs. A keeper loads its own build's files for as long as its commands run. */
export function pruneBuilds({ folder, current, upgrader }: Layout): void {
  const running = commandLines();
  if (running === undefined) return;
  const linked = [current, upgrader].map(realPath);
  for (const name of readdirSync(folder).filter((name) => /^([0-9a-f]{12}$|staged\.)/.test(name))) {
    const path = join(folder, name);
    const isBeingStaged = name.startsWith("staged.") && isRunning(Number(name.split(".")[1]));
    if (!linked.includes(path) && !running.includes(`${path}/`) && !isBeingStaged)
      rmSync(path, { recursive: true, force: true });
  }
}

/** Undefined: they can't be listed. A minimal Linux has no ps. */
function commandLines(): string | undefined {
  if (process.platform !== "linux") return tryRun("ps", "-axww", "-o", "command").output;
  const lineOf = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      // It has just ended.
      return "";
    }
  };
  return readdirSync("/proc").filter(Number).map(lineOf).join("\n");
}
