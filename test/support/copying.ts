import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { entriesBefore } from "../../src/daemon/audit/entries.ts";

export const digestOf = (data) => createHash("sha256").update(data).digest("hex");

/** Many times what a stream may have on its way, so that a copy of it can be caught in the middle. */
export const largeContent = () => randomBytes(24_000_000);

/** Everything under a folder, by path: a file's checksum, or what else it is. */
export function treeOf(folder) {
  const describe = (path) => {
    const found = lstatSync(path);
    return found.isFile() ? digestOf(readFileSync(path)) : found.isDirectory() ? "folder" : "other";
  };
  const paths = readdirSync(folder, { recursive: true }).sort();
  return Object.fromEntries(paths.map((path) => [path, describe(join(folder, path))]));
}

/** The sizes of the partial files under a folder. */
export function partialsIn(folder) {
  return readdirSync(folder, { recursive: true })
    .filter((path) => path.endsWith(".part"))
    .map((path) => lstatSync(join(folder, path), { throwIfNoEntry: false })?.size ?? 0);
}

/** The machine's audit entries about paths, oldest first, with paths relative to its root. */
export function auditedPaths({ farhandHome, work }) {
  return [...entriesBefore(join(farhandHome, "state/audit"), Number.POSITIVE_INFINITY)]
    .reverse()
    .filter(({ path, decision }) => path && decision !== "change")
    .map(({ user, tool, decision, path }) => `${user} ${tool} ${decision} ${path.replace(`${work}/`, "")}`);
}

/** A TCP proxy that counts what passes, and holds everything back from `limit` bytes on, until it is opened. */
export async function startValve(hub, limit) {
  const sockets = new Set();
  const valve = { passed: 0, limit };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: Number(new URL(hub.url).port), host: "127.0.0.1", noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => undefined).on("close", () => to.destroy());
      from.on("data", (bytes) => {
        to.write(bytes);
        valve.passed += bytes.length;
        if (valve.passed >= valve.limit) from.pause();
      });
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => sockets.forEach((socket) => void socket.destroy());
  onTestFinished(() => void cut(server.close()));
  function open() {
    valve.limit = Number.POSITIVE_INFINITY;
    for (const socket of sockets) socket.resume();
  }
  return Object.assign(valve, { url: `http://127.0.0.1:${server.address().port}/`, cut, open });
}
