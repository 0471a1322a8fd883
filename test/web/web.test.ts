import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROUTES } from "../../src/protocol/http.ts";
import { HTTP_API } from "../../src/protocol/routes/table.ts";
import { chooseForChat, replies, say, signIn, startBrowser } from "../support/browser.ts";
import { startFleet, startHub, startMachine } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

async function openApp(context, fleetOptions = {}, browserOptions = {}) {
  const browser = await startBrowser(context, browserOptions);
  const fleet = await startFleet(fleetOptions);
  const page = await browser.open(fleet.hub.url);
  await signIn(page, fleet.hub.key);
  // Where the app lands depends on how many machines there are, so a test may add more only after this.
  await page.waitForURL(`**/machines/${fleet.machine.id}`);
  return { ...fleet, browser, page };
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const conversation = (page) => page.getByRole("log").innerText();

test("the agent reads a file and runs a command on the machine that is open", async (context) => {
  const { hub, machine, model, page } = await openApp(context);
  for (const target of [await startMachine(hub, "beta", { model }), machine]) {
    const text = `On ${target.hostname}:  Zürich 🌍🌍🌍🌍 & «ok»\nsecond line`;
    target.write({ "note.txt": `this is ${target.hostname}` });
    model.step({
      calls: [
        ["read_file", { path: "note.txt" }],
        ["execute_command", { command: "pwd" }],
      ],
    });
    model.reply(text);
    await page.getByRole("link", { name: target.hostname }).click();
    await say(page, "look around");

    await expect.poll(() => replies(page)).toEqual([text]);
    await button(page, "Copy the reply").click();
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(text);
    expect(model.results()).toEqual([`this is ${target.hostname}`, `${target.work}\n`]);
    const card = page.getByRole("article", { name: "Tool read_file" });
    expect(await card.innerText()).not.toContain("this is");
    await card.getByRole("button", { expanded: false, name: "Read note.txt" }).click();
    expect(await card.locator("pre").allTextContents()).toEqual([
      "path: note.txt",
      `this is ${target.hostname}`,
    ]);
  }
  expect(model.requests).toHaveLength(4);
});

test("a reply outlives a reload and a killed hub, and stays readable while the machine is offline", async (context) => {
  useProcesses();
  const { hub, machine, model, browser, page } = await openApp(context);
  const reply = model.holdAfter("first, ");
  await say(page, "go");
  await expect.poll(() => replies(page)).toEqual(["first,"]);
  await page.reload();
  await expect.poll(() => replies(page)).toEqual(["first,"]);

  await hub.crash();
  await page.getByText("Reconnecting to the hub").waitFor();
  await reply.finish("second");
  await hub.restart();
  await expect.poll(() => replies(page)).toEqual(["first, second"]);
  const shown = await conversation(page);
  const second = await browser.open(page.url());
  await expect.poll(() => conversation(second)).toBe(shown);

  await machine.crash();
  await second.reload();
  await second.getByText("This is the hub's copy").waitFor();
  expect(await conversation(second)).toBe(shown);
  expect(model.requests).toHaveLength(1);
});

test("a killed daemon's turn is marked, and a message sent meanwhile waits for a retry", async (context) => {
  useProcesses("daemon");
  const { machine, model, page } = await openApp(context);
  model.holdAfter("half");
  await say(page, "go");
  await expect.poll(() => replies(page)).toEqual(["half"]);
  await machine.crash();
  await page.getByText("This is the hub's copy").waitFor();
  expect(await replies(page)).toEqual(["half"]);
  await say(page, "again");
  await button(page, "Retry").waitFor();
  await page.reload();

  await machine.restart();
  await page.getByText("Interrupted").waitFor();
  model.reply("whole");
  await button(page, "Retry").click();
  await expect.poll(() => replies(page)).toEqual(["half", "whole"]);
  expect(await page.getByRole("article", { name: "Your message" }).allTextContents()).toEqual([
    "go",
    "again",
  ]);
});

test("on a phone, approvals are answered, Stop stops, and errors are inline", async (context) => {
  const { machine, model, page } = await openApp(context, {}, { viewport: { width: 390, height: 800 } });
  model.call("execute_command", { command: `touch allowed # ${"wide ".repeat(40)}` });
  model.call("execute_command", { command: "touch denied" });
  const reply = model.holdAfter("and so on");
  await say(page, "go");
  await button(page, "Allow").click();
  await page.getByRole("region", { name: "Approval" }).getByText("touch denied", { exact: true }).waitFor();
  await page.getByLabel("Note").fill("not today");
  await button(page, "Deny").click();
  await expect.poll(() => replies(page)).toEqual(["and so on"]);
  expect(["allowed", "denied"].map((name) => existsSync(join(machine.work, name)))).toEqual([true, false]);
  expect(model.results()[1]).toContain("not today");

  await button(page, "Stop").click();
  await reply.hungUp();
  await page.getByText("Stopped.").waitFor();
  model.fail(400, "No such model");
  await say(page, "again");
  expect(await page.getByRole("log").getByRole("alert").innerText()).toContain("400: No such model");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);

  machine.configure({ mode: "manual" });
  await chooseForChat(page, "Start afresh");
  await page.getByText("Talk to the agent on alpha").waitFor();
  const composer = page.getByRole("group", { name: "Composer" });
  await expect.poll(() => composer.textContent()).toContain("Manual");
  machine.configure({ mode: "edit" });
  await say(page, "/new !echo afresh");
  await page.getByRole("log").getByText("afresh", { exact: true }).waitFor();
  await expect.poll(() => composer.textContent()).toContain("Manual");
  await button(page, "Menu").click();
  await page.getByRole("link", { name: "chat go" }).click();
  await expect.poll(() => replies(page)).toEqual(["and so on"]);
});

test("a plan is sent back, questioned and carried out, and a command is edited on its card", async (context) => {
  const { machine, model, page } = await openApp(context);
  model.call("propose_plan", { plan: "1. **Guess**" });
  model.call("ask_user", {
    question: "Which port?",
    options: [{ label: "80" }, { label: "8080", recommended: true }],
  });
  model.call("propose_plan", { plan: "1. Use 8080" });
  model.call("execute_command", { command: "touch original" });
  model.reply("Done.");
  await page.getByText("Edit mode").waitFor();
  await say(page, "/mode plan");
  await page.getByText("ops switched to plan mode.").waitFor();
  await say(page, "go");
  await page.getByLabel("Notes to send it back with").fill("Ask me first");
  await button(page, "Send back").click();
  await page.getByLabel("Something else").waitFor();
  await page.getByRole("button", { name: /8080.*Recommended/ }).click();
  await button(page, "Carry out in manual mode").click();
  await page.getByText(/runs? with the account's full rights/).waitFor();
  await button(page, "Edit the command").click();
  await page.getByLabel("Command", { exact: true }).fill("touch edited");
  await button(page, "Run this instead").click();

  await expect.poll(() => replies(page)).toEqual(["Done."]);
  await page.getByRole("group", { name: "Composer" }).getByText("Manual mode").waitFor();
  expect(await conversation(page)).toMatch(
    /Sent back by ops: Ask me first[\s\S]*Answered by ops: 8080[\s\S]*unconfined[\s\S]*Edited by ops/,
  );
  expect(["original", "edited"].map((name) => existsSync(join(machine.work, name)))).toEqual([false, true]);
});

test("a teammate's card has no Allow for them, and reaches the owner's window", async (context) => {
  const { hub, model, page: owners } = await openApp(context);
  const teammates = await (await startBrowser(context)).open(hub.url);
  await signIn(teammates, await hub.addUser("dev", "--allow", "run"));
  model.call("execute_command", { command: "touch made" });
  model.reply("Made.");
  await say(teammates, "a private request");
  await teammates.getByText("Only an approver can allow this.").waitFor();
  await expect.poll(() => button(teammates, "Allow").count()).toBe(0);

  await owners.getByText("dev asks.").waitFor();
  expect(await owners.locator("body").innerText()).not.toMatch(/private|Only an approver/);
  await button(owners, "Allow").click();
  await teammates.getByText("Allowed by ops").waitFor();
  await expect.poll(() => replies(teammates)).toEqual(["Made."]);
  await owners.getByText("dev asks.").waitFor({ state: "detached" });
});

test("a locked machine asks for its password inline, and the same card from two machines is answered as one", async (context) => {
  const { hub, machine, model, page } = await openApp(context);
  const others = await Promise.all(["web-1", "web-2"].map((name) => startMachine(hub, name, { model })));
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "open sesame" } })
    .exited;
  await page.reload();
  await page.getByLabel("Password for alpha").fill("open sesame");
  await button(page, "Unlock").click();
  await page.getByLabel("Password for alpha").waitFor({ state: "detached" });

  model.call("connect", { operation: "exec", hostname: "web-*", command: "touch made; echo done" });
  model.call("ask_agent_stream", { hostname: "web-1", prompt: "what time is it?" });
  model.call("time", {});
  const remote = model.holdAfter("Nearly noon");
  model.reply("One of two.");
  await say(page, "go");
  await expect.poll(() => page.getByRole("checkbox").count()).toBe(2);
  expect(await page.getByRole("region", { name: "Approval" }).count()).toBe(1);
  await page.getByRole("checkbox", { name: "web-2" }).uncheck();
  await button(page, "Allow").click();
  await expect.poll(() => page.getByRole("checkbox").count()).toBe(1);
  await page.getByRole("checkbox", { name: "web-2" }).check();
  await button(page, "Deny").click();
  await page.getByText("1 answered, 1 denied").waitFor();
  expect(others.map(({ work }) => existsSync(join(work, "made")))).toEqual([true, false]);

  const call = page.getByRole("article", { name: "Tool ask_agent_stream" });
  await call.getByRole("article", { name: "Tool time" }).waitFor();
  await call.getByText("Nearly noon").waitFor();
  await remote.finish(".");
  await page.getByText("One of two.").waitFor();
});

test("Markdown is rendered, and a model's HTML, scripts and images stay text", async (context) => {
  const { hub, model, page } = await openApp(context);
  const requested = [];
  page.on("request", (request) => requested.push(request.url()));
  model.reply(
    `**bold** <img src="${hub.url}leak"> ![chart](${hub.url}leak) [run](javascript:alert(1))\n\n|a|\n|-|\n|1|\n\n- [x] done`,
  );
  await say(page, "<b>mine</b>");
  const reply = page.getByRole("article", { name: "Reply" });
  await reply.getByRole("cell", { name: "1" }).waitFor();
  await reply.getByRole("listitem").getByText("done").waitFor();
  expect(await reply.locator("strong").textContent()).toBe("bold");
  expect(await reply.locator("a").allTextContents()).toEqual(["chart"]);
  expect(await conversation(page)).toMatch(/<b>mine<\/b>[\s\S]*<img src=/);
  expect(requested.filter((url) => url.includes("leak"))).toEqual([]);
});

test("Enter confirms an input method's candidate without sending", async (context) => {
  const { page } = await openApp(context);
  const box = page.getByRole("textbox", { name: "Message" });
  await box.focus();
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await devtools.send("Input.dispatchKeyEvent", {
    type: "rawKeyDown",
    key: "Enter",
    windowsVirtualKeyCode: 229,
  });
  await devtools.send("Input.insertText", { text: "日本" });
  expect(await box.inputValue()).toBe("日本");
  expect(await page.getByRole("article").count()).toBe(0);
});

test("the first run goes from a sign-in link to a command, a model and a second machine", async (context) => {
  const [browser, model, host] = [await startBrowser(context), await startScriptedModel(), newHost()];
  const [link] = await host.start(["up", "--port", "0"]).prints(/http\S+#sign-in=\w+(?=\n)/);
  const page = await browser.open(link);
  await say(page, "!pwd");
  await expect.poll(() => page.getByRole("figure", { name: "Result" }).innerText()).toContain(host.work);
  expect(page.url()).not.toContain("sign-in");

  await page.getByLabel("Base URL").fill(model.url);
  await button(page, "Find models").click();
  await expect.poll(() => page.getByLabel("Model", { exact: true }).inputValue()).toBe("scripted");
  model.fail(404, "Pull it first");
  await button(page, "Check and save").click();
  expect(await page.getByRole("alert").innerText()).toContain("Pull it first");
  model.passTrial();
  await button(page, "Check and save").click();
  await page.getByRole("region", { name: "Choose a model" }).waitFor({ state: "detached" });
  model.reply("Hello from here.");
  await say(page, "hello");
  await expect.poll(() => replies(page)).toEqual(["Hello from here."]);

  await button(page, "Add a machine").click();
  const dialog = page.getByRole("dialog");
  expect(await dialog.locator("pre").innerText()).toContain("/install.sh | sh -s -- --key fh_enrol_");
  expect(await dialog.innerText()).toMatch(/--host[\s\S]*--public-url/);

  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Account:" }).click();
  await page.getByRole("menuitem", { name: "Sign out" }).click();
  await page.getByLabel("Name or email").waitFor();
  await (await browser.open(link)).getByText("That link has been used").waitFor();
});

test("a hostile page in a signed-in browser gets nothing from a loopback hub", async (context) => {
  const [browser, hub] = await Promise.all([startBrowser(context), startHub()]);
  const app = await browser.open(hub.url);
  await signIn(app, hub.key);
  await app.getByText("No machines yet").waitFor();
  // Another port on the same host counts as the same site, so the browser does send the cookie.
  const site = createServer((_request, response) => response.end("hostile"));
  await once(site.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => site.close());
  const hostile = await browser.open(`http://127.0.0.1:${site.address().port}`);

  const statuses = [];
  hostile.on("response", (response) => response.url().includes("/api/") && statuses.push(response.status()));
  const gained = await hostile.evaluate(
    async ([url, routes]) => {
      const socket = new WebSocket(url.replace("http", "ws") + routes.clientSocket);
      const opened = new Promise((resolve) =>
        Object.assign(socket, { onopen: () => resolve(true), onclose: () => resolve(false) }),
      );
      const read = await fetch(url + routes.session, { credentials: "include" }).then(
        () => true,
        () => false,
      );
      const form = Object.assign(document.createElement("form"), {
        method: "POST",
        action: url + routes.keys,
      });
      document.body.append(form);
      return { opened: await opened, read, cookie: document.cookie };
    },
    [hub.url, { ...ROUTES, keys: HTTP_API["keys.create"].path }],
  );
  expect(gained).toEqual({ opened: false, read: false, cookie: "" });
  await hostile.evaluate(() => document.forms[0].submit());
  await expect.poll(() => statuses).toEqual([403]);
});
