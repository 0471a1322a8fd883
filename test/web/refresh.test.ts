import { expect, test } from "vitest";
import { expectAccessible } from "../support/accessibility.ts";
import { say, signIn, startBrowser } from "../support/browser.ts";
import { openChat, startFleet, startHub } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { addMachines } from "../support/many.ts";
import { startProxy } from "../support/proxy.ts";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const row = (page, name) => page.getByRole("row", { name });
const focus = (page) => page.evaluate(() => dispatchEvent(new Event("focus")));

/** The page gets no interval timer, so that its poll cannot be what refreshes a list. */
async function openAt(context, hub, path) {
  const page = await (await startBrowser(context)).open("about:blank");
  await page.addInitScript(() => {
    window.setInterval = () => 0;
  });
  await page.goto(hub.url + path);
  await signIn(page, hub.key);
  return page;
}

test("a list refreshes on focus, even while the browser says that it is offline", async (context) => {
  const hub = await startHub();
  const page = await openAt(context, hub, "admin/workspaces");
  await page.getByRole("table").waitFor();
  await page.evaluate(() => dispatchEvent(new Event("offline")));
  await hub.addUser("ops", "--workspace", "staging");
  await focus(page);
  await row(page, "staging").waitFor();

  await button(page, "New workspace").click();
  await page.getByLabel("Name").fill("testing");
  await button(page, "Create").click();
  await row(page, "testing").waitFor();
});

test("a list refreshes on the hub's notice", async (context) => {
  const { hub, machine } = await startFleet();
  const page = await openAt(context, hub, "admin/workspaces");
  const machines = () => page.getByRole("row").nth(1).getByRole("cell").nth(2).innerText();
  await expect.poll(machines).toBe("1");
  await hub.api("machines.remove", { machine: machine.id });
  await expect.poll(machines).toBe("0");
});

test("while the hub is down a page says so and keeps what was typed, and it refreshes on reconnecting", async (context) => {
  useProcesses();
  const hub = await startHub();
  const page = await openAt(context, hub, "admin/sso");
  await page.getByLabel("Provider name").fill("Example ID");
  await page.getByRole("link", { name: "Inbox" }).waitFor();
  await hub.crash();
  await page.getByText("Not up to date").waitFor();
  await focus(page);
  await page.getByText("may be out of date").first().waitFor();

  await hub.restart();
  await expect.poll(() => page.getByText(/Not up to date|may be out of date/).count()).toBe(0);
  expect(await page.getByLabel("Provider name").inputValue()).toBe("Example ID");
});

test("when the link goes silent or is cut, every page says so and claims nothing about the present", async (context) => {
  const [browser, { hub, machine }] = await Promise.all([startBrowser(context), startFleet()]);
  await (await openChat(await hub.connect(), machine)).send("!echo said before");
  await addMachines(hub, 29);
  const proxy = await startProxy(hub);
  const page = await browser.open("about:blank");
  await page.clock.install();
  await page.goto(`${proxy.url}inbox`);
  await signIn(page, hub.key);
  const go = (name) => page.getByRole("link", { name }).last().click();
  const claims = page
    .getByText(/Nothing waits for you|of 30 online|^Online$|^now$|Nothing is running|Talk to the agent/)
    .or(page.getByRole("img", { name: /^o(n|ff)line$/ }));
  const bar = page.getByRole("status", { name: "Connection" });
  async function admitsIt() {
    await bar.getByText("This page is from").waitFor();
    expect(await claims.count()).toBe(0);
    await expectAccessible(page);
  }
  await page.getByText("Nothing waits for you").waitFor();
  await go("Machines");
  await page.getByText("1 of 30 online").waitFor();
  await go("alpha ops");
  await page.getByText("Nothing is running.").waitFor();

  proxy.stall();
  await page.clock.fastForward(15_000);
  await page.clock.fastForward(5_000);
  await admitsIt();
  proxy.restore();
  await page.getByText("now", { exact: true }).first().waitFor();
  expect(await bar.count()).toBe(0);

  proxy.cut();
  await bar.waitFor();
  await page.clock.fastForward("05:10");
  await page.getByRole("figure", { name: "Load" }).getByText("read 5 minutes ago").waitFor();
  for (const name of ["Chat", "Machines", "Inbox"]) {
    await go(name);
    await admitsIt();
  }
  await page.keyboard.press("Control+k");
  await page.getByRole("combobox", { name: "Search" }).fill("disk");
  await page.getByText("Only the titles of chats were searched.").waitFor();
  await page.keyboard.press("Escape");

  // An attempt that nothing answers is given up, so that it doesn't keep the next from being made.
  proxy.restore();
  proxy.swallow("to hub");
  const dialled = page.waitForEvent("websocket");
  await button(page, "Try now").click();
  await dialled;
  const again = page.waitForEvent("websocket");
  await page.clock.runFor(35_000);
  await again;
  proxy.restore();
  await page.clock.runFor(15_000);
  await page.getByText("Nothing waits for you").waitFor();
});

test("a phone has its menu even if the lists never come", async (context) => {
  const hub = await startHub();
  const page = await (await startBrowser(context, { viewport: { width: 390, height: 800 } })).open(hub.url);
  await page.routeWebSocket(/./, (socket) => socket.close());
  await page.reload();
  await signIn(page, hub.key);
  await page.getByText("Not known right now").waitFor();
  expect(await page.getByRole("heading", { level: 1 }).allTextContents()).toEqual(["Loading"]);
  await button(page, "Menu").click();
  await button(page, "Account: ops").waitFor();
});

test("a refresh keeps a machine's half-typed password", async (context) => {
  const { hub, machine } = await startFleet();
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "open sesame" } })
    .exited;
  const page = await openAt(context, hub, `machines/${machine.id}/overview`);
  await page.getByLabel("Password for alpha").fill("open ");
  await hub.api("machines.update", { machine: machine.id, labels: { env: "prod" } });
  await page.getByText("env=prod").waitFor();
  await page.keyboard.type("sesame");
  await page.keyboard.press("Enter");
  await page.getByRole("figure", { name: "Memory" }).waitFor();
});

test("the next person to sign in at a tab sees nothing of the last", async (context) => {
  const { hub, model } = await startFleet();
  const page = await openAt(context, hub, "");
  model.reply("Noted.");
  await say(page, "a private request");
  await page.getByText("Noted.").waitFor();
  await hub.api("users.signOut", { user: "ops" });

  await page.getByLabel("Name or email").waitFor();
  await page.evaluate(() => {
    window.leaked = false;
    new MutationObserver(() => {
      window.leaked ||= document.body.textContent.includes("private");
    }).observe(document.body, { childList: true, subtree: true });
  });
  await signIn(page, await hub.addUser("dev", "--allow", "run"));
  await page.getByText("Talk to the agent on alpha").waitFor();
  expect(await page.evaluate(() => window.leaked)).toBe(false);
});

test("a tab drops one person's chats when another tab signs in as someone else", async (context) => {
  const { hub, model } = await startFleet();
  const page = await openAt(context, hub, "");
  model.reply("Noted.");
  await say(page, "a private request");
  await page.getByText("Noted.").waitFor();

  await page.context().clearCookies();
  const other = await page.context().newPage();
  await other.goto(hub.url);
  await signIn(other, await hub.addUser("dev", "--allow", "run"));
  await button(other, "Account: dev").waitFor();
  await focus(page);
  await page.getByText("Talk to the agent on alpha").waitFor();
  expect(await page.locator("body").innerText()).not.toContain("private");
});
