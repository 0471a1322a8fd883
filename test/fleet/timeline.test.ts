import { expect, test } from "vitest";
import { farhandPaths } from "../../src/config/paths.ts";
import { setPassword } from "../../src/daemon/auth/password.ts";
import {
  becomes,
  openChat,
  startFleet,
  startMachine,
  startMachines,
  UNRESTRICTED,
} from "../support/fleet.ts";
import { jsonLines } from "../support/host.ts";
import { needSandbox } from "../support/programs.ts";

const rowsOf = async (hub, query = {}, as = undefined) => (await hub.api("timeline.read", query, as)).rows;

test("farhand audit gives the fleet's calls in order, and names the machines that it could not read", async () => {
  const { hub, machines, laptop } = await startMachines(["web-1", "web-2", "db-1"]);
  const [, second, db] = machines;
  const exec = (names, command) => hub.api("exec", { machines: names, command });
  await exec("web-2", "exit 3");
  await exec("web-1", "=1+1\necho 'a,\"b\"'");
  await exec("db-1", "true");

  const all = await laptop.run("audit", "--json", "--since", "1h");
  expect(all).toMatchObject({ code: 0, stderr: "" });
  const rows = jsonLines(all.stdout);
  expect(rows).toMatchObject([
    { hostname: "web-2", user: "ops", command: "exit 3", decision: "allow", exit_code: 3 },
    { hostname: "web-1", exit_code: 0 },
    { hostname: "db-1", command: "true", exit_code: 0 },
  ]);
  expect(await laptop.succeed("audit", "--machine", "*,!web-1,!db-1", "--user", "OPS")).toMatch(
    /^\S+Z\tweb-2\tops\ttyped\texit 3\t\$ exit 3$/,
  );
  expect(await rowsOf(hub, { since: rows[1].time, until: rows[1].time })).toEqual([rows[1]]);
  const newest = await hub.api("timeline.read", { order: "newest", limit: 2 });
  const rest = await hub.api("timeline.read", { order: "newest", limit: 2, cursor: newest.next });
  expect([[...newest.rows, ...rest.rows].reverse(), rest.next]).toEqual([rows, undefined]);
  await expect(rowsOf(hub, { machines: "mail" })).rejects.toMatchObject({ kind: "not_found" });
  expect((await hub.request("api/v1/timeline.csv?machines=mail")).status).toBe(404);

  await setPassword(farhandPaths(db.environment), "made-up");
  await second.daemon.kill("SIGTERM");
  await becomes(await hub.connect(), second, false);
  const some = await laptop.run("audit", "--json");
  expect(jsonLines(some.stdout)).toEqual([rows[1]]);
  expect(some.stderr).toBe(
    "db-1 needs its machine password. Its rows are missing.\nweb-2 is offline. Its rows are missing.\n",
  );

  const csv = Buffer.from(await (await hub.request("api/v1/timeline.csv")).arrayBuffer()).toString();
  expect(csv).toMatch(/^\uFEFFtime,hostname,user,/);
  expect(csv).toContain(`,"'=1+1\necho 'a,""b""'",`);
  expect(csv).toMatch(/\r\n,web-2,.*,unreachable,.*web-2 is offline/);
  expect((await laptop.run("audit", "--csv")).stdout).toBe(csv);

  for (const [machine, name] of Object.entries({ "web-1": "shop", "web-2": "blog", "db-1": "store" }))
    await hub.api("machines.update", { machine, name });
  expect(await laptop.run("audit")).toMatchObject({
    stdout: expect.stringMatching(/^\S+Z\tshop\tops/),
    stderr:
      "blog is offline. Its rows are missing.\nstore needs its machine password. Its rows are missing.\n",
  });
  expect(await rowsOf(hub)).toMatchObject([{ hostname: "web-1", name: "shop" }]);
});

test("a card and its answer are one row, which its caller and the machine's approvers see", async () => {
  const { hub, machine, model } = await startFleet();
  const [sam, kim] = [await hub.addUser("sam", "--allow", "run"), await hub.addUser("kim", "--allow", "run")];
  const chat = await openChat(await hub.connect(sam), machine);
  const owner = await hub.connect();
  async function answer(command, given) {
    model.step({ calls: [["execute_command", { command, unconfined: true }]] });
    model.reply("done");
    const turns = chat.items("done").length;
    await chat.send("go");
    await expect.poll(() => owner.call("cards.list", { machine: machine.id })).toHaveLength(1);
    expect((await rowsOf(hub)).at(-1)).toMatchObject({ command, decision: "ask" });
    const [{ card }] = await owner.call("cards.list", { machine: machine.id });
    await hub.api("cards.answer", { session: chat.session, card: card.id, ...given });
    await chat.has(turns + 1, "done");
  }
  await answer("touch a; exit 4", { answer: "allow" });
  await answer("touch b", { answer: "deny" });
  await answer("touch c", { answer: "allow", command: "touch d" });

  const rows = await rowsOf(hub);
  expect(rows.map((row) => [row.user, row.command, row.decision, row.answered_by, row.exit_code])).toEqual([
    ["sam", "touch a; exit 4", "allow", "ops", 4],
    ["sam", "touch b", "deny", "ops", undefined],
    ["sam", "touch c", "deny", "ops", undefined],
    ["sam", "touch d", "allow", "ops", 0],
  ]);
  expect([await rowsOf(hub, {}, sam), await rowsOf(hub, { user: "sam" }, kim)]).toEqual([rows, []]);
});

test("a command that the sandbox stops and a card lets out is one row, and a schedule's is marked", async (context) => {
  await needSandbox(context);
  const { hub, machine, model } = await startFleet();
  machine.write({ "note.sh": `echo a > ${machine.home}/outside` });
  const chat = await openChat(await hub.connect(), machine);
  model.step({ calls: [["execute_command", { command: "sh note.sh" }]] });
  model.reply("done");
  machine.configure({ mode: "auto", remote: { max_mode: "auto" } });
  await chat.send("go", { mode: "auto" });
  const [card] = await chat.has(1, "card");
  await chat.answer(card, "allow");
  await chat.has(1, "done");
  const ends = await machine.succeed("permissions", "audit", "--decision", "end");
  expect(ends).toMatch(/entry 1: sandboxed\n.*entry 1: exited, exit code 0$/);
  expect(await rowsOf(hub)).toMatchObject([{ answered_by: "ops", confinement: "none", exit_code: 0 }]);

  await hub.api("schedules.add", { name: "up", machines: "alpha", cron: "@daily", command: "uptime" });
  await expect
    .poll(() => rowsOf(hub))
    .toMatchObject([expect.not.objectContaining({ unattended: true }), { unattended: true, exit_code: 0 }]);
});

test("a job that outlives its turn and its daemon has its end recorded once", async () => {
  const { hub, model } = await startFleet();
  // A daemon with variables of its own is a process, which can be killed.
  const machine = await startMachine(hub, "beta", { model, config: UNRESTRICTED, env: { APART: "1" } });
  const command = "until [ -e go ]; do sleep 0.05; done; exit 7";
  model.step({ calls: [["execute_command", { command, timeout: 0 }]] });
  model.reply("started");
  const chat = await openChat(await hub.connect(), machine);
  await chat.send("go");
  await chat.has(1, "done");
  expect(await rowsOf(hub)).toMatchObject([{ command, outcome: "running" }]);

  await machine.crash();
  machine.write({ go: "" });
  await machine.restart();
  await expect.poll(() => rowsOf(hub)).toMatchObject([{ command, outcome: "exited", exit_code: 7 }]);
  await machine.daemon.kill("SIGTERM");
  await machine.restart();
  expect((await machine.succeed("permissions", "audit", "--decision", "end")).split("\n")).toHaveLength(1);
});
