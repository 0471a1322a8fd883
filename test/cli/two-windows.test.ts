import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { chooseForChat, replies, say, signIn, startBrowser } from "../support/browser.ts";
import { becomes, lendModel, startFleet } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startProxy } from "../support/proxy.ts";
import { KEYS, openTerminal } from "../support/terminal.ts";

async function startWithPage(context) {
  const [browser, fleet] = await Promise.all([startBrowser(context), startFleet()]);
  const proxy = await startProxy(fleet.hub);
  const page = await browser.open(proxy.url);
  await signIn(page, fleet.hub.key);
  await page.getByText(/^Edit mode/).waitFor();
  return { ...fleet, page, proxy };
}

test("the terminal and the browser are two windows on one session", async (context) => {
  const { hub, machine, model, page } = await startWithPage(context);
  await lendModel(hub, model, { id: "lent-id" });
  const terminal = openTerminal(machine, ["chat"]);
  await terminal.shows("edit mode");
  const first = model.holdAfter("Streaming to both");
  terminal.say("Started in the terminal");
  await page.getByRole("navigation", { name: "Agents" }).getByText("Started in the terminal").click();
  await expect.poll(() => replies(page)).toEqual(["Streaming to both"]);
  await terminal.shows("Streaming to both");

  await say(page, "Steered from the browser");
  await terminal.shows("Queued: Steered from the browser");
  await page.getByText("Queued ·").waitFor();
  model.call("execute_command", { command: "touch one" });
  model.call("execute_command", { command: "touch two" });
  const last = model.holdAfter("Until stopped");
  await first.finish(".");

  const card = page.getByRole("region", { name: "Approval" });
  await terminal.shows("$ touch one");
  terminal.say("Steered from the terminal");
  await page.getByText("Steered from the terminal").waitFor();
  await card.getByRole("button", { name: "Allow", exact: true }).click();
  await terminal.shows("Allowed by ops");
  await terminal.loses("$ touch one");
  await card.getByText("touch two", { exact: true }).waitFor();
  expect(JSON.stringify(model.requests[2].body.messages)).toMatch(
    /Steered from the browser.*Steered from the terminal/,
  );
  await terminal.choose("Deny\n");
  await card.waitFor({ state: "detached" });
  expect(["one", "two"].map((name) => existsSync(join(machine.work, name)))).toEqual([true, false]);
  await terminal.shows("ops › Steered from the browser");
  await terminal.shows("Until stopped");
  await page.getByRole("button", { name: "Stop" }).click();
  await last.hungUp();
  await terminal.shows("Stopped.");

  terminal.say("/model hub/lent");
  await expect.poll(() => page.getByLabel("Model").inputValue()).toBe("hub/lent");
  await page.getByLabel("Model").selectOption({ label: "on the device: local/scripted" });
  await page.getByLabel("Effort").selectOption("high");
  await terminal.shows("local/scripted · high effort");
  terminal.say("/effort low");
  await expect.poll(() => page.getByLabel("Effort").inputValue()).toBe("low");
  model.reply("A summary.");
  await say(page, "/compact");
  await terminal.shows("was summarised");
  await say(page, "/rename Two windows");
  await terminal.shows(" · Two windows");
  await chooseForChat(page, "Delete");
  await page.getByRole("button", { name: "Delete", exact: true }).click();
  await terminal.shows("was deleted");
});

test("/remote shares a session outside the roots until its terminal exits", async (context) => {
  const { machine, model, page } = await startWithPage(context);
  const terminal = openTerminal(machine, ["chat"], { cwd: machine.home, cols: 160 });
  await terminal.shows("edit mode");
  model.reply("Said in private.");
  terminal.say("Private");
  await terminal.shows("Said in private.");
  terminal.say("/remote On the road");
  await terminal.shows("Shared until you leave: http");
  const link = page.getByRole("link", { name: "On the road" });
  await link.click();
  model.reply("Said in the open.");
  await say(page, "From my phone");
  await expect.poll(() => replies(page)).toEqual(["Said in private.", "Said in the open."]);
  terminal.type(KEYS.ctrlC);
  await link.waitFor({ state: "detached" });
});

test("the composer completes files and commands, and sends attachments", async (context) => {
  const { machine, model, page } = await startWithPage(context);
  machine.write({ "src/server.conf": "listen 80\n" });
  const box = page.getByRole("textbox", { name: "Message" });
  const menu = page.getByRole("listbox");
  await box.fill("/");
  await expect
    .poll(() => menu.textContent())
    .toMatch(/^\/new.*\/rename.*\/model.*\/mode.*\/help.*On the device\/compact.*\/undo/);
  await box.fill("/mode");
  await box.press("Enter");
  await page.getByRole("dialog").getByRole("button", { name: "Manual" }).click();
  await page.getByText("ops switched to manual mode.").waitFor();
  await say(page, "/mode edit");
  await page.getByText("ops switched to edit mode.").waitFor();

  const picker = page.locator("input[type=file]");
  await picker.setInputFiles({ name: "huge.bin", mimeType: "text/plain", buffer: Buffer.alloc(10_000_001) });
  await page.getByText("huge.bin is 10.1 MB, and an attachment can be 10 MB.").waitFor();
  await picker.setInputFiles({
    name: "wish.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("port 81, please"),
  });
  await box.fill("Change @srvconf");
  await menu.getByText("src/server.conf").waitFor();
  await box.press("Enter");
  expect(await box.inputValue()).toBe("Change @src/server.conf ");
  model.call("file_edit", { path: "src/server.conf", old_text: "80", new_text: "81" });
  model.reply("Changed.");
  await box.press("Enter");
  await page.getByText("+listen 81").waitFor();
  await page.getByText("Changed.", { exact: true }).waitFor();
  await page.getByText("wish.txt (15 B)").waitFor();
  expect(JSON.stringify(model.requests[0].body.messages)).toMatch(/listen 80.*port 81, please/);
  await say(page, "/undo");
  await page.getByRole("note", { name: "Report" }).getByText("Restored").waitFor();
  expect(readFileSync(join(machine.work, "src/server.conf"), "utf8")).toBe("listen 80\n");
});

test("a message whose acknowledgement is lost runs once, and a rename waits for its machine", async (context) => {
  useProcesses("daemon");
  const { hub, machine, model, page, proxy } = await startWithPage(context);
  model.reply("One.");
  await say(page, "First");
  await expect.poll(() => replies(page)).toEqual(["One."]);
  model.reply("Two.");
  proxy.swallow("from hub");
  await say(page, "Second");
  await expect.poll(() => model.requests.length).toBe(2);
  proxy.cut();
  proxy.restore();
  await expect.poll(() => replies(page)).toEqual(["One.", "Two."]);

  await machine.crash();
  await becomes(await hub.connect(), machine, false);
  await chooseForChat(page, "Rename");
  await page.getByLabel("Title").fill("While it was down");
  await page.keyboard.press("Enter");
  await expect.poll(() => page.title()).toContain("While it was down");
  await machine.restart();
  const [{ id }] = JSON.parse(await machine.succeed("sessions", "list", "--json"));
  await expect
    .poll(() => machine.succeed("sessions", "show", id, "--json"))
    .toContain('"title":"While it was down"');
  expect(model.requests).toHaveLength(2);
});
