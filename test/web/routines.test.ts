import { expect, test } from "vitest";
import { parse } from "yaml";
import { expectAccessible } from "../support/accessibility.ts";
import { signIn, startBrowser } from "../support/browser.ts";
import { openChat, startMachines } from "../support/fleet.ts";
import { addMachines } from "../support/many.ts";
import { needSandbox } from "../support/programs.ts";
import { startWebhook } from "../support/webhook.ts";

const button = (within, name) => within.getByRole("button", { name, exact: true });
const region = (page, name) => page.getByRole("region", { name, exact: true });
const article = (page, name) => page.getByRole("article", { name });
const sees = (within, text) => within.getByText(text).first().waitFor();

async function start(context, hostnames, path) {
  const [browser, fleet] = await Promise.all([
    startBrowser(context, { timezoneId: "Europe/Berlin" }),
    startMachines(hostnames),
  ]);
  const page = await browser.open(fleet.hub.url + path);
  await signIn(page, fleet.hub.key);
  return { ...fleet, page };
}

/** By its label, what is said to be wrong with each field. */
function problems(page) {
  return page
    .locator("[aria-invalid]")
    .evaluateAll((fields) =>
      Object.fromEntries(
        fields.map((field) => [
          field.ariaLabel ?? field.labels[0].textContent,
          document.getElementById(field.getAttribute("aria-describedby")).textContent,
        ]),
      ),
    );
}

test("a schedule is added with its trial, run, paused, resumed after its access has ended, and removed", async (context) => {
  needSandbox(context);
  const { hub, machines, page } = await start(context, ["web-1", "web-2"], "fleet");
  for (const machine of machines) machine.write({ state: "nginx up\n" });
  machines[1].setRules({ deny: ["execute_command(cat *)"] });
  await button(page, "All").waitFor();
  await addMachines(hub, 20);
  await page.goto(`${hub.url}fleet`);
  await page.getByRole("link", { name: "Schedules" }).click();
  await button(page, "Add a schedule").click();
  expect(await page.locator("aside [aria-current]").allTextContents()).toEqual(["Fleet"]);
  const form = page.getByRole("dialog");
  await button(form, "web-2").waitFor();
  expect(await form.getByLabel("Time zone").inputValue()).toBe("Europe/Berlin");
  const fill = async (values) => {
    for (const [label, value] of Object.entries(values))
      await form.getByLabel(label, { exact: true }).fill(value);
  };
  await button(form, "Run a command").click();
  await fill({
    Name: "my units",
    Machines: "db",
    "Cron expression": "61 * * * *",
    "Time zone": "Mars",
    Webhook: "slack",
  });
  await button(form, "Add it and try it").click();
  await expect
    .poll(() => problems(page))
    .toEqual({
      Name: expect.stringContaining("63 letters"),
      Machines: expect.stringContaining('"db"'),
      Command: "Fill this in.",
      "Cron expression": expect.stringContaining("is not a cron expression"),
      "Time zone": expect.stringContaining("is not a time zone"),
      Webhook: expect.stringContaining("https://"),
    });
  await expectAccessible(page);
  await page.keyboard.press("Escape");
  await button(page, "Add a schedule").click();
  expect(await form.getByLabel("Name").inputValue()).toBe("my units");
  await form.getByLabel("When").selectOption("Mondays at 07:00");
  expect(await form.getByLabel("Cron expression").inputValue()).toBe("0 7 * * mon");
  await fill({
    Name: "Units",
    Machines: "web-*",
    Command: "cat state",
    "Time zone": "Asia/Tokyo",
    Webhook: "",
  });
  await fill({ "Cron expression": "0 0 29 2 *" });
  await sees(form, "2 machines: web-1, web-2");
  await button(form, "Add it and try it").click();
  await sees(region(page, "The trial"), "nginx up");
  await sees(region(page, "The trial"), "Something was refused on web-2");
  await sees(region(page, "History"), "done");
  await expectAccessible(page);
  expect(await hub.api("schedules.list")).toMatchObject([
    { name: "units", machines: "web-*", command: "cat state", cron: "0 0 29 2 *", time_zone: "Asia/Tokyo" },
  ]);

  machines[0].write({ state: "nginx down\n" });
  await button(page, "Run now").click();
  await region(page, "History").getByRole("row", { name: "changed" }).getByRole("link").click();
  await sees(page, "One of your schedules");
  await page.getByRole("link", { name: "Inbox 1" }).click();
  await article(page, "units: changed on web-1").getByRole("link", { name: "Open the run" }).click();
  await page.getByRole("link", { name: "schedules" }).click();
  await button(article(page, "units"), "Pause").click();
  await sees(article(page, "units"), "Paused");

  const { id, key } = await hub.api("keys.create", { name: "short-lived" });
  await hub.api("schedules.update", { name: "units", paused: false }, key);
  await hub.api("keys.revoke", { key: id });
  await sees(article(page, "units"), "the key or sign-in that it worked with has ended");
  await expectAccessible(page);
  await button(page, "Resume").click();
  await sees(article(page, "units"), "Active");
  await button(page, "Remove").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await sees(page, "No schedules yet");
  expect(await hub.api("schedules.list")).toEqual([]);
});

test("a trigger's URL is shown once, and its notices stand below the cards as plain text", async (context) => {
  const [{ hub, machines, page }, webhook] = await Promise.all([
    start(context, ["a"], "admin/agents"),
    startWebhook(),
  ]);
  const [machine] = machines;
  await button(page, "Allow a host").click();
  await page.getByLabel("Host", { exact: true }).fill(webhook.url);
  await hub.api("webhooks.allow", { hosts: ["added.example.com"] });
  await button(page, "Allow").click();
  await sees(region(page, "Webhook hosts"), webhook.host);
  await button(page, "Remove added.example.com").click();
  await expect.poll(() => hub.api("webhooks.hosts")).toEqual({ hosts: [webhook.host] });
  await expectAccessible(page);

  await page.goto(`${hub.url}triggers`);
  await button(page, "Add a trigger").click();
  await page.getByLabel("Name").fill("pages");
  await button(page, "All").click();
  await page.getByLabel("What the agent is to do").fill("Find the cause.");
  await page.getByLabel("Webhook").fill(webhook.url);
  await button(page, "Add the trigger").click();
  async function copy(name) {
    await button(page, name).click();
    return page.evaluate(() => navigator.clipboard.readText());
  }
  const url = await copy("Copy the URL");
  expect(parse(await copy("Copy the receiver"))).toEqual({
    receivers: [{ name: "pages", webhook_configs: [{ url }] }],
  });
  await expectAccessible(page);
  await button(page, "Done").click();
  await page.getByRole("link", { name: "pages" }).click();
  await sees(page, "Nothing has been sent to it yet");
  expect(await page.content()).not.toContain(url);

  machine.model.call("execute_command", { command: "touch it" });
  await (await openChat(await hub.connect(), machine)).send("go");
  await page.getByRole("link", { name: "Inbox 1" }).click();
  await button(page, "Allow").waitFor();
  const place = await button(page, "Allow").boundingBox();
  const finding = "**Full.** <img src=x> [fix](https://example.com)";
  machine.model.reply(finding);
  webhook.answers.push(404, 404);
  const fire = (body) => hub.request(url, { as: null, method: "POST", body });
  await fire({ title: "DiskFull", host: "a" });
  const found = article(page, "on a");
  await sees(found, "Its webhook failed");
  await fire({ title: "Stray", host: "elsewhere" });
  await article(page, "fits no machine").getByRole("link", { name: "Open your triggers" }).waitFor();
  await page.getByRole("link", { name: "Inbox 3" }).waitFor();
  expect(await found.getByText(finding, { exact: true }).count()).toBe(1);
  expect(await button(page, "Allow").boundingBox()).toEqual(place);
  await expectAccessible(page);
  await article(page, "fits no machine").getByRole("button", { name: "Dismiss" }).click();
  await page.getByRole("link", { name: "Inbox 2" }).waitFor();
  await found.getByRole("link", { name: "Continue the chat" }).click();
  await sees(page.getByRole("article", { name: "Reply" }), "Full.");

  // More than the hub gives at a time.
  await hub.query(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 120)
    INSERT INTO notices (id, workspace_id, user_id, at, title, body, page, hub_url, dismissed, pushed, attempts, routine_id, number, outlasts_access)
    SELECT 'old-' || i, workspace_id, user_id, at - i, 'Old', '', 'triggers', hub_url, 0, 1, 0, 'old', i, 0 FROM n, notices WHERE dismissed = 0`);
  await page.goto(`${hub.url}inbox`);
  await page.getByRole("link", { name: "Inbox 99+" }).waitFor();
  await button(page, "Dismiss all").click();
  await page.getByRole("link", { name: "Inbox 1", exact: true }).waitFor();
  expect(await hub.api("notices.list")).toEqual([]);
});
