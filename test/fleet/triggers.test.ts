import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { HOUR, MINUTE, startClock } from "../support/clock.ts";
import { becomes, startMachines } from "../support/fleet.ts";
import { needProgram } from "../support/programs.ts";
import { scratch } from "../support/scratch.ts";
import { startWebhook } from "../support/webhook.ts";

const post = (url, body) =>
  fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
const fire = async (url, body) => (await post(url, body)).json();
const firing = (instance, alertname = "DiskFull") => ({
  status: "firing",
  labels: { alertname, instance },
  startsAt: "2027-01-01T00:00:00Z",
});

/** Starts a real Alertmanager that sends everything to this URL, again each second. Gives its own URL. */
async function startAlertmanager(program, url) {
  const route = { receiver: "farhand", group_wait: "0s", group_interval: "1s", repeat_interval: "1s" };
  const folder = scratch({
    "config.yml": stringify({ route, receivers: [{ name: "farhand", webhook_configs: [{ url }] }] }),
  });
  const flags = [
    "--config.file=config.yml",
    "--storage.path=.",
    "--web.listen-address=127.0.0.1:0",
    "--cluster.listen-address=",
  ];
  const child = spawn(program, flags, { cwd: folder, env: {} });
  onTestFinished(() => child.kill("SIGKILL"));
  let log = "";
  child.stderr.on("data", (text) => {
    log += text;
  });
  await expect.poll(() => log).toMatch(/Listening on.*address=\S+\n/);
  return `http://${/Listening on.*address=(\S+)/.exec(log)[1]}`;
}

test("an alert of a real Alertmanager ends as one finding, in the inbox and at a webhook, and its chat goes on", async (context) => {
  const [alertmanager, amtool] = [
    needProgram(context, "prometheus-alertmanager", "alertmanager"),
    needProgram(context, "amtool"),
  ];
  const [{ hub, laptop, machines }, webhook] = await Promise.all([
    startMachines(["web-1", "web-2"]),
    startWebhook(),
  ]);
  const [, { model, work }] = machines;
  model.call("execute_command", { command: "touch fixed" });
  model.reply("app.log fills /var.");
  const url = await laptop.succeed(
    "triggers",
    "add",
    "pages",
    "web-*",
    "--ask",
    "Find the cause.",
    "--notify",
    webhook.url,
  );
  const own = await startAlertmanager(alertmanager, url);
  const secret = `ghp_${"Ab3d".repeat(9)}`;
  execFileSync(
    amtool,
    [
      "--alertmanager.url",
      own,
      "alert",
      "add",
      "DiskFull",
      "instance=web-2:9100",
      `--annotation=summary=${secret}`,
    ],
    { env: {} },
  );

  const posted = await webhook.has(1);
  const [notice] = await hub.api("notices.list");
  expect(notice).toMatchObject({
    title: "pages: DiskFull on web-2",
    body: expect.stringContaining("app.log fills /var."),
  });
  expect(posted).toContain(`${hub.url}chats/${notice.session}`);
  expect(JSON.stringify(model.requests[0].body)).toMatch(/Find the cause\..*web-2:9100/);
  expect(JSON.stringify(model.requests) + (await hub.everythingStored())).not.toContain(secret);
  expect(existsSync(join(work, "fixed"))).toBe(false);

  const sent = async () =>
    Number(
      /notifications_total\{integration="webhook"\} (\d+)/.exec(
        await (await fetch(`${own}/metrics`)).text(),
      )[1],
    );
  await expect.poll(sent).toBeGreaterThan(2);
  expect(await hub.api("triggers.history", { name: "pages" })).toMatchObject([{ status: "done" }]);

  model.call("file_write", { path: "fixed", content: "" });
  model.reply("Done.");
  const [, goOn] = /To go on: farhand (.*) …/.exec(await laptop.succeed("notices"));
  expect(await laptop.succeed(...goOn.split(" "), "Fix it.")).toContain("Done.");
  expect(JSON.stringify(model.requests.at(-1).body)).toMatch(/Find the cause\..*Fix it\./);
  expect([existsSync(join(work, "fixed")), webhook.texts.length]).toEqual([true, 1]);
});

test("only a trigger's own machines are asked, a storm is capped, and its URL ends with it", async () => {
  const clock = startClock();
  const { hub, machines } = await startMachines(["web-1", "db"]);
  machines[0].model.always(async (_body, writer) => {
    writer.text("Seen.");
    writer.end();
  });
  const { url } = await hub.api("triggers.add", { name: "pages", machines: "web-*", prompt: "Look." });
  expect(await fire(url, { alerts: [firing("db:9100"), firing("web-1"), firing("web-1")] })).toEqual({
    started: 1,
    unmatched: 1,
    repeated: 1,
    capped: 0,
  });
  const storm = await Promise.all(Array.from({ length: 12 }, (_, n) => fire(url, { host: "web-1", n })));
  expect(storm.filter(({ started }) => started)).toHaveLength(9);
  const titles = async () => (await hub.api("notices.list")).map(({ title }) => title);
  await expect.poll(titles).toHaveLength(12);
  expect(await titles()).toEqual(
    expect.arrayContaining(["pages: DiskFull fits no machine", "pages: is getting too many alerts"]),
  );

  await clock.advance(HOUR);
  expect(await fire(url, { alerts: [firing("web-1")] })).toMatchObject({ repeated: 1 });
  expect(await fire(url, { host: "web-1", n: 0 })).toMatchObject({ started: 1 });
  expect(machines[1].model.requests).toEqual([]);

  expect((await post(url, JSON.parse(`${"[".repeat(100)}${"]".repeat(100)}`))).status).toBe(413);

  await hub.api("triggers.update", { name: "pages", paused: true });
  expect((await post(url, {})).status).toBe(403);
  await hub.api("triggers.remove", { name: "pages" });
  expect((await post(url, {})).status).toBe(404);
  expect(await hub.everythingStored()).not.toContain(url.split("/").at(-1));
});

test("an alert that nobody looked into is tried afresh, with no more notices and without using up the cap", async () => {
  const clock = startClock();
  const { hub, machines } = await startMachines(["web-1"]);
  const [machine] = machines;
  const { url } = await hub.api("triggers.add", { name: "pages", machines: "*", prompt: "Look." });
  const statuses = async () =>
    (await hub.api("triggers.history", { name: "pages" })).map(({ status }) => status);
  async function send(...alerts) {
    const tally = await fire(url, { alerts });
    await expect.poll(statuses).not.toContain("running");
    return tally;
  }
  const alert = firing("10.0.0.5:9100");
  expect([await send(alert), await send(alert)]).toMatchObject([{ unmatched: 1 }, { repeated: 1 }]);
  await hub.api("machines.update", { machine: machine.id, labels: { instance: "10.0.0.5" } });
  machine.model.fail(400, { message: "Made up." });
  expect(await send(alert)).toMatchObject({ started: 1 });

  await machine.daemon.kill("SIGTERM");
  await becomes(await hub.connect(), machine, false);
  expect(await send(alert)).toMatchObject({ repeated: 1 });
  await machine.restart();
  machine.model.fail(400, { message: "Made up." });
  expect([await send(alert), await send(alert)]).toMatchObject([{ started: 1 }, { repeated: 1 }]);
  expect(await statuses()).toEqual(["failed", "failed", "unmatched"]);
  expect(await hub.api("notices.list")).toHaveLength(2);

  const asked = [];
  machine.model.always(async (body, writer) => {
    asked.push(body);
    writer.text("Seen.");
    writer.end();
  });
  await clock.advance(10 * MINUTE);
  expect([await send(alert), await send(alert)]).toMatchObject([{ started: 1 }, { repeated: 1 }]);
  expect((await hub.api("notices.list"))[0].body).toBe("Seen.");

  // Two of these fit one prompt, and the hour has room for nine more.
  const long = Array.from({ length: 20 }, (_, n) => ({
    ...firing("web-1", `Long${n}.`),
    text: "x ".repeat(3_500),
  }));
  expect(await send(...long)).toMatchObject({ started: 18, capped: 2 });
  expect(new Set(JSON.stringify(asked).match(/Long\d+\./g)).size).toBe(18);
  expect(await send(...long)).toMatchObject({ repeated: 18, capped: 2 });
});
