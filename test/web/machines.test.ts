import { expect, onTestFinished, test } from "vitest";
import { farhandPaths } from "../../src/config/paths.ts";
import { setPassword } from "../../src/daemon/auth/password.ts";
import { expectAccessible } from "../support/accessibility.ts";
import { linkBareMachine } from "../support/bare-machine.ts";
import { holdClock, signIn, startBrowser } from "../support/browser.ts";
import { becomes, openChat, startHub, startMachine, UNRESTRICTED } from "../support/fleet.ts";
import { bareServer } from "../support/install-line.ts";
import { addMachines } from "../support/many.ts";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const rows = (page) => page.getByRole("navigation", { name: "Machines found" }).getByRole("link");
const rowOf = (page, name) => rows(page).filter({ has: page.getByText(name, { exact: true }) });
const firstNames = async (page, count) =>
  (await rows(page).allInnerTexts()).slice(0, count).map((text) => text.split("\n")[0]);

async function openMachines(context, hub, key = hub.key) {
  const page = await (await startBrowser(context)).open("about:blank");
  await page.clock.install();
  await page.goto(`${hub.url}machines`);
  await signIn(page, key);
  await page.getByRole("heading", { name: "Machines", exact: true }).waitFor();
  return page;
}

test("the line that Add a machine shows installs a rebuilt server, which then replaces the old one", {
  timeout: 120_000,
}, async (context) => {
  const hub = await startHub();
  const { key } = await hub.api("keys.create", { kind: "enrol", name: "k", shared: true });
  const old = await startMachine(hub, "wéb-1", { key, config: UNRESTRICTED });
  const client = await hub.connect();
  const chat = await openChat(client, old);
  await chat.send("!echo said before");
  await expect.poll(() => client.call("chats.list", {})).toMatchObject([{ unread: true }]);
  await old.daemon.kill("SIGTERM");
  await becomes(client, old, false);

  const page = await openMachines(context, hub);
  await button(page, "Add a machine").click();
  const dialog = page.getByRole("dialog", { name: "Add a machine" });
  const line = dialog.locator("pre");
  const mine = await line.innerText();
  await button(page, "The team's").click();
  await expect.poll(() => line.innerText()).not.toBe(mine);
  await dialog.getByLabel("Name").fill("$(touch x)");
  await dialog.getByLabel("Labels").fill("env=prod a=`b`");
  await dialog.getByText('Write "a=`b`" as key=value').waitFor();
  expect(await line.count()).toBe(0);
  await expectAccessible(page);
  await dialog.getByLabel("Name").fill("wéb-1");
  await dialog.getByLabel("Labels").fill("env = prod, site=köln/2");
  await dialog.getByText("A machine is called wéb-1 already").waitFor();

  await hub.enrol(hub.key, "a-teammates");
  const server = bareServer(context);
  const installed = await server.sh(`${await line.innerText()} --no-service --prefix "$1"`, [server.prefix]);
  expect(installed).toMatchObject({ code: 0, stderr: expect.stringContaining("farhand connect replace") });
  await dialog.getByText(/^wéb-1~\w{6} has enrolled, and its daemon has not linked yet/).waitFor();
  expect(await dialog.innerText()).not.toContain("a-teammates");
  await expectAccessible(page);
  await button(dialog, "Replace…").click();
  await button(page, "Replace it").click();
  await dialog.getByText("wéb-1 has enrolled").waitFor();
  expect((await hub.api("machines.list")).at(-1)).toMatchObject({
    hostname: "wéb-1",
    owner: null,
    labels: { env: "prod", site: "köln/2" },
  });

  await page.goto(`${hub.url}chats/${chat.session}`);
  await page.getByText("This chat was on the machine that wéb-1 replaced").waitFor();
  await page.getByRole("main").getByText("said before").first().waitFor();
  expect(await page.getByRole("textbox", { name: "Message" }).count()).toBe(0);
  expect(await button(page, "Terminal").count()).toBe(0);

  await page.goto(`${hub.url}machines/${old.id}/overview`);
  await page.getByText("This machine was replaced").waitFor();
  await expectAccessible(page);
  await button(page, "Open wéb-1").click();
  await page.waitForURL(`${hub.url}machines/${(await hub.api("machines.list")).at(-1).id}/overview`);
});

test("a reusable key is made only when asked for, and the dialog notices a machine that enrols again", async (context) => {
  const hub = await startHub();
  const known = await hub.enrol(hub.key, "db-1");
  const page = await openMachines(context, hub);
  await button(page, "Add a machine").click();
  await button(page, "Many").click();
  await page.getByLabel("The key expires").selectOption("7");
  const reusable = async () =>
    (await hub.api("keys.list")).filter(({ kind, single_use }) => kind === "enrol" && !single_use);
  expect(await reusable()).toEqual([]);
  await button(page, "Make a reusable key").click();
  const [, key] = /\| FARHAND_ENROL_KEY=(\S+) sh -s --$/.exec(await page.locator("dialog pre").innerText());
  const [{ created, expires }] = await reusable();
  expect(Math.round((Date.parse(expires) - Date.parse(created)) / 86_400_000)).toBe(7);

  await hub.enrol(key, "db-2");
  const again = await hub.api(
    "machines.enrol",
    { id: known.id, proof: "p".repeat(32), hostname: "db-1" },
    key,
  );
  await linkBareMachine(hub, { ...known, ...again });
  await page.getByText("db-1 has enrolled again, and is online").waitFor();
  await page.getByText("db-2 has enrolled, and").waitFor();
});

test("the upgrade button names the machines that it can upgrade, and starts a staged run on those", async (context) => {
  const hub = await startHub();
  const dev = await hub.addUser("dev");
  await startMachine(hub, "current", { config: { sandbox: "off" } });
  const link = async (name, key = hub.key) => linkBareMachine(hub, await hub.enrol(key, name));
  const [, , away] = [await link("web-1"), await link("web-2"), await link("away"), await link("devs", dev)];
  away.peer.close();
  const page = await openMachines(context, hub);
  await page.getByText("4 of 5 online · 4 behind").waitFor();
  expect(await rowOf(page, "current").innerText()).not.toContain("Behind");
  expect(await rowOf(page, "web-1").innerText()).toContain("Behind");

  const clock = await holdClock(page);
  await button(page, "Upgrade…").click();
  expect(await button(page, "Start the upgrade").isDisabled()).toBe(true);
  await clock.release();
  expect(await page.getByRole("dialog", { name: "Upgrade 2 machines?" }).innerText()).toMatch(
    /Include 1 machine offline\s+away\..*\s+web-1, web-2\s+Not yours to upgrade: devs\./,
  );
  await expectAccessible(page);
  await page.getByLabel("Include 1 machine offline").check();
  await page.getByLabel("Batch").fill("5");
  await button(page, "Start the upgrade").click();
  await page.getByText("Upgrade to the hub's build").waitFor();
  await page.getByText("1 first, then 5 at a time").waitFor();
  expect(await page.getByRole("region", { name: "Stages" }).innerText()).toMatch(
    /Canary\s+web-1[\s\S]*Batch 1\s+web-2, away/,
  );
});

test("a row shows what its machine lets the person see, and no figure once that is old", async (context) => {
  const hub = await startHub();
  const start = (name, config = {}) => startMachine(hub, name, { config: { ...UNRESTRICTED, ...config } });
  const [busy, locked] = await Promise.all([
    start("busy"),
    start("locked"),
    start("off", { remote: { enabled: false } }),
  ]);
  await setPassword(farhandPaths(locked.environment), "made-up");
  const dev = await hub.addUser("dev", "--allow", "run");
  const [owner, other] = [await hub.connect(), await hub.connect(dev)];
  const chat = await openChat(owner, busy);
  await chat.send("!sleep 600");
  onTestFinished(() => chat.call("session.delete").catch(() => undefined));
  await expect.poll(() => owner.call("jobs.list", { machine: busy.id })).toHaveLength(1);
  expect(await owner.call("vitals.read", { machine: busy.id })).toMatchObject({ running: 1 });
  expect(await other.call("vitals.read", { machine: busy.id })).toMatchObject({ running: 0 });

  const page = await openMachines(context, hub, dev);
  await expect
    .poll(() => rowOf(page, "busy").textContent())
    .toMatch(/Load [\d.]+Memory \d+%Disk \d+%\d+\.\d+\.\d+/);
  await rowOf(page, "locked").getByText("Locked", { exact: true }).waitFor();
  await rowOf(page, "off").getByText("Not yours to see").waitFor();
  await expectAccessible(page);

  // A hidden tab asks nothing, so its figures only grow old.
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true, configurable: true }));
  await page.clock.fastForward(31_000);
  await expect.poll(() => rowOf(page, "busy").textContent()).not.toContain("%");
  await page.evaluate(() => delete document.hidden && document.dispatchEvent(new Event("visibilitychange")));
  await expect.poll(() => rowOf(page, "busy").textContent()).toContain("%");
  await hub.running.kill("SIGTERM");
  await rowOf(page, "busy").getByText("Unknown").waitFor();
});

test("only the rows in view are asked for figures, until a sort asks every online machine once", async (context) => {
  const hub = await startHub();
  await addMachines(hub, 1_000);
  const asked = [];
  for (const [name, disk] of Object.entries({ alpha: 0.5, "zed-1": 0.2, "zed-2": 0.95 })) {
    const glance = { load: 0, cpus: 1, memory: 0.1, disk, running: 0 };
    await linkBareMachine(hub, await hub.enrol(hub.key, name), {
      "vitals.read": () => asked.push(name) && glance,
    });
  }
  const page = await openMachines(context, hub);
  await rowOf(page, "alpha").getByText("50%").waitFor();
  expect(await firstNames(page, 4)).toEqual(["alpha", "node-0", "node-1", "node-2"]);
  expect(asked).toEqual(["alpha"]);

  await button(page, "Disk").click();
  await expect.poll(() => firstNames(page, 4)).toEqual(["zed-2", "alpha", "zed-1", "node-0"]);
  await rowOf(page, "zed-2").getByText("95%").waitFor();
  expect(asked.sort()).toEqual(["alpha", "alpha", "zed-1", "zed-2"]);
  await button(page, "Disk").click();
  await expect.poll(() => firstNames(page, 4)).toEqual(["zed-1", "alpha", "zed-2", "node-0"]);
});
