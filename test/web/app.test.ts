import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectAccessible } from "../support/accessibility.ts";
import { chooseForChat, holdClock, replies, say, signIn, startBrowser } from "../support/browser.ts";
import { openChat, startFleet, startMachines } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const link = (page, name) => page.getByRole("link", { name });
const sees = (page, text) => page.getByText(text).first().waitFor();
const box = (page) => page.getByRole("textbox", { name: "Message" });

async function withPage(context, starting) {
  const [browser, fleet] = await Promise.all([startBrowser(context), starting]);
  const page = await browser.open(fleet.hub.url);
  await signIn(page, fleet.hub.key);
  await link(page, "Fleet").waitFor();
  return { ...fleet, browser, page };
}

test("machines are listed live and searched, and each has an inspector", async (context) => {
  useProcesses("daemon");
  const {
    hub,
    machines: [web, db],
    page,
  } = await withPage(context, startMachines(["web-1", "db-1"], { config: { sandbox: "off" } }));
  await sees(page, "2 of 2 online");
  await db.crash();
  await sees(page, "1 of 2 online");
  await expectAccessible(page);
  const found = page.getByRole("navigation", { name: "Machines found" }).getByRole("link");
  await found.getByText("web-1").click();
  await page
    .getByRole("figure", { name: "Memory" })
    .getByText(/^\d.* GiB$/)
    .waitFor();
  expect(await page.getByRole("region", { name: "Limits" }).innerText()).toMatch(
    new RegExp(`${web.work}[\\s\\S]*Sandbox\\s+None: `),
  );
  await expectAccessible(page);
  await button(page, "Edit").click();
  await page.getByLabel("Labels").fill("env = prod, role=web");
  await button(page, "Save").click();
  await page.getByRole("region", { name: "Machine" }).getByText("env=prod").waitFor();

  web.setRules({ deny: ["execute_command(rm *)"] });
  const dev = await hub.addUser("dev", "--allow", "run");
  await hub.api("exec", { machines: "web-1", command: "echo by ops" });
  await hub.api("exec", { machines: "web-1", command: "rm nothing" }, dev);
  await link(page, "Audit log").click();
  const decisions = page.getByRole("list", { name: "Decisions" }).getByRole("listitem");
  await expect
    .poll(() => decisions.allInnerTexts())
    .toMatchObject(
      [/Deny[\s\S]*rm nothing[\s\S]*dev/, /Allow[\s\S]*echo by ops/].map((pattern) =>
        expect.stringMatching(pattern),
      ),
    );
  await expectAccessible(page);
  await button(page, "Denied").click();
  await expect.poll(() => decisions.count()).toBe(1);

  await link(page, "Machines").click();
  await page.getByLabel("Search machines").fill("PROD web");
  await expect.poll(() => found.allInnerTexts()).toEqual([expect.stringContaining("web-1")]);
  await link(page, "offline db-1").click();
  await link(page, "Overview").click();
  await sees(page, "db-1 is offline");
});

test("a machine shows its audit log and directories only as far as the caller may know them", async () => {
  const { hub, machine } = await startFleet({ trusted: false });
  machine.write({ "app/main.c": "", ".hidden/x": "" });
  for (const folder of ["app", machine.home]) await machine.succeed("trust", folder);
  await machine.succeed("chat", "-p", "!echo listed");
  machine.configure({ remote: { roots: [join(machine.work, "app")] } });
  for (let line = 0; line < 3; line++) await hub.api("exec", { machines: "alpha", command: `echo ${line}` });
  const [owner, other] = [await hub.connect(), await hub.connect(await hub.addUser("dev", "--allow", "run"))];
  const ask = (who, method, more = {}) => who.call(method, { machine: machine.id, ...more });

  const { entries } = await ask(owner, "audit.read");
  expect(entries.map(({ subject }) => subject)).toEqual(["echo 2", "echo 1", "echo 0"]);
  expect((await ask(owner, "audit.read", { before: entries[1].n })).entries).toEqual([entries[2]]);
  expect((await ask(other, "audit.read")).entries).toEqual([]);
  expect((await ask(owner, "directories.list")).entries).toMatchObject([
    {},
    { path: machine.home, refusal: expect.stringContaining("outside remote.roots") },
  ]);
  expect((await ask(other, "directories.list")).entries).toEqual([{ path: join(machine.work, "app") }]);
  expect(await ask(owner, "directories.list", { path: ".." })).toMatchObject({
    entries: [],
    here: { refusal: expect.stringContaining("outside") },
  });
});

test("an agent chat starts in a chosen directory, shows its state, and is found, exported and deleted", async (context) => {
  const { machine, model, page } = await withPage(context, startFleet({ trusted: false }));
  machine.write({ "shop/app/index.js": "" });
  await machine.succeed("trust", "shop");
  await button(page, "New chat on alpha").click();
  await page.getByRole("button", { name: `refused ${machine.work}` }).click();
  await page
    .getByRole("dialog")
    .getByText(/it is not trusted/)
    .waitFor();
  expect(await button(page, "Start the chat here").isDisabled()).toBe(true);
  await expectAccessible(page);
  await button(page, "Up").click();
  await button(page, join(machine.work, "shop")).click();
  await button(page, "app").click();
  await button(page, "Manual").click();
  await button(page, "Start the chat here").click();
  await page.locator("header").getByText(join(machine.work, "shop/app")).waitFor();
  expect(await page.getByLabel("Mode", { exact: true }).inputValue()).toBe("manual");

  const first = model.holdAfter("Here:\n\n```js\nconst größe = 1;\n```\n\nSo: ");
  model.call("ask_user", { question: "More?" });
  await say(page, "Tidy up");
  await page.locator(".hljs-keyword").getByText("const").waitFor();
  await say(page, "And ask");
  await sees(page, "Queued");
  await box(page).fill("half a thought");
  await page.reload();
  expect(await box(page).inputValue()).toBe("half a thought");
  await link(page, "Inbox").click();
  await link(page, "Tidy up running").waitFor();
  await first.finish("Done.");
  await link(page, "Tidy up waiting").waitFor();
  model.reply("That is all.");
  await page.getByLabel("Your answer").fill("No");
  await button(page, "Answer").click();
  await link(page, "Tidy up unread").waitFor();

  await page.keyboard.press("Control+k");
  await page.getByRole("combobox", { name: "Search" }).fill("100%_");
  await sees(page, "Nothing matches.");
  await page.getByRole("combobox", { name: "Search" }).fill("GRÖßE");
  await page.getByRole("option", { name: "Tidy up" }).waitFor();
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await sees(page, "That is all.");
  await link(page, "Tidy up unread").waitFor({ state: "detached" });
  await expectAccessible(page);

  const [download] = await Promise.all([page.waitForEvent("download"), chooseForChat(page, "Export")]);
  expect(download.suggestedFilename()).toBe("Tidy-up.md");
  expect(readFileSync(await download.path(), "utf8")).toMatch(
    /^# Tidy up[\s\S]*> Tidy up[\s\S]*const größe[\s\S]*That is all.\n$/,
  );
  const clock = await holdClock(page);
  await chooseForChat(page, "Delete");
  expect(await button(page, "Delete").isDisabled()).toBe(true);
  await clock.release();
  await button(page, "Delete").click();
  await link(page, "Tidy up").waitFor({ state: "detached" });
  await page.locator("h1").click();
  await page.keyboard.type("gf");
  await page.getByRole("heading", { name: "Fleet" }).waitFor();
});

test("files are pasted and dropped, and a long chat is drawn from its end", async (context) => {
  const { hub, machine, model, page } = await withPage(context, startFleet());
  const chat = await openChat(await hub.connect(), machine);
  for (let turn = 1; turn <= 45; turn++) {
    model.reply(`Reply ${turn}.`);
    await chat.send(`Message ${turn}`);
    await chat.has(turn, "done");
  }
  await page.reload();
  await sees(page, "Reply 45.");
  expect(await replies(page)).not.toContain("Reply 1.");
  await page.getByText("Reply 45.").hover();
  const scrollUp = () => page.mouse.wheel(0, -2_000).then(() => replies(page));
  const all = Array.from({ length: 45 }, (_, at) => `Reply ${at + 1}.`);
  await expect.poll(scrollUp).toEqual(all);

  // Here the top of the chat never leaves the view, as when someone scrolls faster than it is drawn.
  const usual = page.viewportSize();
  await page.setViewportSize({ width: 800, height: 6_000 });
  await page.reload();
  await expect.poll(() => replies(page)).toEqual(all);
  await page.setViewportSize(usual);

  await page.reload();
  await sees(page, "Reply 45.");
  const [download] = await Promise.all([page.waitForEvent("download"), chooseForChat(page, "Export")]);
  expect(readFileSync(await download.path(), "utf8").match(/^Reply/gm)).toHaveLength(45);

  await box(page).evaluate((textarea) => {
    const holding = (name) => {
      const data = new DataTransfer();
      data.items.add(new File([`inside ${name}`], name));
      return data;
    };
    textarea.dispatchEvent(
      new ClipboardEvent("paste", { clipboardData: holding("pasted.txt"), bubbles: true }),
    );
    setTimeout(() =>
      textarea.dispatchEvent(new DragEvent("drop", { dataTransfer: holding("dropped.txt"), bubbles: true })),
    );
  });
  await sees(page, "dropped.txt");
  model.reply("Both.");
  await box(page).press("Enter");
  await sees(page, "Both.");
  expect(JSON.stringify(model.requests.at(-1).body.messages.at(-1))).toMatch(
    /inside pasted.txt.*inside dropped.txt/,
  );
});

test("the inbox has the cards that wait for me on any machine, on a phone too, and nobody else's", async (context) => {
  const { hub, machines, page } = await withPage(context, startMachines(["web-1", "web-2"]));
  await page.setViewportSize({ width: 390, height: 800 });
  const dev = await hub.addUser("dev", "--allow", "run");
  const devs = await hub.connect(dev);
  machines[0].model.call("ask_user", { question: "For dev alone?" });
  await (await openChat(devs, machines[0])).send("Go");
  const running = hub.api("exec", { machines: "web-*", command: "touch made" }, dev);
  await button(page, "Menu").click();
  await link(page, "Inbox 2").click();
  await expect.poll(() => page.getByRole("checkbox").count()).toBe(2);
  await sees(page, "for dev");
  await expect.poll(() => devs.call("inbox.list", {})).toHaveLength(1);
  expect(await page.locator("main").innerText()).not.toContain("alone");
  await expectAccessible(page);
  await button(page, "Allow").click();
  expect((await running).groups).toMatchObject([{ status: "ok", hostnames: ["web-1", "web-2"] }]);
  await sees(page, "Nothing waits for you");
  for (const { work } of machines) expect(existsSync(join(work, "made"))).toBe(true);

  await button(page, "Menu").click();
  await button(page, "Account: ops").click();
  await page.getByRole("menuitem", { name: "Account" }).click();
  await page.getByRole("heading", { name: "Account", level: 1 }).waitFor();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
});

test("the sign-in, account and admin pages have no serious accessibility fault", async (context) => {
  const { hub, page } = await withPage(context, startFleet());
  const admin = ["agents", "people", "workspaces", "models", "usage", "keys", "sso", "audit"].map(
    (name) => `admin/${name}`,
  );
  for (const path of ["account", "workspace", "device", ...admin]) {
    await page.goto(hub.url + path);
    await page.getByRole("heading", { level: 1 }).waitFor();
    await page.getByRole("img", { name: "Loading" }).first().waitFor({ state: "detached" });
    await expectAccessible(page);
  }
  await page.context().clearCookies();
  await page.reload();
  await button(page, "Sign in").waitFor();
  await expectAccessible(page);
});
