import { expect, test } from "vitest";
import { mintSessionId } from "../../src/base/ids.ts";
import { expectAccessible } from "../support/accessibility.ts";
import { signIn, startBrowser } from "../support/browser.ts";
import { openChat, startMachines } from "../support/fleet.ts";

test("a coordinator's card shows a group's answer, and each machine's words at one press", async (context) => {
  const [browser, { hub, machines }] = await Promise.all([
    startBrowser(context),
    startMachines(["lead", "web-1", "web-2"]),
  ]);
  const [lead, ...asked] = machines;
  lead.setRules({ allow: ["ask_agent"] });
  lead.model.call("ask_agents", { hostnames: ["web-*"], prompt: "Is a disk full?" });
  lead.model.reply("Neither is.");
  asked[0].model.answer("no", "The fullest is at 41%.");
  asked[1].model.answer("No.", "Plenty of room.");
  const [connection, session] = [await hub.connect(), mintSessionId(lead.id)];
  await connection.call("session.create", { session, kind: "direct" });
  const chat = await openChat(connection, lead, session);
  await chat.send("Check the disks");
  await chat.has(1, "done");

  const page = await browser.open(new URL(`chats/${session}`, hub.url).href);
  await signIn(page, hub.key);
  const group = page.getByRole("figure", { name: "web-1, web-2" });
  await group.getByText("Answer: no").waitFor();
  expect(await group.innerText()).not.toMatch(/fullest|Plenty/);
  await group.getByRole("button", { name: "Each machine's words" }).click();
  await expect
    .poll(() => group.innerText())
    .toMatch(/web-1\s+The fullest is at 41%\.\s+web-2\s+Plenty of room\./);
  await expectAccessible(page);
});
