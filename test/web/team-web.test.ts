import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { replies, say, signIn, startBrowser } from "../support/browser.ts";
import { lendModel, openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { CLIENT, startProvider } from "../support/identity-provider.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const PASSWORD = "correct horse battery";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const link = (page, name) => page.getByRole("link", { name, exact: true });
const sees = (page, text) => page.getByText(text).first().waitFor();
const closed = (page) => page.getByRole("dialog").waitFor({ state: "detached" });

async function fill(page, fields) {
  for (const [label, value] of Object.entries(fields))
    await page.getByLabel(label, { exact: true }).fill(value);
}

async function choose(page, menu, item) {
  await page.getByRole("button", { name: menu }).click();
  await page.getByRole("menuitem", { name: item }).click();
}

async function openAs(context, url, key) {
  const page = await (await startBrowser(context)).open(url);
  await signIn(page, key);
  return page;
}

async function startLogin(hub, ...args) {
  const host = newHost();
  const running = host.start(["login", hub.url, "--name", "laptop", ...args]);
  const [url, code] = await running.prints(/http\S+code=([A-Z-]{9})/);
  return { host, url, code, exited: running.exited };
}

test("single sign-on admits the invited and a joined domain, and nobody else", async (context) => {
  const hub = await startHub();
  const page = await openAs(context, `${hub.url}admin/sso`, hub.key);
  const issuer = await startProvider(await page.locator("pre").innerText());
  await fill(page, {
    "Provider name": "Example ID",
    "Issuer URL": issuer,
    "Client ID": CLIENT.client_id,
    "Client secret": CLIENT.client_secret,
    "Domains that join uninvited": "example.com",
  });
  await button(page, "Check and save").click();
  await sees(page, "Saved.");
  expect(JSON.stringify(await hub.api("sso.get"))).not.toContain("secret");
  const { workspace } = await hub.api("session.get");
  const dev = await hub.api("users.invite", {
    name: "dev",
    email: "dev@example.org",
    workspace: workspace.id,
  });

  async function arrive(address, { from = hub.url, alter = (_url) => undefined } = {}) {
    await page.context().clearCookies();
    await page.goto(from);
    const start = await link(page, "Continue with Example ID").getAttribute("href");
    const toProvider = new URL((await page.request.get(start, { maxRedirects: 0 })).headers().location);
    alter(toProvider);
    await page.goto(toProvider.href);
    await page.getByLabel("Address").fill(address);
    await page.keyboard.press("Enter");
  }

  const login = await startLogin(hub);
  await arrive("stranger@example.net", { from: login.url });
  await sees(page, "This hub has no account for you");
  expect(page.url()).toBe(login.url);
  await arrive("dev@example.org", { from: login.url });
  await page.getByRole("radio", { name: "My own computer" }).check();
  await button(page, "Approve").click();
  expect((await login.exited).stdout).toContain("as dev");

  await arrive("qa@example.com");
  await button(page, "Account: qa@example.com").waitFor();
  await arrive("unverified@example.com");
  await sees(page, "your email address is not verified");
  await arrive("dev@example.org", { alter: (url) => url.searchParams.set("state", "another") });
  await sees(page, "Single sign-on did not complete");
  await hub.running.prints('"state"');
  await hub.api("users.update", { user: dev.id, disabled: true });
  await link(page, "Continue with Example ID").click();
  await sees(page, "Your account is disabled");
  expect((await hub.api("users.list")).map(({ name, permissions }) => [name, permissions])).toEqual([
    ["dev", []],
    ["ops", ["run"]],
    ["qa@example.com", []],
  ]);
});

test("farhand login is approved in a chosen workspace, refused, or kept to the machine", async (context) => {
  const hub = await startHub();
  await hub.api("workspaces.create", { name: "staging" });
  const invitation = await hub.succeed("hub", "user", "invite", "ops", "--public-url", hub.url);
  await hub.api("invitation.accept", { token: invitation.split("=")[1], password: PASSWORD });

  const first = await startLogin(hub);
  const page = await (await startBrowser(context)).open(first.url);
  await fill(page, { "Name or email": "ops", Password: PASSWORD });
  await button(page, "Sign in").click();
  await choose(page, "Workspace:", "staging");
  await button(page, "Workspace: staging").waitFor();
  expect(await page.getByRole("main").innerText()).toMatch(
    new RegExp(`${first.code}.*laptop.*127.0.0.1.*ops.*A server.*acts as you`, "s"),
  );
  expect(await button(page, "Approve").isDisabled()).toBe(true);
  await page.getByRole("radio", { name: "My own computer" }).check();
  await button(page, "Approve").click();
  expect((await first.exited).stdout).toMatch(/as ops, in staging.*as laptop, for ops, in staging/s);
  const keys = async () => (await hub.api("keys.listAll")).filter(({ name }) => name.includes("laptop"));
  expect(await keys()).toHaveLength(1);
  await first.host.succeed("logout");
  expect(await keys()).toEqual([]);

  const refused = await startLogin(hub);
  await page.goto(first.url);
  await sees(page, "No machine is waiting under that code");
  await button(page, "Enter another code").click();
  await fill(page, { Code: refused.code.toLowerCase().replace("-", " ") });
  await button(page, "Continue").click();
  await button(page, "Refuse").click();
  const { code, stderr } = await refused.exited;
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining("refused in the browser")]);

  for (const flags of [["--machine-only"], []]) {
    const server = await startLogin(hub, ...flags);
    await page.goto(server.url);
    if (flags.length > 0) await sees(page, "no key to act as you");
    else await page.getByRole("radio", { name: "A server" }).check();
    await button(page, "Approve").click();
    expect((await server.exited).stdout).toMatch(/^Enrolled this machine/);
  }
  expect(await keys()).toEqual([]);
});

test("an invitation sets a password once, a key is shown once, and every browser can be signed out", async (context) => {
  const hub = await startHub();
  const admin = await openAs(context, `${hub.url}admin/people`, hub.key);
  await button(admin, "Invite").click();
  await fill(admin, { Name: "dev", Email: "dev@example.com", "Monthly budget": "2.5" });
  await button(admin, "Create invitation").click();
  const invitation = await admin.locator("pre").innerText();

  const page = await (await startBrowser(context)).open(invitation);
  await fill(page, { "New password": PASSWORD, "Repeat it": PASSWORD });
  await button(page, "Set password and sign in").click();
  await choose(page, "Account: dev", "Account");
  await sees(page, "of 2.5 credits");
  await button(page, "New key").click();
  await fill(page, { Name: "deploys" });
  await button(page, "Create key").click();
  const key = await page.locator("pre").innerText();
  await button(page, "Done").click();
  expect((await hub.api("session.get", {}, key)).user.name).toBe("dev");
  await choose(page, "Actions for deploys", "Revoke");
  await button(page, "Revoke").click();
  await sees(page, "No keys");
  await expect(hub.api("session.get", {}, key)).rejects.toMatchObject({ kind: "auth" });

  const other = await (await startBrowser(context)).open(invitation);
  await sees(other, "has been used or has expired");
  await button(other, "Go to sign-in").click();
  await fill(other, { "Name or email": "dev@example.com", Password: PASSWORD });
  await button(other, "Sign in").click();
  await sees(other, "No machines yet");
  await button(page, "Sign out everywhere").click();
  await button(page, "Sign out").click();
  for (const each of [page, other]) await sees(each, "Sign in to Farhand");
});

test("an admin lifts the three switches that block a member, and sees what the member then uses", async (context) => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const [key] = await Promise.all([hub.addUser("dev"), startMachine(hub, "alpha")]);
  await lendModel(hub, model, { args: [] });
  await hub.api("agents.set", { on: false });
  const [admin, page] = await Promise.all([openAs(context, hub.url, hub.key), openAs(context, hub.url, key)]);
  await sees(page, "Admin → Agents");
  await choose(admin, "Account: ops", "Admin");
  await admin.getByRole("switch", { name: "Agents on this hub" }).click();
  await admin.getByRole("switch", { checked: true }).waitFor();
  await page.reload();
  await sees(page, "Admin → People");
  const open = (name) => link(admin.getByRole("navigation", { name: "Admin" }), name).click();
  const switchOn = async (name) => {
    await admin.getByRole("switch", { name }).click();
    await admin.getByRole("switch", { name, checked: true }).waitFor();
  };
  await open("People");
  await switchOn("Run commands: dev");
  await page.reload();
  await say(page, "hello");
  await sees(page, "Admin → Models");

  await open("Models");
  await switchOn("Agent execution: lent");
  await choose(admin, "Actions for lent", "Set prices");
  await fill(admin, { Input: "1000", Output: "2000" });
  await button(admin, "Save").click();
  await closed(admin);
  model.reply("Hello.");
  await say(page, "again");
  await expect.poll(() => replies(page)).toEqual(["Hello."]);

  await button(admin, "Add a model").click();
  await button(admin, "Other").click();
  await fill(admin, { "Base URL": "http://models.example/v1", "API key": "key", Model: "scripted" });
  await sees(admin, "would send this key over plain HTTP");
  await fill(admin, { "Base URL": model.url, "Name on this hub": "second" });
  model.passTrial();
  await button(admin, "Check and save").click();
  await admin.getByRole("switch", { name: "Agent execution: second", checked: false }).waitFor();

  await open("Usage");
  const firstRow = () => admin.getByRole("row").nth(1).getByRole("cell").allTextContents();
  await expect.poll(firstRow).toEqual(["dev", "1", "11", "0", "7", "0.025"]);
  await admin.getByRole("img", { name: "Daily credits" }).waitFor();
  await button(admin, "Machine").click();
  const [download] = await Promise.all([admin.waitForEvent("download"), link(admin, "Download CSV").click()]);
  expect(readFileSync(await download.path(), "utf8")).toContain(",alpha,1,0,11,0,7,0.025");
  await hub.query("UPDATE ledger SET cost = 0");
  await admin.reload();
  await admin.getByRole("img", { name: "Daily tokens" }).waitFor();
  await open("Audit log");
  await button(admin, "Changes").click();
  await expect
    .poll(() => admin.getByRole("table").innerText())
    .toMatch(/model.update.*user.update.*agents.set/s);
  await button(admin, "Dispatches").click();
  await expect.poll(() => admin.getByRole("table").innerText()).toMatch(/dev.*session.send\s+alpha/s);
  await page.goto(`${hub.url}admin`);
  await sees(page, "For admins only");
});

test("a chat is watched, then driven under the driver's own name, then private again", async (context) => {
  const { hub, machine, model } = await startFleet();
  const [author, guest] = await Promise.all([
    openAs(context, hub.url, hub.key),
    openAs(context, hub.url, await hub.addUser("dev", "--allow", "run")),
  ]);
  async function share(access) {
    await button(author, "Share chat").click();
    await author.getByRole("radio", { name: access }).check();
    await button(author, "Save").click();
    await closed(author);
  }
  model.call("ask_user", { question: "Which disk?", options: [{ label: "sda" }, { label: "sdb" }] });
  await say(author, "the disk is full");
  await share("Workspace can watch");
  expect(await author.getByRole("textbox", { name: "Message" }).inputValue()).toBe("");

  const shared = guest.getByRole("link", { name: "shared by ops" });
  await shared.waitFor();
  await sees(guest, "Talk to the agent on alpha");
  await shared.click();
  await sees(guest, "You are watching");
  expect(await guest.getByRole("button", { name: "sda" }).isDisabled()).toBe(true);
  expect(await guest.getByRole("textbox", { name: "Message" }).count()).toBe(0);
  model.reply("Looking.");
  await author.getByRole("button", { name: "sda" }).click();
  await expect.poll(() => replies(guest)).toEqual(["Looking."]);

  await share("Workspace can drive");
  model.call("execute_command", { command: "touch cleaned" });
  model.reply("Cleaned.");
  await say(guest, "clean it");
  await sees(guest, "Only an approver can allow this.");
  expect(await guest.getByRole("button", { name: "Share chat" }).count()).toBe(0);
  await author.getByRole("article", { name: "Message from dev" }).waitFor();
  await button(author, "Allow").click();
  await expect.poll(() => replies(guest)).toEqual(["Looking.", "Cleaned."]);
  expect(existsSync(join(machine.work, "cleaned"))).toBe(true);

  await share("Private");
  await sees(guest, "No such chat");
});

test("an admin makes private the shared chat of someone who was disabled", async (context) => {
  const { hub, machine } = await startFleet();
  const dev = await hub.connect(await hub.addUser("dev", "--allow", "run"));
  const chat = await openChat(dev, machine);
  await expect.poll(() => dev.call("chats.list", {})).toHaveLength(1);
  await chat.call("chats.share", { access: "watch" });
  await hub.api("users.update", { user: "dev", disabled: true });
  const page = await openAs(context, `${hub.url}chats/${chat.session}`, hub.key);
  await choose(page, "Actions for this chat", "Make private");
  await button(page, "Make private").click();
  await closed(page);
  expect(await hub.api("chats.list")).toEqual([]);
});
