import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { type FileHandle, open, readdir, readFile, rm, stat } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { type Build, DIST, OWN_BUILD, packagesHere, readBuild } from "../../platform/build.ts";
import { platformName } from "../../platform/libc.ts";
import type { Offer } from "../../protocol/install.ts";

/** Sources, types, manuals and Windows binaries, which are half of the native packages. */
const UNNEEDED = /\.(c|cc|cpp|h|hh|S|asm|inc|map|[cm]?ts)$|(^|\/)(doc|win32-\w+)\//;
const PIECE_BYTES = 256 * 1024;

/** A gzipped file that has no name on the disk, so that nothing can change it and nothing is left behind. */
export interface Download {
  /** Of what it unzips to, which is the same on every hub of a cluster. */
  sha256: string;
  bytes: number;
  file: FileHandle;
}

export interface Downloads {
  build: Build;
  offer: Offer;
  script: string;
  files: Download[];
}

/** Packs the hub's own installation for other machines. It takes a few seconds, most of them off the main thread. */
export async function packDownloads(): Promise<Downloads> {
  const build = readBuild(DIST);
  if (build?.id !== OWN_BUILD)
    throw new FarhandError("conflict", "The hub was upgraded while it was running. Restart it first.");
  const script = await readFile(join(DIST, "install.sh"), "utf8");
  const [archive, node] = await Promise.all([
    tarOf(build).then((tar) => compress([tar])),
    // On Linux this is the running binary, even if a package manager has replaced it since.
    isSelfContained()
      ? compress(createReadStream(process.platform === "linux" ? "/proc/self/exe" : process.execPath))
      : undefined,
  ]);
  const offer = {
    build: build.id,
    version: build.version,
    archive: archive.sha256,
    node: node && { sha256: node.sha256, platform: platformName() },
  };
  return { build, offer, script, files: node ? [archive, node] : [archive] };
}

/** Many readers share the file, so each reads by position. */
export async function* piecesOf({ file, bytes }: Download): AsyncGenerator<Buffer> {
  for (let position = 0; position < bytes; position += PIECE_BYTES) {
    const piece = Buffer.alloc(Math.min(PIECE_BYTES, bytes - position));
    yield (await file.read(piece, 0, piece.length, position)).buffer;
  }
}

/** The Node of Debian or Homebrew is not: it is linked with the system's own libraries. */
function isSelfContained(): boolean {
  return !Object.entries(process.config.variables).some(
    ([name, value]) => name.startsWith("node_shared") && String(value) === "true",
  );
}

/** The same installation always gives the same bytes. */
async function tarOf(build: Build): Promise<Uint8Array> {
  const { packTar } = await import("modern-tar");
  const sources = new Map([...build.files, "build.json"].map((name) => [`dist/${name}`, join(DIST, name)]));
  for (const { name } of packagesHere(build))
    for (const [inside, path] of await filesOfPackage(name))
      sources.set(`node_modules/${name}/${inside}`, path);
  const entries = [];
  for (const [name, path] of [...sources].sort(([one], [other]) => (one < other ? -1 : 1))) {
    const [body, { mode }] = await Promise.all([readFile(path), stat(path)]);
    const header = { name, size: body.length, mode: mode & 0o100 ? 0o755 : 0o644, mtime: new Date(0) };
    entries.push({ header, body });
  }
  return packTar(entries);
}

/** A package that the hub lacks has no files here, and a machine then fetches it as it would for another platform. */
async function filesOfPackage(name: string): Promise<(readonly [inside: string, path: string])[]> {
  const places = createRequire(`${DIST}/`).resolve.paths(name) ?? [];
  const folder = places.map((place) => join(place, name)).find(existsSync);
  if (!folder) return [];
  return (await readdir(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [relative(folder, path), path] as const)
    .filter(([inside]) => !UNNEEDED.test(inside));
}

async function compress(source: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): Promise<Download> {
  const path = join(tmpdir(), `farhand-${randomId()}`);
  const file = await open(path, "wx+", 0o600);
  const hash = createHash("sha256");
  async function* hashed() {
    for await (const piece of source) {
      hash.update(piece);
      yield piece;
    }
  }
  try {
    await rm(path);
    await pipeline(hashed, createGzip({ level: 1, chunkSize: PIECE_BYTES }), async (zipped) => {
      for await (const piece of zipped) await file.appendFile(piece);
    });
    return { sha256: hash.digest("hex"), bytes: (await file.stat()).size, file };
  } catch (error) {
    await file.close();
    throw error;
  }
}
