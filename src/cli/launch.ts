#!/usr/bin/env node
import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Script } from "node:vm";
import { crc32 } from "node:zlib";
import { isNewer } from "../base/version.ts";
import { farhandPaths } from "../config/paths.ts";

/*
 * Runs the program's scripts with V8's code cache, which takes a third off the time that a short command takes to start.
 * Each command has its own cache of each script, holding the functions that it ran. Node 22 has this built in.
 */

/** The main script's digest, which covers its libraries. V8 alone would accept a cache from any source of the same length. */
declare const BUILD: string;
declare const OLDEST_NODE: string;

const MAIN = "./main.js";

if (isNewer(OLDEST_NODE, process.versions.node)) {
  const advice = "Upgrade Node, or use your hub's install line, which brings its own.";
  refuse(
    `Farhand needs Node ${OLDEST_NODE} or later, and ${process.execPath} is ${process.versions.node}. ${advice}`,
  );
}

const [, , first = "", second = ""] = process.argv;
const command = /^(connect|hub)$/.test(first) && /^\w/.test(second) ? `${first}-${second}` : first;
const cacheStem = /^[a-z-]{1,24}$/.test(command) ? join(farhandPaths().codeCache, command) : undefined;
const modules = new Map<string, { exports: unknown }>();
/** The scripts that had no usable cache, by the path of the cache to write. */
const uncached = new Map<string, Script>();

process.once("exit", (code) => {
  if (code === 0) for (const [path, script] of uncached) saveCache(path, script);
});
load(MAIN);

/** The scripts' `require`. A relative name is another of them, and any other is Node's to find. */
function load(name: string): unknown {
  if (!name.startsWith("./")) return requirePackage(name);
  let module = modules.get(name);
  if (!module) {
    module = { exports: {} };
    compile(name).runInThisContext()(module, module.exports, load, __dirname);
    modules.set(name, module);
  }
  return module.exports;
}

function requirePackage(name: string): unknown {
  try {
    return require(name);
  } catch (error) {
    const [, needed] = /version .(GLIBC\w*_[\d.]+). not found/.exec(String(error)) ?? [];
    if (!needed) throw error;
    const systems = "Debian 11, Ubuntu 20.04, RHEL 9 or later";
    refuse(`This system's C library is too old for Farhand: ${name} needs ${needed}. Use ${systems}.`);
  }
}

function refuse(message: string): never {
  console.error(`error (unsupported): ${message}`);
  process.exit(1);
}

function compile(name: string): Script {
  const filename = join(__dirname, name);
  // A library's name holds its digest, so an upgrade that changes the library removes this file.
  if (!existsSync(filename))
    throw new Error("Farhand was upgraded or removed while it was running. Restart it to go on.");
  const cache = cacheStem && (name === MAIN ? cacheStem : `${cacheStem}.${basename(name).split(".")[0]}`);
  const script = new Script(readFileSync(filename, "utf8"), { filename, cachedData: readCache(cache) });
  if (cache && script.cachedDataRejected !== false) uncached.set(cache, script);
  return script;
}

function readCache(path: string | undefined): Buffer | undefined {
  if (!path || !isOwn(path)) return undefined;
  try {
    const stored = readFileSync(path);
    const data = stored.subarray(headerOf("").length);
    return stored.toString("latin1", 0, headerOf("").length) === headerOf(data) ? data : undefined;
  } catch {
    // A cache that can't be read is made again.
    return undefined;
  }
}

/** V8 does not check a cache's bytes, and crashes on damaged ones. */
function headerOf(data: Buffer | ""): string {
  return BUILD + crc32(data).toString(16).padStart(8, "0");
}

/** A cache is code. Under sudo, root must neither run another account's nor leave its own files in that home. */
function isOwn(path: string): boolean {
  return existsSync(path) && statSync(path).uid === process.getuid?.();
}

function saveCache(path: string, script: Script): void {
  const state = dirname(dirname(path));
  // A home that has neither state nor a login is left as it is.
  if (!isOwn(existsSync(state) ? state : farhandPaths().credentials)) return;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    const data = script.createCachedData();
    writeFileSync(`${path}.${process.pid}`, Buffer.concat([Buffer.from(headerOf(data)), data]));
    renameSync(`${path}.${process.pid}`, path);
  } catch {
    // On a full or read-only disk the next start is only slower.
  }
}
