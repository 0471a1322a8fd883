import { expect, test } from "vitest";
import { replies, say, signIn } from "../support/browser.ts";
import { startMachine } from "../support/fleet.ts";
import { jsonLines } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { startHubBehindNginx } from "../support/nginx.ts";
import { controlled, LAN_NAME, startProfile } from "../support/profile.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

/** The direct chat of `alpha`, reached by a deep link. */
async function openApp(context, name = undefined) {
  const [proxied, model, { page }] = await Promise.all([
    startHubBehindNginx(context, name),
    startScriptedModel(),
    startProfile(context),
  ]);
  const { hub, url } = proxied;
  // Only Chromium knows the LAN name.
  const machine = await startMachine(hub, "alpha", { model, url: name ? hub.url : url });
  await page.goto(`${url}machines/${machine.id}`);
  await signIn(page, hub.key);
  return { ...proxied, model, machine, page };
}

test("under /ops/, a deep link reloads, and sockets and streams outlast the proxy's timeout", async (context) => {
  useProcesses("hub");
  const { hub, url, outlastTimeout, model, machine, page } = await openApp(context);
  model.reply("before");
  await say(page, "go");
  await expect.poll(() => replies(page)).toEqual(["before"]);
  await controlled(page);
  const [sockets, requests] = [[], []];
  page.on("websocket", (socket) => sockets.push(socket.url()));
  page.on("request", (request) => requests.push(request.url()));
  await page.reload();
  await expect.poll(() => replies(page)).toEqual(["before"]);
  const cdp = await page.context().newCDPSession(page);
  expect(await cdp.send("Page.getInstallabilityErrors")).toEqual({ installabilityErrors: [] });
  expect((await cdp.send("Page.getAppManifest")).manifest).toMatchObject({ scope: url, startUrl: url });

  const held = model.holdAfter("first, ");
  const answer = await fetch(`${url}api/v1/ask`, {
    method: "POST",
    headers: { authorization: `Bearer ${hub.key}`, "content-type": "application/json" },
    body: JSON.stringify({ machines: "alpha", prompt: "go" }),
  });
  let streamed = "";
  const write = (text) => {
    streamed += text;
  };
  const ended = answer.body.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  await expect.poll(() => streamed).toContain("first, ");
  await outlastTimeout();
  await held.finish("second");
  await ended;
  const events = jsonLines(streamed.match(/(?<=^data: ).*\n/gm).join(""));
  expect(events.flatMap(({ type, text }) => (type === "token" ? text : [])).join("")).toBe("first, second");

  model.reply("after");
  await say(page, "again");
  await expect.poll(() => replies(page)).toEqual(["before", "after"]);
  expect(sockets).toHaveLength(1);
  expect(machine.daemon.seen.stderr.match(/Linked to/g)).toHaveLength(1);
  expect(requests.filter((requested) => !requested.startsWith(url))).toEqual([]);

  await hub.crash();
  await page.reload();
  await page.getByRole("heading", { name: "The hub is out of reach" }).waitFor();
});

test("over plain HTTP on a LAN name a chat works, and what can't says that it needs HTTPS", async (context) => {
  const { url, model, page } = await openApp(context, LAN_NAME);
  expect(await page.evaluate(() => isSecureContext)).toBe(false);
  model.reply("read it");
  await page.getByRole("textbox", { name: "Message" }).waitFor();
  const file = { name: "note.txt", mimeType: "text/plain", buffer: Buffer.from("attached words") };
  await page.locator("input[type=file]").setInputFiles(file);
  await page.getByText("note.txt").waitFor();
  await page.getByRole("textbox", { name: "Message" }).fill("go");
  await page.getByRole("button", { name: "Send", exact: true }).click();
  await expect.poll(() => replies(page)).toEqual(["read it"]);
  expect(JSON.stringify(model.requests)).toContain("attached words");
  await page.getByRole("button", { name: "Copy the reply" }).click();
  await page.getByText("Copying needs HTTPS").waitFor();
  await page.goto(`${url}inbox`);
  await page.getByText("Notifications need HTTPS").waitFor();
});

test("Enter that confirms a candidate sends nothing, and a stream leaves a reader where they scrolled", async (context) => {
  const { model, page } = await openApp(context);
  const box = page.getByRole("textbox", { name: "Message" });
  await box.click();
  const cdp = await page.context().newCDPSession(page);
  const enter = (code) =>
    cdp.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: code });
  await cdp.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await enter(13);
  await cdp.send("Input.insertText", { text: "日本" });
  // Safari ends the composition first, and marks the key only by this code.
  await enter(229);
  expect(await box.inputValue()).toBe("日本");

  const lines = (from) => Array.from({ length: 80 }, (_, n) => `Line ${from + n}.\n\n`).join("");
  const reply = model.holdAfter(lines(0));
  await box.press("Enter");
  const line = (n) => page.getByText(`Line ${n}.`, { exact: true });
  const topOf = async (n) => (await line(n).boundingBox()).y;
  const { height } = page.viewportSize();
  await expect.poll(() => topOf(79)).toBeLessThan(height);
  expect(await page.getByRole("article", { name: "Your message" }).allTextContents()).toEqual(["日本"]);

  await line(79).hover();
  await page.evaluate(() => {
    window.scrolled = new Promise((resolve) => addEventListener("scrollend", resolve, { capture: true }));
  });
  await page.mouse.wheel(0, -900);
  await page.evaluate(() => window.scrolled.then(() => undefined));
  await expect.poll(() => topOf(79)).toBeGreaterThan(height);
  const before = await topOf(40);
  for (const from of [80, 160, 240]) {
    await (from < 240 ? reply.say : reply.finish)(lines(from));
    await line(from + 79).waitFor({ state: "attached" });
    expect(await topOf(40)).toBeCloseTo(before, 0);
  }
  await page.getByRole("button", { name: "Copy the reply" }).waitFor({ state: "attached" });
  expect(await topOf(40)).toBeCloseTo(before, 0);
});
