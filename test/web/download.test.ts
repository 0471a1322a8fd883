import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { say, signIn, startBrowser } from "../support/browser.ts";
import { auditedPaths } from "../support/copying.ts";
import { startFleet } from "../support/fleet.ts";

test("a file that the agent names can be downloaded, and a refusal is said in the page", async (context) => {
  const browser = await startBrowser(context);
  const { hub, machine, model } = await startFleet();
  const page = await browser.open(hub.url);
  await signIn(page, hub.key);
  model.call("file_write", { path: "out/report.html", content: "<h1>Disk</h1>" });
  model.reply(
    "I ran `df -h` and wrote `out/report.html`. The mounts are in `/etc/fstab`.\n\n```\na.txt\n```",
  );
  await say(page, "Write a report");

  const reply = page.getByRole("article", { name: "Reply" });
  await reply.getByRole("button", { name: "Download /etc/fstab" }).click();
  await page.getByText("alpha refused to read /etc/fstab: it is outside remote.roots").waitFor();
  expect(await reply.getByRole("button", { name: "Download" }).count()).toBe(2);
  for (const place of [reply, page.getByRole("article", { name: "Tool file_write" })]) {
    const button = place.getByRole("button", { name: "Download out/report.html" });
    const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
    expect(download.suggestedFilename()).toBe("report.html");
    expect(readFileSync(await download.path(), "utf8")).toBe("<h1>Disk</h1>");
  }
  expect(await page.getByText("alpha refused").count()).toBe(0);
  expect(auditedPaths(machine).filter((entry) => entry.includes("download"))).toEqual([
    "ops download deny /etc/fstab",
    "ops download allow out/report.html",
    "ops download allow out/report.html",
  ]);
});
