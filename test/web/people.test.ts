import { expect, test } from "vitest";
import { expectAccessible } from "../support/accessibility.ts";
import { chooseForChat, signIn, startBrowser } from "../support/browser.ts";
import { lendModel, openChat, startFleet, startHub } from "../support/fleet.ts";
import { CLIENT, startProvider } from "../support/identity-provider.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { invite, PASSWORD } from "../support/sign-in.ts";

const button = (page, name) => page.getByRole("button", { name, exact: true });
const field = (page, label) => page.getByLabel(label, { exact: true });
const sees = (page, text) => page.getByText(text).first().waitFor();

async function choose(page, menu, item) {
  await page.getByRole("button", { name: menu }).click();
  await page.getByRole("menuitem", { name: item }).click();
}

async function submit(page, name = "Save") {
  await button(page, name).click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Submits a form with a bad value, which must be refused at its field in these words. */
async function refuses(page, label, value, words, name = "Save") {
  await field(page, label).fill(value);
  await button(page, name).click();
  const problem = (input) =>
    input === document.activeElement &&
    document.getElementById(input.getAttribute("aria-describedby"))?.textContent;
  await expect.poll(() => field(page, label).evaluate(problem)).toBe(words);
  expect(await page.getByRole("alert").count()).toBe(1);
}

async function openAt(context, hub, path) {
  const page = await (await startBrowser(context)).open(hub.url + path);
  await signIn(page, hub.key);
  return page;
}

test("People stays live, sends only what was changed, and renames and deletes", async (context) => {
  const hub = await startHub();
  await hub.enrol(await hub.addUser("dev", "--admin", "--allow", "run,terminal"));
  const dev = async () => (await hub.api("users.list")).find(({ name }) => name !== "ops");
  const page = await openAt(context, hub, "admin/people");
  // A hidden tab does not poll, so only the hub's notice can refresh the list.
  await page.getByRole("switch", { name: "Run commands: dev" }).waitFor();
  await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
  await choose(page, "Actions for dev", "Edit");
  await hub.api("users.update", { user: "dev", admin: false, permissions: [] });
  await refuses(page, "Name", "OPS", 'The name "OPS" is taken.');
  await expectAccessible(page);
  await field(page, "Name").fill("Dana");
  await field(page, "Monthly budget").fill("2");
  await submit(page);
  expect(await dev()).toMatchObject({ name: "Dana", budget: 2_000_000, admin: false, permissions: [] });

  await page.getByRole("switch", { name: "Run commands: Dana", checked: false }).waitFor();
  await page.getByRole("switch", { name: "Dana" }).evaluateAll((all) => all.map((one) => one.click()));
  await expect.poll(async () => (await dev()).permissions).toEqual(["run", "terminal"]);
  await page.getByRole("switch", { name: "Open a terminal: Dana", checked: true }).waitFor();
  await hub.api("users.update", { user: "Dana", email: "dana@example.com" });
  await sees(page, "dana@example.com");

  await choose(page, "Actions for Dana", "Delete");
  await field(page, "Remove the machine that they own").check();
  await expectAccessible(page);
  await submit(page, "Delete");
  expect(await dev()).toBeUndefined();
  await page.goto(`${hub.url}workspace`);
  await page.getByRole("row", { name: /ops.*Hub admin/ }).waitFor();
});

test("a model's key is changed with nothing else, and its forms undo nobody's change", async (context) => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model, { args: ["--agent", "--prices", "3/1/15"] });
  const page = await openAt(context, hub, "admin/models");
  await choose(page, "Actions for lent", "Edit");
  await refuses(page, "Headers", "nonsense", 'Write each header as "Name: value".', "Check and save");
  await expectAccessible(page);
  await field(page, "Headers").fill("");
  await field(page, "API key").fill("edited-key");
  model.passTrial();
  await submit(page, "Check and save");
  expect(model.requests.at(-1).headers.authorization).toBe("Bearer edited-key");

  await button(page, "Add a model").click();
  await button(page, "Other").click();
  const again = { "Base URL": model.url, "API key": "added-key", Model: "scripted" };
  for (const [label, value] of Object.entries(again)) await field(page, label).fill(value);
  await refuses(
    page,
    "Name on this hub",
    "a b",
    "Use letters, digits, dots, colons and dashes.",
    "Check and save",
  );
  await field(page, "Name on this hub").fill("lent");
  model.passTrial();
  await submit(page, "Check and save");

  await choose(page, "Actions for lent", "Set prices");
  await hub.api("models.update", { name: "lent", prices: { input: 7 } });
  await field(page, "Output").fill("20");
  await submit(page);
  await choose(page, "Actions for lent", "Set limits");
  await hub.api("models.update", { name: "lent", context: 50_000 });
  await refuses(page, "Output limit", "0", "Use more than 0.");
  await field(page, "Output limit").fill("900");
  await submit(page);
  const prices = { input: 7, cached_input: 1_000_000, output: 20_000_000 };
  expect(await hub.api("models.list")).toMatchObject([
    { agent: true, prices, context: 50_000, max_output: 900 },
  ]);
});

test("the forms of a chat, a machine and single sign-on refuse at the field, and send only what was changed", async (context) => {
  const { hub, machine } = await startFleet();
  const update = (change) => hub.api("machines.update", { machine: machine.id, ...change });
  await update({ labels: { env: "dev", role: "web" } });
  const page = await openAt(context, hub, `machines/${machine.id}`);
  const chat = await openChat(await hub.connect(), machine);
  await chat.send("!echo hello");
  await sees(page, "echo hello");
  await chooseForChat(page, "Rename");
  await refuses(page, "Title", "  ", "A title can't be empty.", "Rename");

  await page.goto(`${hub.url}machines/${machine.id}/overview`);
  await button(page, "Edit").click();
  await update({ name: "shop", labels: { env: "prod", zone: "a" } });
  await refuses(page, "Labels", "env=dev b@d=1", "Use letters, digits and . _ : / -");
  await field(page, "Labels").fill("env=dev disk=ssd");
  await submit(page);
  const [{ name, labels }] = await hub.api("machines.list");
  expect([name, labels]).toEqual(["shop", { env: "prod", zone: "a", disk: "ssd" }]);

  const issuer = await startProvider((await hub.api("sso.get")).redirect_uri);
  const workspace = (await hub.api("session.get")).workspace.id;
  await hub.api("sso.set", { ...CLIENT, label: "ID", issuer, workspace, trust_addresses: true });
  await page.goto(`${hub.url}admin/sso`);
  const domains = "Domains that join uninvited";
  await refuses(page, domains, "example", "Expected a domain such as example.com.", "Check and save");
  await hub.api("sso.update", { trust_addresses: false });
  await field(page, domains).fill("example.com");
  await button(page, "Check and save").click();
  await sees(page, "Saved.");
  expect((await hub.api("sso.get")).settings).toMatchObject({
    domains: ["example.com"],
    trust_addresses: false,
  });
});

test("tabs follow a switch of workspace, a link leads back, and a forced sign-out says why", async (context) => {
  const { hub, machine } = await startFleet();
  const { browser: api } = await invite(hub, "dev", { permissions: ["run"] });
  await hub.addUser("dev", "--workspace", "lab");
  const chat = await openChat(await hub.connect(api.secret), machine);
  await chat.send("!echo from-before");
  const browser = await startBrowser(context);
  const first = await browser.open(`${hub.url}machines`);
  await field(first, "Name or email").fill("dev");
  await field(first, "Password").fill(PASSWORD);
  await button(first, "Sign in").click();
  await button(first, "Workspace: default").waitFor();
  const second = await browser.open(`${hub.url}chats/${chat.session}`);
  await sees(second, "from-before");

  await choose(first, "Workspace:", "lab");
  await sees(second, "This machine is in the workspace default");
  await second.goto(`${hub.url}chats/${chat.session}`);
  await sees(second, "This chat is in the workspace default");
  await expectAccessible(second);
  await button(second, "Switch and open it").click();
  await sees(second, "from-before");
  await button(first, "Workspace: default").waitFor();

  await hub.api("users.update", { user: "dev", disabled: true });
  for (const tab of [first, second]) await sees(tab, "An admin has disabled your account.");
  await expectAccessible(first);
});
