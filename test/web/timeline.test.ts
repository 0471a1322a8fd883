import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { expectAccessible } from "../support/accessibility.ts";
import { signIn, startBrowser } from "../support/browser.ts";
import { startFleet } from "../support/fleet.ts";

test("the timeline keeps its filters in its URL, names what it could not read, and gives CSV", async (context) => {
  const browser = await startBrowser(context);
  const { hub, machine } = await startFleet();
  await hub.api("exec", { machines: "alpha", command: "echo '<b>one</b>'" });
  await hub.api("exec", { machines: "alpha", command: "exit 3" });
  const cold = await hub.enrol(hub.key, "cold");
  await hub.api("machines.update", { machine: machine.id, name: "mail" });
  await hub.api("machines.update", { machine: cold.id, name: "spare" });
  const page = await browser.open(hub.url);
  await signIn(page, hub.key);
  await page.getByRole("link", { name: "Timeline" }).click();
  const rows = () => page.getByRole("table", { name: "Timeline" }).locator("tbody tr").allInnerTexts();
  const both = [
    expect.stringMatching(/mail\s+ops\s+exit 3\s+typed\s+exit 3/),
    expect.stringContaining("<b>one</b>"),
  ];
  await expect.poll(rows).toEqual(both);
  await page.getByText("spare is offline. Its rows are missing.").waitFor();
  await expectAccessible(page);

  await page.getByLabel("Machines", { exact: true }).fill("al*");
  await page.getByLabel("Person").fill("sam");
  await page.getByLabel("From").fill("2020-01-02T03:04");
  await page.getByRole("button", { name: "Show" }).click();
  await page.getByText("No call matches").waitFor();
  expect(page.url()).toMatch(/timeline\?machines=al\*&user=sam&since=2020-01-0/);
  await page.reload();
  expect(await page.getByLabel("From").inputValue()).toBe("2020-01-02T03:04");
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download CSV" }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toMatch(/^\uFEFFtime,hostname,[\w,]+\r\n$/);

  await page.goBack();
  await expect.poll(rows).toEqual(both);
  expect(await page.getByLabel("Person").inputValue()).toBe("");

  await page.goto(`${hub.url}machines/${cold.id}`);
  await page.getByText("spare is offline. Start farhand daemon there.").waitFor();
});
