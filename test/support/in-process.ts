// Hubs and daemons inside the test's own process. Their sockets, databases and commands are real; only the cost of
// starting Node is saved. They share one environment and one clock, and can't crash.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { expect, inject, onTestFinished, vi } from "vitest";
import { farhandPaths } from "../../src/config/paths.ts";

const BUILD = dirname(inject("farhand"));
export const servers = () => createRequire(import.meta.url)(join(BUILD, "servers.js"));

let apart = [];

/**
 * Makes this test's servers processes of their own, for a test that crashes or signals one, or aims a command at it.
 * Name "hub" or "daemon" if only one kind needs it. A server that is given flags, variables or an account is a process anyway.
 */
export function useProcesses(kind = undefined) {
  apart = kind ? [kind] : ["hub", "daemon"];
  onTestFinished(() => {
    apart = [];
  });
}

export const isApart = (kind) => apart.includes(kind);

/** Each host's hub, while it runs in this process. */
const runningHubs = new WeakMap();
let lastWork = Promise.resolve();

/**
 * Works on a host's hub database. Two SQLite connections on one thread would deadlock, since the one that waits for
 * a lock holds up the one that has it. So a hub in this process lends its own connection, and other work takes turns.
 */
function withDatabase({ environment }, work) {
  const hub = runningHubs.get(environment);
  if (hub && !hub.closing.aborted) return work({ ...hub, actor: servers().shellActor() });
  const result = lastWork.then(() => servers().withHubDatabase(work, environment));
  lastWork = result.catch(() => undefined);
  return result;
}

/** `backing` has the URLs of PostgreSQL and NATS, if the hub is one of a cluster. */
export function runHub(host, port, backing) {
  return run(host, async (paths, log) => {
    const { startHub, tryModel } = servers();
    const listening = { host: "127.0.0.1", port, maxSockets: 25_000, maxRate: 200, drain: 0 };
    const webFolder = join(BUILD, "web");
    const hub = await startHub({ ...listening, ...backing, paths, log, tryModel, webFolder });
    runningHubs.set(host.environment, hub);
    log.info(`Listening on ${hub.site.localUrl}`);
    return hub;
  });
}

/** What `hub user add` and `hub key create` do, with the same flags. Gives the key. */
export function addUser(host, name, ...args) {
  const { addMember, createKey } = servers();
  const text = { type: "string" };
  const options = { admin: { type: "boolean" }, allow: text, workspace: text };
  const { admin = false, allow, workspace = "default" } = parseArgs({ args, options }).values;
  return withDatabase(host, async (context) => {
    const member = await addMember(context.db, {
      name,
      workspace,
      admin,
      permissions: allow?.split(",") ?? [],
    });
    return (await createKey(context, member, { kind: "api" })).key;
  });
}

export function switchAgentsOn(host) {
  return withDatabase(host, (context) => servers().setAgents(context, true));
}

export function runDaemon(host) {
  return run(host, (paths, log) =>
    servers().startDaemon({ paths, log, reapCommand: [...host.farhand, "reap"] }),
  );
}

/** Gives as much of a process's handle as a server without one can have: its log, and a clean stop. */
function run(host, start) {
  adoptEnvironment(host.environment);
  const seen = { stdout: "", stderr: "" };
  const write = (level) => (message, cause) => {
    seen.stderr += `${new Date().toISOString()} ${level.padEnd(5)} ${message}${cause ? ` ${cause.stack}` : ""}\n`;
  };
  const log = { debug: () => undefined, info: write("info"), warn: write("warn"), error: write("error") };
  const started = start(farhandPaths(host.environment), log);
  let stopped;
  const stop = () => (stopped ??= started.then((server) => server.close()));
  onTestFinished(stop);
  return {
    seen,
    async kill(signal) {
      if (signal !== "SIGTERM") throw new Error(`Only a process takes ${signal}. Call useProcesses() first.`);
      await stop();
      return seen;
    },
    async prints(pattern) {
      await started;
      await expect.poll(() => seen.stderr, { interval: 5 }).toMatch(pattern);
      return typeof pattern === "string" ? undefined : seen.stderr.match(pattern);
    },
  };
}

/** A server must see nothing of the real environment, such as a model's key. The host that started last sets HOME. */
function adoptEnvironment(environment) {
  for (const name of Object.keys(process.env))
    if (!/^(CI|TMPDIR|VITEST.*)$/.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  servers().routeOutbound();
}
