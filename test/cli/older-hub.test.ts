import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { farhandPaths } from "../../src/config/paths.ts";
import { openDatabase, tryLock } from "../../src/platform/sqlite.ts";
import { startServices } from "../support/cluster.ts";
import { newHost } from "../support/host.ts";
import { queryPostgres } from "../support/services.ts";

const RELEASE = join(import.meta.dirname, "../releases/stored/0.1.0");
const VERSION = "SELECT value FROM settings WHERE name = 'version'";
const REFUSAL = { code: 1, stderr: expect.stringContaining("older Farhand. Restart the hub") };

/** A host with the hub that release 0.1.0 left. */
function olderHub() {
  const host = newHost();
  cpSync(join(RELEASE, "hub/hub"), join(host.farhandHome, "hub"), { recursive: true });
  const paths = farhandPaths({ FARHAND_HOME: host.farhandHome });
  function query(text) {
    const database = openDatabase(paths.hubDatabase);
    const rows = database.prepare(text).all();
    database.close();
    return rows;
  }
  return { ...host, query, holdLock: () => onTestFinished(tryLock(paths.hubLock).release) };
}

test.for([
  ["user", "list"],
  ["user", "add", "sam"],
  ["key", "list"],
  ["model", "list"],
  ["set", "agents", "off"],
])("hub %s %s leaves a running hub's older database as it is", async (args) => {
  const hub = olderHub();
  hub.holdLock();
  const before = hub.query(VERSION);
  expect(await hub.run("hub", ...args)).toMatchObject(REFUSAL);
  expect(hub.query(VERSION)).toEqual(before);
});

test("an older database is upgraded when no hub runs, and can then be changed beside one", async () => {
  const hub = olderHub();
  const before = hub.query(VERSION);
  await hub.succeed("hub", "user", "list");
  expect(hub.query(VERSION)).not.toEqual(before);
  hub.holdLock();
  await hub.succeed("hub", "user", "add", "sam");
});

test("an older PostgreSQL database is upgraded only once its hub's entry stands still", async (context) => {
  const { url } = (await startServices(context)).postgres;
  const hub = olderHub();
  const schema = hub.query("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid");
  const [{ value }] = hub.query(VERSION);
  await queryPostgres(url, schema.map(({ sql }) => sql).join(";"));
  await queryPostgres(url, `INSERT INTO settings VALUES ('version', '${value}'), ('id', 'older')`);
  await queryPostgres(url, "INSERT INTO hubs VALUES ('older', 0, 1000, '', 0)");
  await queryPostgres(url, "CREATE DATABASE restored");

  let running = true;
  const pulsing = (async () => {
    while (running) await queryPostgres(url, "UPDATE hubs SET seen = seen + 1; SELECT pg_sleep(0.1)");
  })();
  const refused = await Promise.all([
    hub.run("hub", "user", "list", "--database", url),
    hub.run("hub", "restore", "--database", new URL("/restored", url).href, "--replaces", url),
  ]);
  running = false;
  await pulsing;
  expect(refused).toMatchObject([REFUSAL, REFUSAL]);
  expect(await queryPostgres(url, VERSION)).toEqual([{ value }]);

  await hub.succeed("hub", "user", "list", "--database", url);
  expect(await queryPostgres(url, VERSION)).not.toEqual([{ value }]);
});
