import { utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { routeUrl } from "../../src/client/hub-api.ts";
import { auditedPaths, digestOf, largeContent, startValve } from "../support/copying.ts";
import { openChat, startHub, startMachine } from "../support/fleet.ts";

const HELD_AT = 12_000_000;

async function stage() {
  const hub = await startHub();
  const valve = await startValve(hub, HELD_AT);
  const machine = await startMachine(hub, "alpha", { url: valve.url });
  const chat = await openChat(await hub.connect(), machine);
  const get = (path, as = hub.key) =>
    hub.request(routeUrl(hub.url, "files.download", { session: chat.session, path }), { as });
  return { hub, valve, machine, chat, get };
}

const bytesOf = async (response) => Buffer.from(await response.arrayBuffer());

test("a file comes as an attachment that no browser shows, and a refusal as a status", async () => {
  const { machine, get } = await stage();
  machine.write({ 'out/it\'s "ö"\n.html': "<script>", empty: "" });
  const response = await get('out/it\'s "ö"\n.html');
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": "attachment; filename*=UTF-8''it%27s%20%22%C3%B6%22%0A.html",
    "content-security-policy": expect.stringContaining("sandbox"),
    "x-content-type-options": "nosniff",
  });
  expect(await response.text()).toBe("<script>");
  const statuses = [];
  for (const path of ["empty", "missing", "out", "/etc/passwd"]) statuses.push((await get(path)).status);
  expect(statuses).toEqual([200, 404, 400, 403]);
});

test("a download goes on after a cut link, and is audited once", async () => {
  const { valve, machine, get } = await stage();
  const large = largeContent();
  machine.write({ large });
  const body = get("large").then(bytesOf);
  await expect.poll(() => valve.passed).toBeGreaterThanOrEqual(HELD_AT);
  valve.cut();
  valve.open();
  expect(digestOf(await body)).toBe(digestOf(large));
  expect(auditedPaths(machine)).toEqual(["ops download allow large"]);
});

test("a download whose file changes never gets its last byte", async () => {
  const { valve, machine, get } = await stage();
  machine.write({ large: largeContent() });
  const body = get("large").then(bytesOf);
  await expect.poll(() => valve.passed).toBeGreaterThanOrEqual(HELD_AT);
  utimesSync(join(machine.work, "large"), 1, 1);
  valve.open();
  await expect(body).rejects.toThrow(/aborted|terminated/);
});

test("a guest downloads with their own rights, and only from a chat that they may drive", async () => {
  const { hub, machine, chat, get } = await stage();
  const sam = await hub.addUser("sam", "--allow", "run");
  machine.write({ open: "o", other: "x" });
  machine.setRules({ allow: ["read_file(open)"] });
  await chat.send("!true");
  await expect.poll(() => hub.api("chats.list")).toHaveLength(1);
  expect((await get("open", sam)).status).toBe(404);
  await chat.call("chats.share", { access: "watch" });
  expect((await get("open", sam)).status).toBe(403);
  await chat.call("chats.share", { access: "drive" });
  expect(await (await get("open", sam)).text()).toBe("o");
  expect((await get("other", sam)).status).toBe(403);
  expect(auditedPaths(machine)).toEqual(["sam download allow open", "sam download deny other"]);
});
