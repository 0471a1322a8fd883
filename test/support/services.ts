import { execFile, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { Client } from "pg";
import { randomId } from "../../src/base/ids.ts";
import { findProgram } from "./programs.ts";
import { scratch } from "./scratch.ts";

export const SERVICE_PROGRAMS = ["initdb", "postgres", "nats-server"];

/** In both services' URLs, so that a test can look for it where it must not be. */
export const SERVICE_PASSWORD = "service-password";

/** PostgreSQL refuses to run as root. */
const UNPRIVILEGED = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

/** Below the range that the system hands out, so that nothing takes it while its server is down. */
export async function freePort() {
  const probe = createServer().listen(randomInt(20_000, 32_000), "127.0.0.1");
  try {
    await once(probe, "listening");
  } catch {
    return freePort();
  }
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** A throwaway PostgreSQL server on loopback. `crash` stops it with no checkpoint, so `restart` runs its recovery. */
export async function launchPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "fh-postgres-"));
  if (UNPRIVILEGED.uid) chownSync(folder, UNPRIVILEGED.uid, UNPRIVILEGED.gid);
  const options = { ...UNPRIVILEGED, cwd: folder, env: {} };
  const layout = ["--username=farhand", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
  await promisify(execFile)(findProgram("initdb"), [...layout, folder], options);
  const port = await freePort();
  const settings = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=off",
    "max_connections=200",
  ];
  const command = ["postgres", "-D", folder, "-p", port, ...settings.flatMap((setting) => ["-c", setting])];
  const server = await supervise(command, options, "ready to accept connections", "SIGQUIT");
  return Object.assign(server, {
    url: `postgres://farhand:${SERVICE_PASSWORD}@127.0.0.1:${port}/postgres`,
    remove: () => server.crash().then(() => rmSync(folder, { recursive: true, force: true })),
  });
}

/** PgBouncer in front of that server, in its strictest usual mode. It offers TLS with this key and certificate. */
export async function launchPgBouncer(postgres, { key, cert }) {
  const [url, port] = [new URL(postgres), await freePort()];
  const folder = scratch({
    users: `"farhand" "${SERVICE_PASSWORD}"\n`,
    key: readFileSync(key),
    cert: readFileSync(cert),
    ini: [
      `[databases]\n* = host=127.0.0.1 port=${url.port}`,
      `[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =`,
      "pool_mode = transaction\nauth_type = trust\nauth_file = users",
      "client_tls_sslmode = allow\nclient_tls_key_file = key\nclient_tls_cert_file = cert\n",
    ].join("\n"),
  });
  if (UNPRIVILEGED.uid) chownSync(folder, UNPRIVILEGED.uid, UNPRIVILEGED.gid);
  const options = { ...UNPRIVILEGED, cwd: folder, env: {} };
  const server = await supervise(["pgbouncer", "ini"], options, "process up", "SIGKILL");
  url.port = String(port);
  return { url: url.href, remove: server.crash };
}

export async function launchNats(...args) {
  const port = await freePort();
  const command = [
    "nats-server",
    "-a",
    "127.0.0.1",
    "-p",
    port,
    "--user",
    "farhand",
    "--pass",
    SERVICE_PASSWORD,
    ...args,
  ];
  const server = await supervise(command, { env: {} }, "Server is ready", "SIGKILL");
  return Object.assign(server, {
    url: `nats://farhand:${SERVICE_PASSWORD}@127.0.0.1:${port}`,
    remove: server.crash,
  });
}

/** Gives the URL of a new, empty database on the same server. */
export async function newDatabase(server) {
  const name = `hub_${randomId()}`;
  await queryPostgres(server, `CREATE DATABASE ${name}`);
  return new URL(name, server).href;
}

export async function queryPostgres(url, text) {
  const client = new Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

async function supervise([program, ...args], options, ready, fatal) {
  let exited;
  const server = {
    child: undefined,
    async crash() {
      server.child.kill(fatal);
      await exited;
    },
    restart() {
      server.child = spawn(findProgram(program), args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
      exited = once(server.child, "close");
      return new Promise((resolve, reject) => {
        let said = "";
        server.child.stderr.on("data", (text) => {
          said = said.slice(-2_000) + text;
          if (said.includes(ready)) resolve();
        });
        exited.then(() => reject(new Error(`${program} ended: ${said}`)), reject);
      });
    },
  };
  await server.restart();
  return server;
}
