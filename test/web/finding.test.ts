import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { expectAccessible } from "../support/accessibility.ts";
import { signIn, startBrowser } from "../support/browser.ts";
import { openChat, startFleet } from "../support/fleet.ts";
import { addChats, addMachines, addMessages } from "../support/many.ts";

/** Whether an element can be seen without scrolling. */
const inView = (locator) =>
  expect
    .poll(() =>
      locator.evaluate((element) => {
        const { left, top, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(left + 12, top + height / 2));
      }),
    )
    .toBe(true);

async function search(page, query) {
  await page.keyboard.press("Control+k");
  await page.getByRole("combobox", { name: "Search" }).fill(query);
}

test("a search shows a snippet and the machine's given name, and opens a long chat at the hit", async (context) => {
  const [browser, { hub, model, machine }] = await Promise.all([startBrowser(context), startFleet()]);
  await hub.api("machines.update", { machine: machine.id, name: "Mail" });
  await addMachines(hub, 29);
  await addChats(hub, 12);
  const lines = Array.from({ length: 400 }, (_, at) => `Line ${at}.`);
  lines[50] = `${"Nothing here.\n\n".repeat(60)}The <b>Zertifikat</b> of web-1 ran out.`;
  await addMessages(hub, "Chat 3", lines);
  // A machine sends only its latest 30 turns at first.
  const chat = await openChat(await hub.connect(), machine);
  for (let turn = 0; turn < 32; turn++) {
    model.reply(turn === 0 ? "Ein Überlauf." : "Fine.");
    await chat.send(`Check ${turn}`);
    await chat.has(turn + 1, "done");
  }
  const page = await browser.open(`${hub.url}machines`);
  await signIn(page, hub.key);
  await page.getByText("1 of 30 online").waitFor();
  const hit = page.locator("[aria-current=location]");

  await search(page, "überlauf");
  await page.getByRole("option", { name: "Check 0 Mail · just now Ein Überlauf" }).click();
  await inView(hit.getByText("Ein Überlauf"));
  expect(page.url()).toContain(`machines/${machine.id}?at=`);

  await search(page, "WEB-1 zert");
  const option = page.getByRole("option", { name: "The <b>Zertifikat</b> of web-1 ran out." });
  await option.waitFor();
  expect(await option.locator("mark").allTextContents()).toEqual(["Zertifikat", "web-1"]);
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await inView(hit.getByText("ran out"));
  await page.reload();
  await inView(hit.getByText("ran out"));
  await expectAccessible(page);
  const drawn = (text) => page.getByText(text, { exact: true }).count();
  expect([await drawn("Line 100."), await drawn("Line 399.")]).toEqual([0, 1]);
  await page.getByRole("button", { name: "Show the messages in between" }).click();
  await page.getByText("Line 100.").waitFor();
});

test("among 1,000 machines the sidebar puts those with chats first, filters, and always shows what is open", async (context) => {
  const [browser, { hub, model, machine }] = await Promise.all([startBrowser(context), startFleet()]);
  await hub.api("machines.update", { machine: machine.id, name: "zulu" });
  await addMachines(hub, 999);
  await addChats(hub, 51);
  const ops = await hub.connect();
  const [fanOut, old, ...newer] = Array.from({ length: 8 }, () => mintSessionId(machine.id));
  model.reply("Half full.");
  await ops.call("session.create", { session: fanOut, kind: "ask", fan_out: true });
  await ops.call("session.send", { session: fanOut, id: "first", text: "How is the disk?" });
  for (const session of [old, ...newer]) {
    await ops.call("session.create", { session, kind: "agent", directory: machine.work });
    await ops.call("session.rename", {
      session,
      id: session.slice(-8),
      title: session === old ? "Oldest" : "Newer",
    });
  }
  await expect.poll(() => ops.call("chats.list", { search: "newer" })).toHaveLength(6);

  const page = await browser.open(`${hub.url}chats/${old}`);
  await signIn(page, hub.key);
  const sidebar = page.getByRole("navigation", { name: "Agents" });
  const open = (text) => inView(sidebar.locator("[aria-current=page]", { hasText: text }));
  await open("Oldest");
  await page.goto(`${hub.url}chats/${fanOut}`);
  await open("How is the disk?");
  await sidebar.getByText("No chats yet").waitFor();
  await expectAccessible(page);

  await search(page, "chat");
  const cut = page.getByText("Only the first 50 chats are shown.");
  await cut.waitFor();
  await page.getByRole("combobox", { name: "Search" }).fill("newer");
  await cut.waitFor({ state: "detached" });
  await page.keyboard.press("Escape");

  const filter = page.getByLabel("Filter the sidebar");
  await filter.fill("r7 node-99");
  await expect
    .poll(() => sidebar.getByRole("link").allTextContents())
    .toEqual(["node-997", "zulu", "Newer", "Newer", "How is the disk?"]);
  await sidebar.getByText("node-997").click();
  await filter.fill("");
  await open("node-997");

  await page.setViewportSize({ width: 390, height: 800 });
  await page.getByRole("button", { name: "Menu" }).click();
  await open("node-997");
  expect(await page.evaluate(() => document.activeElement.tagName)).not.toBe("INPUT");
});
