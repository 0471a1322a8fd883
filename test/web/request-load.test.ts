import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { say, signIn, startBrowser } from "../support/browser.ts";
import { startFleet } from "../support/fleet.ts";
import { addMachines } from "../support/many.ts";

test("news of a chat updates the sidebar, and does not fetch an admin page's report again", async (context) => {
  const [browser, { hub, model }] = await Promise.all([startBrowser(context), startFleet()]);
  const chat = await browser.open(hub.url);
  await signIn(chat, hub.key);
  await chat.getByText("Talk to the agent on alpha").waitFor();

  // With no interval timer and no focus event, only a notice can refresh this page.
  const admin = await chat.context().newPage();
  await admin.addInitScript(() => {
    window.setInterval = () => 0;
    addEventListener("focus", (event) => event.stopImmediatePropagation());
  });
  await admin.goto(`${hub.url}admin/usage`);
  await admin.getByText("No calls in these days").waitFor();
  await admin.getByRole("link", { name: "alpha" }).waitFor();
  await admin.waitForLoadState("networkidle");
  const requests = [];
  admin.on("request", (request) => requests.push(request.url()));

  const reply = model.holdAfter("first half, ");
  await say(chat, "go");
  const running = admin.getByRole("img", { name: "running" });
  await running.waitFor();
  reply.finish("second half");
  await running.waitFor({ state: "detached" });
  expect(requests.filter((url) => url.includes("/api/"))).toEqual([]);
});

test("a tab loads a large fleet once, and opens a fan-out's chat by its link without listing it", async (context) => {
  const [browser, { hub, model, machine }] = await Promise.all([startBrowser(context), startFleet()]);
  await addMachines(hub, 3_000);
  const ops = await hub.connect();
  const session = mintSessionId(machine.id);
  model.reply("Half full.");
  model.reply("Nearly empty.");
  await ops.call("session.create", { session, kind: "ask", fan_out: true });
  await ops.call("session.send", { session, id: "first", text: "How is the disk?" });
  await expect.poll(() => ops.call("chats.list", { search: "half full" })).toHaveLength(1);

  const page = await browser.open("about:blank");
  let received = 0;
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => (received += payload.length)));
  await page.goto(`${hub.url}chats/${session}`);
  await signIn(page, hub.key);
  await page.getByText("Half full.").waitFor();
  const sidebar = page.getByRole("navigation", { name: "Agents" });
  await sidebar.getByText("node-0").waitFor();
  const row = sidebar.getByText("How is the disk?");
  await row.waitFor();
  expect(await ops.call("chats.list", {})).toEqual([]);

  const loaded = received;
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await hub.api("machines.update", { machine: "node-0", name: "First" });
  await sidebar.getByText("First").waitFor();
  await say(page, "And /var?");
  await expect.poll(() => ops.call("chats.list", {})).toHaveLength(1);
  await page.getByText("Nearly empty.").waitFor();
  expect(received - loaded).toBeLessThan(loaded / 10);
});
