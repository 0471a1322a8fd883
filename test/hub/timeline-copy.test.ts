import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Connection } from "../../src/client/connection.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { fileFor, NO_ENTRIES } from "../../src/daemon/audit/entries.ts";
import { setPassword } from "../../src/daemon/auth/password.ts";
import { KEPT } from "../../src/hub/timeline/copies.ts";
import { extendChain, sha256 } from "../../src/platform/hashes.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { connectLocally } from "../support/bare-socket.ts";
import { DAY, startClock } from "../support/clock.ts";
import { becomes, openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";

const SECRET = "made-up-4f9a7c21";
const COPYING = { remote: { audit_copy: true } };

const read = (hub, query = {}, as = undefined) => hub.api("timeline.read", query, as);
const commandsIn = ({ rows }) => rows.map(({ command }) => command);
const copied = (hub, entries) =>
  expect
    .poll(async () => Number((await hub.query("SELECT checked FROM audit_copies"))[0]?.checked))
    .toBe(entries);

/** Lines as release 0.1.0 wrote them, after this head. */
function chainOf(entries, from = NO_ENTRIES) {
  let head = from;
  const links = entries.map((facts) => {
    const who = { user: "ops", user_id: "1", role: "owner", session: "", tool: "execute_command" };
    const place = { n: head.entries + 1, time: new Date(head.entries).toISOString() };
    const decided = { decision: "allow", source: "mode", reason: "", ...facts };
    const body = JSON.stringify({ ...place, ...who, ...decided, oldest: 1, previous: head.hash });
    head = extendChain(head, sha256(body));
    return { digest: sha256(body), line: `${body.slice(0, -1)},"hash":"${head.hash}"}`, head };
  });
  return { links, head };
}

/** A machine that is played by the test. It never opens its link, so the timeline has only its copy. */
async function playMachine(hub) {
  const { id, credential } = await hub.enrol();
  const link = await Connection.open({
    dial: (signal) => dialHub(new URL(ROUTES.machineLink, hub.url), credential, signal),
  });
  return {
    id,
    close: () => link.close(),
    extend: (after, links) =>
      link.call("audit.extend", { after, digests: links.map(({ digest }) => digest) }),
    copy: (after, links) => link.call("audit.copy", { after, entries: links.map(({ line }) => ({ line })) }),
  };
}

test("a copy is kept once it is switched on, and outlasts the machine's disk and its removal", async () => {
  const { hub, machine } = await startFleet();
  const [sam, admin] = [
    await hub.addUser("sam", "--allow", "run"),
    await hub.addUser("root", "--admin", "--allow", "run"),
  ];
  const exec = (command, as) => hub.api("exec", { machines: "alpha", command }, as);
  await exec(`PGPASSWORD=${SECRET} false`);
  await expect.poll(() => hub.api("machines.list")).toMatchObject([{ audit: { entries: 2 } }]);
  expect(await hub.query("SELECT * FROM audit_copies")).toEqual([]);

  await machine.succeed("permissions", "deny", "execute_command(forbidden)");
  await machine.succeed("remote", "enable", "--audit-copy");
  await copied(hub, 3);
  await exec("forbidden", sam);
  await copied(hub, 4);
  // The change of the rules was made on the machine, and no approver could read it through the hub.
  const stored = await hub.query("SELECT n FROM audit_entries ORDER BY n");
  expect(stored.map(({ n }) => Number(n))).toEqual([1, 2, 4]);
  expect(JSON.stringify(await hub.query("SELECT * FROM audit_entries"))).not.toContain(SECRET);
  const { rows } = await read(hub);
  expect(rows).toMatchObject([
    { command: expect.stringContaining("[secret#"), exit_code: 1 },
    { user: "sam" },
  ]);
  expect(rows.some((row) => row.from_copy)).toBe(false);
  const fromCopy = rows.map((row) => ({ ...row, from_copy: true }));

  await machine.daemon.kill("SIGTERM");
  await becomes(await hub.connect(), machine, false);
  expect(await read(hub)).toMatchObject({
    rows: fromCopy,
    missing: [{ kind: "offline", copied: expect.any(String) }],
  });

  rmSync(join(machine.farhandHome, "state/audit"), { recursive: true });
  await machine.restart();
  expect(await read(hub)).toEqual({ rows: fromCopy, missing: [] });
  await setPassword(farhandPaths(machine.environment), "made-up");
  expect(await read(hub)).toMatchObject({ rows: [], missing: [{ kind: "password_required" }] });

  await hub.api("machines.remove", { machine: "alpha" });
  // Whoever enrols under the id and the name of a machine that has gone is not its approver.
  await hub.api("machines.enrol", { id: machine.id, proof: "q".repeat(32), hostname: "alpha" }, sam);
  expect((await read(hub, { machines: "alpha" })).rows).toEqual(fromCopy);
  expect((await read(hub, {}, sam)).rows).toEqual([fromCopy[1]]);
  expect((await read(hub, {}, admin)).rows).toEqual([]);
  expect((await read(hub, { user: "SAM" })).rows).toEqual([fromCopy[1]]);
});

test("a row that has been copied stays when its machine takes the session off the hub", async () => {
  const { hub, machine } = await startFleet();
  machine.configure(COPYING);
  const chat = await openChat(await connectLocally(machine), machine);
  await chat.send("!true");
  await chat.has(1, "done");
  await copied(hub, 2);
  machine.configure({ remote: { enabled: false } });
  await expect
    .poll(() => read(hub))
    .toMatchObject({ rows: [{ command: "true", from_copy: true }], missing: [] });
});

test("a backlog from 0.1.0 is masked on its way, and goes on past a damaged line", async () => {
  const hub = await startHub();
  const machine = await startMachine(hub, "alpha");
  await machine.daemon.kill("SIGTERM");
  const commands = [...Array.from({ length: 1_100 }, (_, n) => `echo ${n}`), `PGPASSWORD=${SECRET} psql`];
  const { links } = chainOf(commands.map((command) => ({ command })));
  const file = fileFor(farhandPaths(machine.environment).audit, 1);
  writeFileSync(file, links.map(({ line }) => `${line}\n`).join(""));
  await machine.restart();
  await expect.poll(() => hub.api("machines.list")).toMatchObject([{ audit: { entries: 1_101 } }]);
  writeFileSync(file, readFileSync(file, "utf8").replace('"echo 9"', '"echo nine"'));
  machine.configure(COPYING);
  await copied(hub, 1_101);
  expect(await hub.everythingStored()).not.toContain(SECRET);

  await hub.api("machines.remove", { machine: "alpha" });
  const lines = (await (await hub.request("api/v1/timeline.csv")).text()).trim().split("\r\n").slice(1);
  expect(lines.slice(0, -1).map((line) => line.split(",")[6])).toEqual(commands.slice(10, -1));
  expect((await read(hub, { order: "newest", limit: 1 })).rows).toMatchObject([
    { command: expect.stringMatching(/^PGPASSWORD=\[secret#/), unchecked: true },
  ]);
});

test("the hub shows only entries that lead to its head, and never takes another in the place of one", async () => {
  const hub = await startHub();
  const machine = await playMachine(hub);
  const real = chainOf([{ command: "a" }, { command: "b" }]).links;
  const forged = chainOf([{ command: "x" }, { command: "y" }]).links;
  await machine.extend(NO_ENTRIES, real);
  await machine.copy(NO_ENTRIES, forged.slice(0, 1));
  await expect(machine.copy(forged[0].head, forged.slice(1))).rejects.toMatchObject({ kind: "conflict" });
  expect(commandsIn(await read(hub))).toEqual([]);
  await machine.copy(real[0].head, real.slice(1));
  await machine.copy(NO_ENTRIES, forged);
  expect(commandsIn(await read(hub))).toEqual(["b"]);
  machine.close();
});

test("a copy is bounded in size and in age", async () => {
  const clock = startClock();
  const hub = await startHub();
  const machine = await playMachine(hub);
  const first = chainOf([{ command: "a" }, { command: "b" }]);
  await machine.extend(NO_ENTRIES, first.links);
  await machine.copy(NO_ENTRIES, first.links);
  // As if all but a few bytes of its room had been filled since the first entry.
  await hub.query(`UPDATE audit_entries SET end_byte = end_byte - ${KEPT.bytes - 400} WHERE n = 1`);
  const second = chainOf([{ command: "c" }], first.head);
  await machine.extend(first.head, second.links);
  await machine.copy(first.head, second.links);
  machine.close();
  await hub.api("machines.remove", { machine: machine.id });

  await clock.advance(89 * DAY);
  expect(commandsIn(await read(hub))).toEqual(["b", "c"]);
  await clock.advance(2 * DAY);
  expect(commandsIn(await read(hub))).toEqual([]);
  await hub.running.kill("SIGTERM");
  await hub.restart();
  await expect.poll(() => hub.query("SELECT id FROM audit_copies")).toEqual([]);
  expect(await hub.query("SELECT n FROM audit_entries")).toEqual([]);
});
