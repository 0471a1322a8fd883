import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { startRun } from "../../src/fleet/attend.ts";
import { expectAccessible } from "../support/accessibility.ts";
import { holdClock, say, signIn, startBrowser } from "../support/browser.ts";
import { openChat, startMachines } from "../support/fleet.ts";

const button = (within, name) => within.getByRole("button", { name, exact: true });
const approval = (page, text) => page.getByRole("region", { name: "Approval" }).filter({ hasText: text });
/** Waits until a button takes a click. */
const ready = (locator) => expect.poll(() => locator.isEnabled()).toBe(true);

async function start(context, hostnames, path, options = {}) {
  const [browser, fleet] = await Promise.all([startBrowser(context, options), startMachines(hostnames)]);
  const page = await browser.open(fleet.hub.url + path);
  await signIn(page, fleet.hub.key);
  const window = await fleet.hub.connect();
  /** Has a machine's agent ask to make a file, in a chat of its own. */
  async function ask(machine, file) {
    machine.model.call("execute_command", { command: `touch ${file}` });
    const chat = await openChat(window, machine);
    await chat.send("go");
    const [card] = await chat.has(1, "card");
    return { ...chat, card, outcome: () => chat.items("card")[0].end?.outcome };
  }
  return { ...fleet, page, window, ask };
}

test("cards keep their order, and one that slides under the pointer takes no click, tap or key", async (context) => {
  const { machines, page, ask } = await start(context, ["a", "b"], "inbox", { hasTouch: true });
  const [a, b] = machines;
  const chats = [];
  for (const [machine, file] of [
    [a, "one"],
    [b, "two"],
    [a, "three"],
  ]) {
    chats.push(await ask(machine, file));
    await approval(page, `touch ${file}`).waitFor();
  }
  expect(await page.locator("main pre").allTextContents()).toEqual(["touch one", "touch two", "touch three"]);
  for (const { model } of [a, a, b]) model.reply("Done.");

  const [first, second] = ["one", "two"].map((file) => button(approval(page, `touch ${file}`), "Allow"));
  await ready(first);
  const place = await first.boundingBox();
  const spot = [place.x + 9, place.y + 9];
  const clock = await holdClock(page);
  await page.mouse.click(...spot);
  await first.waitFor({ state: "detached" });
  expect(await second.boundingBox()).toEqual(place);
  await clock.pass(300);
  await page.mouse.click(...spot);
  await page.touchscreen.tap(...spot);
  await second.press("Enter");
  await second.press("Space");
  await approval(page, "touch two").getByRole("textbox").press("Enter");
  // Neither a press that began during the pause counts, nor a key that is held, nor a slow double click.
  await second.focus();
  await page.keyboard.down("Enter");
  await page.mouse.down();
  await clock.release();
  await ready(second);
  await page.mouse.up();
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });

  await approval(page, "touch two").getByRole("textbox").fill("only in /tmp");
  expect(await second.isDisabled()).toBe(true);
  await expectAccessible(page);
  await button(approval(page, "touch two"), "Deny").click();
  await approval(page, "touch two").waitFor({ state: "detached" });
  await ready(button(page, "Allow"));
  await button(page, "Allow").press("Enter");
  for (const chat of chats) await chat.has(1, "done");
  expect(chats.map((chat) => chat.outcome())).toEqual(["allowed", "denied", "allowed"]);
  expect(chats[1].items("card")[0].end.note).toBe("only in /tmp");
  expect(machines.map(({ work }) => readdirSync(work))).toEqual([["one", "three"], []]);
});

test("in a chat, a card pauses when the page moves it, and not when the person scrolls", async (context) => {
  const { hub, machines, page, window } = await start(context, ["a"], "");
  const [machine] = machines;
  const chat = await openChat(window, machine);
  machine.model.step({
    text: "A line.\n\n".repeat(60),
    calls: [["execute_command", { command: "touch it" }]],
  });
  await chat.send("go");
  await page.goto(`${hub.url}chats/${chat.session}`);
  const allow = button(page, "Allow");
  await ready(allow);
  const clock = await holdClock(page);
  const top = async () => (await allow.boundingBox()).y;
  const atFirst = await top();
  for (const by of [-40, 40]) {
    await page.mouse.wheel(0, by);
    await expect.poll(top).toBe(atFirst + (by < 0 ? 40 : 0));
    await clock.pass(0);
    expect(await allow.isEnabled()).toBe(true);
  }

  // The chat follows its end, so a message that queues below the card pushes it up.
  await chat.send("!true");
  await expect.poll(top).toBeLessThan(atFirst);
  await clock.pass(499);
  expect(await allow.isEnabled()).toBe(false);
  await clock.pass(2);
  expect(await allow.isEnabled()).toBe(true);
});

test("what is typed on a plan or a question goes with the button that is pressed", async (context) => {
  const { machines, page } = await start(context, ["a"], "");
  const [{ model }] = machines;
  model.call("ask_user", { question: "Which port?", options: ["80", "8080"] });
  model.call("propose_plan", { plan: "1. Restart it" });
  model.reply("Done.");
  await page.getByText("Edit mode").waitFor();
  await say(page, "/mode plan");
  await page.getByText("ops switched to plan mode.").waitFor();
  await say(page, "go");
  await page.getByLabel("Something else").fill("on loopback only");
  await button(page, "8080").click();
  await page.getByLabel("to carry it out with").fill("Leave the database alone");
  await button(page, "Carry out in edit mode").click();
  await page.getByText("Accepted by ops: Leave the database alone").waitFor();
  await page.getByText("Done.").waitFor();
  expect(model.results()).toEqual([
    "ops answered: 8080\non loopback only",
    expect.stringMatching(/carry it out\. Their notes: Leave the database alone$/),
  ]);
});

test("the inbox calls machines by their given names, and links to a fan-out's chats", async (context) => {
  const { hub, machines, page, window } = await start(context, ["web-1", "web-1"], "inbox");
  for (const [at, name] of ["Berlin", "Paris"].entries()) {
    await hub.api("machines.update", { machine: machines[at].id, name });
    machines[at].model.call("execute_command", { command: "touch it" });
    machines[at].model.reply("Done.");
  }
  const task = { prompt: "Make the file" };
  await startRun(window, { task }, machines);
  await page.getByRole("checkbox", { name: "Berlin" }).waitFor();
  await page.getByRole("checkbox", { name: "Paris" }).waitFor();
  await button(page, "Their chats").click();
  await page.getByRole("menuitem", { name: "Paris" }).click();
  await page.waitForURL(new RegExp(`chats/.*${machines[1].id}`));
  await button(page, "Deny").click();
  await page.getByRole("link", { name: "Inbox 1" }).click();
  await page.getByRole("main").getByRole("link", { name: "Make the file" }).click();
  await page.waitForURL(new RegExp(`chats/.*${machines[0].id}`));
  await approval(page, "touch it").waitFor();
});
