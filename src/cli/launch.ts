#!/usr/bin/env node
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";
import { farhandPaths } from "../config/paths.ts";

/** The digest of the bundle, put here by the build. V8 alone would accept a cache from any source of the same length. */
declare const BUILD: string;

/*
 * Runs the bundle with V8's code cache, which takes a third off the time that a short command takes to start.
 * Each command has a cache of its own, holding the functions that it ran. Node 22 has this built in.
 */
const bundle = join(__dirname, "main.js");
const [, , first = "", second = ""] = process.argv;
const command = /^(connect|hub)$/.test(first) && /^\w/.test(second) ? `${first}-${second}` : first;
const cache = /^[a-z-]{1,24}$/.test(command) ? join(farhandPaths().codeCache, command) : undefined;
const stored = cache && existsSync(cache) ? readFileSync(cache) : undefined;
const cachedData =
  stored?.toString("latin1", 0, BUILD.length) === BUILD ? stored.subarray(BUILD.length) : undefined;

const script = new Script(readFileSync(bundle, "utf8"), { filename: bundle, cachedData });
if (cache && script.cachedDataRejected !== false) process.once("exit", (code) => code === 0 && save(cache));
script.runInThisContext()(require, __dirname);

function save(path: string): void {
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
