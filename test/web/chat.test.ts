import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectAccessible } from "../support/accessibility.ts";
import { chooseForChat, replies, say, signIn, startBrowser } from "../support/browser.ts";
import { openChat, startFleet, startMachine } from "../support/fleet.ts";
import { addMachines } from "../support/many.ts";
import { expectTouchable, PHONE } from "../support/touch.ts";

async function openApp(context, fleetOptions = {}, browserOptions = {}) {
  const [browser, fleet] = await Promise.all([
    startBrowser(context, browserOptions),
    startFleet(fleetOptions),
  ]);
  const home = new URL(`machines/${fleet.machine.id}`, fleet.hub.url).href;
  const page = await browser.open(home);
  await signIn(page, fleet.hub.key);
  await box(page).waitFor();
  return { ...fleet, browser, page, home };
}

const box = (page) => page.getByRole("textbox", { name: "Message" });
const button = (page, name) => page.getByRole("button", { name, exact: true });
const holds = (page, text) => expect.poll(() => box(page).inputValue()).toBe(text);
const chips = (page) => page.getByRole("list", { name: "Attachments" }).innerText();
const sent = (page) => page.getByRole("log").getByRole("article", { name: "Your message" }).allInnerTexts();
const lastRequest = (model) => JSON.stringify(model.requests.at(-1).body.messages);
const pick = (page, name) =>
  page
    .locator("input[type=file]")
    .setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(`inside ${name}`) });

/** All that the browser has stored: the text of its two storages, and how many files. */
const stored = (page) =>
  page.evaluate(async () => {
    const result = (request) =>
      new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const exists = (await indexedDB.databases()).length > 0;
    const database = exists && (await result(indexedDB.open("attachments")));
    const files = database ? await result(database.transaction("files").objectStore("files").count()) : 0;
    return { text: JSON.stringify([localStorage, sessionStorage]), files };
  });

test("a new chat keeps the settings, and no text after a command is lost", async (context) => {
  const { hub, machine, model, page } = await openApp(context);
  const connection = await hub.connect();
  const session = `machine_${machine.id}_abc1`;
  await connection.call("session.create", { session, kind: "agent", mode: "plan" });
  const chat = await openChat(connection, machine, session);
  await chat.call("session.configure", { id: "set", model: "local/other", effort: "high" });
  await page.goto(new URL(`chats/${session}`, hub.url).href);
  const settings = () =>
    page
      .getByRole("group", { name: "Composer" })
      .locator("select")
      .evaluateAll((all) => all.map(({ value }) => value));
  await expect.poll(settings).toEqual(["plan", "local/other", "high"]);

  await chooseForChat(page, "New chat here");
  await page.waitForURL((url) => !url.href.endsWith(session));
  await expect.poll(settings).toEqual(["plan", "local/other", "high"]);
  model.reply("Fresh.");
  const second = page.url();
  await pick(page, "along.txt");
  await say(page, "/new look at the disk");
  await expect.poll(() => replies(page)).toEqual(["Fresh."]);
  expect(page.url()).not.toBe(second);
  expect(model.requests[0].body.model).toBe("other");
  expect(lastRequest(model)).toMatch(/plan mode.*look at the disk/);
  expect(lastRequest(model)).toContain("inside along.txt");

  await say(page, "/help me with nginx");
  await button(page, "Close").click();
  await holds(page, "me with nginx");
  await say(page, "/model nowhere/model");
  await page.getByText('has no provider "nowhere"').waitFor();
  await holds(page, "/model nowhere/model");

  machine.write({ "notes.txt": "", "notes.md": "" });
  await box(page).fill("read @notes.txt");
  await page.getByRole("option", { name: "notes.txt" }).waitFor();
  for (const _letter of "s.txt") await box(page).press("ArrowLeft");
  await page.getByRole("listbox").waitFor({ state: "detached" });
  model.reply("Read.");
  await box(page).press("Enter");
  await expect.poll(() => replies(page)).toEqual(["Fresh.", "Read."]);
  expect((await sent(page)).at(-1)).toMatch(/^read @notes.txt\n/);

  machine.write({ "sub/file": "" });
  const asked = { kind: "ask", mode: "manual", directory: join(machine.work, "sub") };
  await connection.call("session.create", { session: `${session}2`, ...asked });
  await page.goto(new URL(`chats/${session}2`, hub.url).href);
  await expect.poll(settings).toContain("manual");
  await chooseForChat(page, "New chat here");
  await page.waitForURL((url) => !url.href.endsWith(`${session}2`));
  const [newest] = await connection.call("chats.list", {});
  expect(newest).toMatchObject({ kind: "agent", directory: asked.directory });
});

test("two windows begin one chat, and Stop hands its queue back with the files", async (context) => {
  const { machine, model, browser, page, home } = await openApp(context);
  const other = await browser.open(home);
  await box(page).fill("!echo one");
  await box(other).fill("!echo two");
  // Neither may hear of the other's chat before it has sent.
  await page.evaluate(() => {
    const send = () => document.querySelector("[aria-label=Send]").click();
    window.signal = Object.assign(new BroadcastChannel("send"), { onmessage: send });
  });
  await other.evaluate(() => {
    new BroadcastChannel("send").postMessage("");
    document.querySelector("[aria-label=Send]").click();
  });
  for (const window of [page, other]) {
    await expect.poll(async () => (await sent(window)).sort()).toEqual(["!echo one", "!echo two"]);
    expect(await window.getByText("Sending…").count()).toBe(0);
  }

  await box(page).fill("!echo three");
  await holds(other, "!echo three");
  await box(other).fill("!echo three times");
  await holds(page, "!echo three times");
  await box(other).press("Enter");
  await holds(page, "");
  // Writing over what the first window typed gives each a draft of its own.
  await box(page).fill("typed first");
  await holds(other, "typed first");
  await box(other).fill("typed second");
  await expect.poll(async () => (await stored(page)).text).toMatch(/^(?=.*typed first)(?=.*typed second)/);
  await Promise.all([page.reload(), other.reload()]);
  await holds(other, "typed second");
  await holds(page, "typed first");
  await other.close();

  model.holdAfter("half");
  await say(page, "go");
  await expect.poll(() => replies(page)).toEqual(["half"]);
  await say(page, "!touch queued");
  await pick(page, "log.txt");
  await say(page, "see the log");
  await expect.poll(() => button(page, "Withdraw").count()).toBe(2);
  await page.reload();
  await box(page).fill("and this");
  await button(page, "Stop").click();
  await page.getByText("Stopped.", { exact: true }).waitFor();
  await holds(page, " !touch queued\n\nsee the log\n\nand this");
  model.reply("Seen.");
  await box(page).press("Enter");
  await expect.poll(() => replies(page)).toEqual(["half", "Seen."]);
  expect(lastRequest(model)).toContain("inside log.txt");
  expect(existsSync(join(machine.work, "queued"))).toBe(false);
  await button(page, "Edit").first().click();
  await holds(page, "!touch queued");
});

test("files and a refused message outlast the tab, and go at sign-out", async (context) => {
  const { hub, machine, model, browser, page: first, home } = await openApp(context);
  machine.write({ "picked.txt": "inside picked.txt" });
  await first.locator("input[type=file]").setInputFiles(join(machine.work, "picked.txt"));
  const dataTransfer = await first.evaluateHandle(() => {
    const held = new DataTransfer();
    held.items.add(new File(["inside dropped.txt"], "dropped.txt"));
    return held;
  });
  await first.getByRole("heading", { level: 1 }).dispatchEvent("dragover", { dataTransfer });
  await first.getByText("Drop to attach").waitFor();
  await first.getByRole("heading", { level: 1 }).dispatchEvent("drop", { dataTransfer });
  await first.getByRole("link", { name: "Overview" }).click();
  await first.getByRole("link", { name: "Chat", exact: true }).click();
  await expect.poll(async () => (await stored(first)).files).toBe(2);
  machine.write({ "picked.txt": "changed on the disk since" });
  await first.reload();
  await expect.poll(() => chips(first)).toMatch(/picked.txt[\s\S]*dropped.txt/);

  machine.configure({ remote: { roots: [] } });
  await say(first, "a refused wish");
  await button(first, "Retry").waitFor();
  const page = await browser.open(home);
  await first.close();
  machine.configure({});
  await button(page, "Edit").click();
  await holds(page, "a refused wish");
  model.reply("Granted.");
  await say(page, "a better wish");
  await expect.poll(() => replies(page)).toEqual(["Granted."]);
  expect(lastRequest(model)).toMatch(/inside picked.txt.*inside dropped.txt/);
  await expect.poll(() => stored(page)).toEqual({ text: expect.not.stringContaining("wish"), files: 0 });

  const tooLong = `/rename ${"long ".repeat(300)}title`;
  await say(page, tooLong);
  await page.getByRole("alert").waitFor();
  await holds(page, tooLong);

  async function leaveDraft() {
    await pick(page, "private.txt");
    await box(page).fill("private words");
    await expect.poll(async () => (await stored(page)).files).toBe(1);
  }
  const nothing = { text: expect.not.stringContaining("private"), files: 0 };
  await leaveDraft();
  // The sign-in ends with no sign-out, and someone else comes.
  await page.context().clearCookies();
  await page.reload();
  await signIn(page, await hub.addUser("dev", "--allow", "run"));
  await holds(page, "");
  await expect.poll(() => stored(page)).toEqual(nothing);
  await leaveDraft();
  // The tab that has the draft must not save it again.
  const last = await browser.open(home);
  await last.getByRole("button", { name: "Account:" }).click();
  await Promise.all([last.waitForEvent("load"), last.getByRole("menuitem", { name: "Sign out" }).click()]);
  await button(page, "Use an API key").waitFor();
  expect(await stored(page)).toEqual(nothing);
});

test("a password that is asked for gets the keyboard, and the draft waits", async (context) => {
  const { hub, machine, model, page } = await openApp(context);
  const env = { FARHAND_MACHINE_PASSWORD: "open sesame" };
  const machines = [machine, await startMachine(hub, "beta", { model })];
  await box(page).fill("my draft");
  await Promise.all(machines.map((one) => one.start(["connect", "password", "set"], { env }).exited));
  await page.reload();
  async function unlock(hostname) {
    await page.getByLabel(`Password for ${hostname}`).waitFor();
    await page.keyboard.type("open sesame");
    expect((await stored(page)).text).not.toContain("sesame");
    await page.keyboard.press("Enter");
    await expect.poll(() => box(page).evaluate((field) => field === document.activeElement)).toBe(true);
  }
  await unlock("alpha");
  await holds(page, "my draft");

  model.call("ask_agent", { hostname: "beta", prompt: "Up?" });
  model.reply("Up.");
  model.reply("Done.");
  await page.keyboard.press("Enter");
  await unlock("beta");
  await expect.poll(() => replies(page)).toEqual(["Done."]);
});

test("on a phone: new lines, the title, Copy, rows that say what happened, a readable plan, and room for a finger", async (context) => {
  const { hub, model, page, home } = await openApp(context, { config: { mode: "plan" } }, PHONE);
  await addMachines(hub, 29);
  model.call("propose_plan", { plan: "1. Write **the file**" });
  model.call("file_write", { path: "a.txt", content: "a" });
  model.call("read_file", { path: "missing.txt" });
  model.call("execute_command", { command: "touch made" });
  model.reply("Done.");
  await box(page).fill("two");
  await box(page).press("Enter");
  await box(page).pressSequentially("lines");
  await holds(page, "two\nlines");
  await button(page, "Send").tap();
  await button(page, "Carry out in edit mode").click();
  const rows = () =>
    page
      .getByRole("log")
      .locator("button[aria-expanded]")
      .allInnerTexts()
      .then((all) => all.map((row) => row.replace(/\s+/g, " ")));
  await expect
    .poll(rows)
    .toEqual([
      "Proposed a plan",
      "Wrote a.txt",
      "Could not read missing.txt Failed",
      "Wants to run touch made Waiting",
    ]);
  expect(await page.getByRole("article", { name: "Proposed plan" }).locator("strong").innerText()).toBe(
    "the file",
  );
  await expectTouchable(page);
  await expect
    .poll(async () => {
      if (await button(page, "Deny").isVisible()) await button(page, "Deny").click({ timeout: 1_000 });
      return replies(page);
    })
    .toEqual(["Done."]);
  expect((await rows()).at(-1)).toBe("Did not run touch made Denied");
  await page.locator("header").getByText("two lines").waitFor();
  const opacity = (control) => getComputedStyle(control.closest("div")).opacity;
  expect(await button(page, "Copy the reply").evaluate(opacity)).toBe("1");
  await expectAccessible(page);

  for (const opener of ["Share chat", "Actions for this chat", "Menu"]) {
    await button(page, opener).tap();
    await page.locator("dialog, [role=menu]").waitFor();
    await expectTouchable(page);
    await page.keyboard.press("Escape");
  }
  const places = [
    "machines",
    "fleet",
    "inbox",
    "account",
    "workspace",
    "admin/people",
    "admin/models",
    "admin/usage",
  ];
  for (const place of [`${home}/overview`, ...places]) {
    await page.goto(new URL(place, hub.url).href);
    await page.getByRole("heading", { level: 1 }).waitFor();
    await page.getByLabel("Loading").first().waitFor({ state: "detached" });
    await expectTouchable(page);
  }
});
