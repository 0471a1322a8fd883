import { chmodSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { callHub } from "../../src/client/hub-api.ts";
import { isPushService } from "../../src/hub/chats/push.ts";
import { CSRF_HEADER, ROUTES } from "../../src/protocol/http.ts";
import { replies, say, signIn } from "../support/browser.ts";
import { becomes, openChat, startHub, startMachine } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { controlled, startProfile } from "../support/profile.ts";
import { startPushService } from "../support/push-service.ts";
import { scratch } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

async function stage() {
  const [service, model] = await Promise.all([startPushService(), startScriptedModel()]);
  const hub = await startHub({ env: { FARHAND_PUSH_ORIGINS: service.origin } });
  const machine = await startMachine(hub, "alpha", { model });

  /** A browser's sign-in that has push on, and no window. */
  async function subscribed({ key = hub.key, statuses = [] } = {}) {
    const answer = await hub.request(ROUTES.session, { as: null, method: "POST", body: { key } });
    const cookie = answer.headers.get("set-cookie").split(";")[0];
    const headers = { cookie, [CSRF_HEADER]: (await answer.json()).csrf };
    const api = (name, input = {}) => callHub(hub.url, name, input, { headers });
    const browser = service.newBrowser(...statuses);
    const { key: signer } = await api("push.get");
    await api("push.subscribe", browser.subscription);
    return { ...browser, api, signer };
  }

  /** Starts a turn and leaves. */
  async function send(text, key = hub.key) {
    const [connection, session] = [await hub.connect(key), mintSessionId(machine.id)];
    await connection.call("session.create", { session, kind: "direct" });
    await connection.call("session.send", { session, id: randomId(), text });
    connection.close();
    return session;
  }
  return { service, model, hub, machine, subscribed, send };
}

test("a card that is raised with no window open is one push, across a hub restart too, and so is the turn's end", async () => {
  useProcesses("hub");
  const { model, hub, machine, subscribed, send } = await stage();
  const phone = await subscribed();
  const bystander = await subscribed({ key: await hub.addUser("dev", "--allow", "run") });
  model.call("execute_command", { command: "touch secret-name" });
  model.reply("secret reply");
  const session = await send("tidy up");
  await phone.has(1);

  await hub.crash();
  await hub.restart();
  const connection = await hub.connect();
  await becomes(connection, machine, true);
  const chat = await openChat(connection, machine, session);
  await chat.answer((await chat.has(1, "card"))[0], "allow");
  await phone.has(2);
  const { signer } = phone;
  expect(phone.notes).toMatchObject([
    { title: "alpha needs an approval", page: "inbox", signer },
    { title: "The agent has finished", body: "tidy up", page: `chats/${session}`, signer },
  ]);
  expect(JSON.stringify(phone.notes)).not.toContain("secret");
  expect(bystander.notes).toEqual([]);
});

test("push ends with a sign-out, a 410 or a disabled user, outlasts a 503, and follows no redirect", async () => {
  const { model, hub, subscribed, send } = await stage();
  const [steady, signedOut, off] = [await subscribed(), await subscribed(), await subscribed()];
  const [gone, busy, moved] = await Promise.all(
    [410, 503, 307].map((code) => subscribed({ statuses: [code] })),
  );
  await signedOut.api("session.end");
  await off.api("push.unsubscribe");
  model.reply("one");
  await send("go");
  await busy.has(2);
  await hub.running.prints("did not take a push notification: 307");
  await expect.poll(() => gone.api("push.get")).toMatchObject({ endpoint: null });

  const key = await hub.addUser("dev", "--allow", "run");
  const disabled = await subscribed({ key });
  const reply = model.holdAfter("two");
  await send("go", key);
  await reply.say(" ");
  await hub.succeed("hub", "user", "disable", "dev");
  await reply.finish("");
  model.reply("three");
  await send("go");
  await Promise.all([steady.has(2), moved.has(2)]);
  expect([signedOut, off, gone, disabled].map(({ notes }) => notes.length)).toEqual([0, 0, 1, 0]);
});

test("an endpoint must be at a known or listed push service", async () => {
  const { hub, subscribed } = await stage();
  const { api, subscription } = await subscribed();
  const unlisted = (await startPushService()).newBrowser().subscription;
  await expect(api("push.subscribe", unlisted)).rejects.toThrow("FARHAND_PUSH_ORIGINS");
  const keys = { ...subscription.keys, p256dh: "B".repeat(87) };
  await expect(api("push.subscribe", { ...subscription, keys })).rejects.toThrow("P-256");
  await expect(hub.api("push.subscribe", subscription)).rejects.toMatchObject({ kind: "denied" });

  // These are only compared as text.
  const google = "fcm.googleapis.com";
  for (const host of [
    google,
    "updates.push.services.mozilla.com",
    "web.push.apple.com",
    "a-1.notify.windows.com",
  ])
    expect(isPushService(`https://${host}/x`, ""), host).toBe(true);
  for (const start of [
    `${google}.test`,
    `${google}@a.test`,
    `a@${google}`,
    `${google}:8443`,
    `a.test/${google}`,
  ])
    expect(isPushService(`https://${start}/x`, ""), start).toBe(false);
  for (const endpoint of [`http://${google}/x`, "data:,x", "x"])
    expect(isPushService(endpoint, "data:,x"), endpoint).toBe(false);
});

test("Chromium can install the app, stores nothing private, and shows a push unless the app has the focus", async (context) => {
  useProcesses("hub");
  const { model, hub } = await stage();
  const { page, context: browser } = await startProfile(context, { permissions: ["notifications"] });
  const cdp = await browser.newCDPSession(page);
  const registered = new Promise((resolve) =>
    cdp.on(
      "ServiceWorker.workerRegistrationUpdated",
      ({ registrations: [first] }) => first && resolve(first),
    ),
  );
  await cdp.send("ServiceWorker.enable");
  const answers = [];
  page.on("response", (answer) => answers.push(answer));
  await page.goto(hub.url);
  await controlled(page);
  await signIn(page, hub.key);
  model.reply("private");
  await say(page, "go");
  await expect.poll(() => replies(page)).toEqual(["private"]);

  expect(await cdp.send("Page.getInstallabilityErrors")).toEqual({ installabilityErrors: [] });
  expect(await page.evaluate(() => caches.keys())).toEqual([]);
  const headerOf = (pattern, name) =>
    new Set(answers.filter((answer) => pattern.test(answer.url())).map((answer) => answer.headers()[name]));
  expect(headerOf(/\/api\//, "cache-control")).toEqual(new Set(["no-store"]));
  expect(headerOf(/\/assets\/index-/, "content-encoding")).toEqual(new Set(["br"]));

  const [worker] = browser.serviceWorkers();
  const { registrationId } = await registered;
  // Lets the test wait for the worker's handling of each push, as the browser does.
  await worker.evaluate(() => {
    const { waitUntil } = ExtendableEvent.prototype;
    self.handled = 0;
    ExtendableEvent.prototype.waitUntil = function (work) {
      if (this.isTrusted) waitUntil.call(this, work);
      work.catch(() => undefined).then(() => self.handled++);
    };
  });
  let pushes = 0;
  async function push(title, tag) {
    const data = JSON.stringify({ title, body: "", page: "account", tag });
    await cdp.send("ServiceWorker.deliverPushMessage", { origin: hub.url, registrationId, data });
    await expect.poll(() => worker.evaluate(() => self.handled)).toBe(++pushes);
  }
  const shown = () =>
    worker.evaluate(async () => (await registration.getNotifications()).map(({ title }) => title).sort());
  await push("watched", "a");
  await page.goto("about:blank");
  await push("first", "b");
  await push("second", "b");
  await push("other", "c");
  await expect.poll(shown).toEqual(["other", "second"]);

  await page.goto(hub.url);
  await worker.evaluate(async () => {
    const [notification] = await registration.getNotifications({ tag: "b" });
    dispatchEvent(new NotificationEvent("notificationclick", { notification }));
  });
  await page.waitForURL(`${hub.url}account`);
  await expect.poll(shown).toEqual(["other"]);

  await hub.crash();
  await page.reload();
  await page.getByRole("heading", { name: "The hub is out of reach" }).waitFor();
  await hub.restart();
  await page.getByRole("link", { name: "Try now" }).click();
  await page.getByRole("button", { name: "Account: ops" }).waitFor();
});

test("the switch lasts through a new sign-in of the same person only, and says when it is blocked", async (context) => {
  const { service, model, hub, send } = await stage();
  const { page, context: browser } = await startProfile(context, { permissions: ["notifications"] });
  const phone = service.newBrowser();
  // Chromium can only subscribe at Google, so that one step is stood in for.
  await browser.addInitScript(({ endpoint, keys }) => {
    PushManager.prototype.subscribe = async () => ({ endpoint, toJSON: () => ({ keys }) });
  }, phone.subscription);
  const toggle = page.getByRole("switch", { name: "Notifications" });
  const endpoint = () => page.evaluate(async () => (await (await fetch("api/v1/push")).json()).endpoint);
  async function enter(key) {
    await browser.clearCookies();
    await page.goto(`${hub.url}inbox`);
    await signIn(page, key);
    await toggle.waitFor();
  }
  await enter(hub.key);
  await toggle.click();
  await expect.poll(() => toggle.isChecked()).toBe(true);
  model.reply("done");
  await send("go");
  await phone.has(1);

  await enter(await hub.addUser("dev"));
  expect([await toggle.isChecked(), await endpoint()]).toEqual([false, null]);
  await enter(hub.key);
  await expect.poll(() => toggle.isChecked()).toBe(true);
  expect(await endpoint()).toBe(phone.subscription.endpoint);
  await toggle.click();
  await expect.poll(endpoint).toBe(null);

  await browser.clearPermissions();
  await browser.grantPermissions([]);
  await page.reload();
  await page.getByText("Notifications are blocked").waitFor();
});

test("a chunk that is gone or broken leaves no blank page, and an upgrade reloads it", async (context) => {
  const hub = await startHub();
  const { page, errors } = await startProfile(context);
  await page.goto(hub.url);
  await signIn(page, hub.key);
  for (const chunk of [{ status: 404 }, { contentType: "text/javascript", body: "" }]) {
    await page.getByRole("button", { name: "Account: ops" }).waitFor();
    await page.route("**/assets/admin-*.js", (route) => route.fulfill(chunk), { times: 1 });
    await page.goto(`${hub.url}admin`);
    await page.getByRole("button", { name: "Reload" }).click();
    await page.getByRole("heading", { name: "Admin" }).waitFor();
  }
  errors.length = 0;

  const reloaded = page.waitForEvent("load");
  await page.evaluate(() => {
    // To the page, an upgrade is that the hub no longer names its script.
    document.querySelector("script").setAttribute("src", "./assets/older.js");
    dispatchEvent(new Event("vite:preloadError"));
  });
  await reloaded;
});

test.skipIf(process.platform !== "linux")(
  "desktop gives a browser the hub's address and no key",
  async () => {
    const hub = await startHub();
    const recorder = '#!/bin/sh\necho "$@" "$FARHAND_API_KEY" > "$0.given"\n';
    const programs = { chromium: recorder, "xdg-open": recorder, broken: "#!/bin/sh\nexit 3\n" };
    const bin = scratch(programs);
    for (const name of Object.keys(programs)) chmodSync(join(bin, name), 0o755);
    const laptop = newHost({ PATH: bin, DISPLAY: "stand-in", FARHAND_API_KEY: hub.key });
    const given = (name) =>
      expect.poll(
        () => existsSync(join(bin, `${name}.given`)) && readFileSync(join(bin, `${name}.given`), "utf8"),
      );
    const refusal = async (args, env = {}) =>
      (await laptop.start(["desktop", ...args], { env }).exited).stderr;

    expect(await refusal([])).toContain("farhand login");
    await laptop.succeed("login", hub.url, "--key", hub.key, "--no-enrol");
    await laptop.succeed("desktop");
    await given("chromium").toBe(`--app=${hub.url} \n`);
    expect(await refusal(["--browser", "broken"])).toContain("broken did not start");
    expect(await refusal([], { DISPLAY: "" })).toContain("no display");
    rmSync(join(bin, "chromium"));
    await laptop.succeed("desktop");
    await given("xdg-open").toBe(`${hub.url} \n`);
    rmSync(join(bin, "xdg-open"));
    expect(await refusal([])).toContain("--browser");
  },
);

test("a notice is pushed once, across a hub restart too, and a card's push has its machine's given name", async () => {
  const { model, hub, machine, subscribed, send } = await stage();
  const phone = await subscribed();
  const bystander = await subscribed({ key: await hub.addUser("dev", "--allow", "run") });
  const { url } = await hub.api("triggers.add", { name: "pages", machines: "*", prompt: "Look." });
  const fire = (title) => hub.request(url, { as: null, method: "POST", body: { title, host: "alpha" } });
  model.reply("The disk is full.");
  await fire("DiskFull");
  await phone.has(1);

  await hub.crash();
  await hub.restart();
  await becomes(await hub.connect(), machine, true);
  model.reply("It is swapping.");
  await fire("Slow");
  await phone.has(2);
  await hub.api("machines.update", { machine: machine.id, name: "Berlin" });
  model.call("execute_command", { command: "touch it" });
  await send("go");
  await phone.has(3);
  const notices = (await hub.api("notices.list")).reverse();
  expect(notices.map(({ body }) => body)).toEqual(["The disk is full.", "It is swapping."]);
  expect(phone.notes).toMatchObject([
    ...notices.map(({ id, title, body, page }) => ({ tag: id, title, body, page })),
    { title: "Berlin needs an approval" },
  ]);
  expect(bystander.notes).toEqual([]);
});
