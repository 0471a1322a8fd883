import { expect, test } from "vitest";
import { say, signIn, startBrowser } from "../support/browser.ts";
import { openChat } from "../support/fleet.ts";
import { newSudoer, startSudoFleet } from "../support/sudo.ts";

async function start(context, ...hostnames) {
  const sudoer = newSudoer(context);
  const browser = await startBrowser(context);
  const { hub, machines } = await startSudoFleet(Object.fromEntries(hostnames.map((name) => [name, sudoer])));
  const page = await browser.open(hub.url);
  await signIn(page, hub.key);
  await page.getByRole("link", { name: "Inbox" }).waitFor();
  const card = page.getByRole("region", { name: "Password for sudo" });
  async function give(password) {
    await card.locator("input[type=password]").fill(password);
    await card.getByRole("button", { name: "Send to sudo" }).click();
  }
  return { ...sudoer, hub, machines, page, card, give };
}

test("a chat asks for sudo's password in a masked field, and says when it was wrong", async (context) => {
  const { password, hub, machines, page, card, give } = await start(context, "a");
  const chat = await openChat(await hub.connect(), machines[0]);
  await chat.send("!true");
  await page.goto(`${hub.url}chats/${chat.session}`);
  await say(page, "!sudo id -un");
  await card.getByText("On a, for ops.").waitFor();
  await card.getByText("sudo id -un").waitFor();
  await give("mistyped");
  await card.getByText("sudo refused that password").waitFor();
  await give(password);
  await chat.has(2, "done");
  expect(chat.items("tool")[1].output).toContain("root");
  const stored = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));
  expect(stored).not.toContain(password.slice(-16));
});

test("the Fleet page asks once for all machines, and tries a mistyped password on one", async (context) => {
  const { password, hub, page, card, give } = await start(context, "a", "b");
  await page.goto(`${hub.url}fleet`);
  await page.getByRole("button", { name: "All", exact: true }).click();
  await page.getByText("Run a command").click();
  await page.locator("textarea").fill("sudo id -un");
  await page.getByRole("button", { name: "Run on 2 machines" }).click();
  await page.getByRole("button", { name: "Start the run" }).click();
  await card.getByText("One machine tries it").waitFor();
  await give("mistyped");
  await card.getByText("sudo refused that password").waitFor();
  await give(password);
  const results = page.getByRole("region", { name: "Results" });
  await page.getByText("on 2 machines: 2 ok").waitFor();
  const outputs = [];
  for (const name of ["a", "b"]) {
    await results.getByRole("button", { name, exact: true }).click();
    outputs.push(await page.getByRole("dialog").locator("pre").innerText());
    await page.keyboard.press("Escape");
  }
  expect(outputs.sort()).toEqual(["root", "root\nSorry, try again."]);
});

test("an approver gives the password for someone else's command in the inbox", async (context) => {
  const { password, hub, machines, page, card, give } = await start(context, "a");
  const chat = await openChat(await hub.connect(await hub.addUser("dev", "--allow", "run")), machines[0]);
  await page.getByRole("link", { name: "Inbox" }).click();
  await chat.send("!sudo id -un");
  await page.getByRole("button", { name: "Allow", exact: true }).click();
  await card.waitFor();
  await page.getByText("for dev").waitFor();
  await give(password);
  await chat.has(1, "done");
  expect(chat.items("tool")[0].output.trim()).toBe("root");
});
