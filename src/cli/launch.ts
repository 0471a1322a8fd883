#!/usr/bin/env node
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Script } from "node:vm";
import { farhandPaths } from "../config/paths.ts";

/*
 * Runs the program's scripts with V8's code cache, which takes a third off the time that a short command takes to start.
 * Each command has its own cache of each script, holding the functions that it ran. Node 22 has this built in.
 */

/** The main script's digest, which covers its libraries. V8 alone would accept a cache from any source of the same length. */
declare const BUILD: string;

const MAIN = "./main.js";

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
  if (!name.startsWith("./")) return require(name);
  let module = modules.get(name);
  if (!module) {
    module = { exports: {} };
    compile(name).runInThisContext()(module, module.exports, load, __dirname);
    modules.set(name, module);
  }
  return module.exports;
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
  const stored = path && existsSync(path) ? readFileSync(path) : undefined;
  return stored?.toString("latin1", 0, BUILD.length) === BUILD ? stored.subarray(BUILD.length) : undefined;
}

function saveCache(path: string, script: Script): void {
  // A home that has no state yet is left as it is.
  if (!existsSync(dirname(dirname(path)))) return;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.${process.pid}`, Buffer.concat([Buffer.from(BUILD), script.createCachedData()]));
    renameSync(`${path}.${process.pid}`, path);
  } catch {
    // On a full or read-only disk the next start is only slower.
  }
}
