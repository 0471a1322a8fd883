import { expect, test } from "vitest";
import { say, signIn, startBrowser } from "../support/browser.ts";
import { startFleet } from "../support/fleet.ts";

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
