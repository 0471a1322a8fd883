import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { startEditor } from "../support/editor.ts";
import { openChat, startMachine, startMachines } from "../support/fleet.ts";
import { startProxy } from "../support/proxy.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

/** An editor on the laptop, whose sessions run on `web`. */
async function startRemote({ args = [], ...options } = {}) {
  const { hub, laptop, machines } = await startMachines(["web"]);
  const [web] = machines;
  const open = (more) => startEditor(laptop, { args: ["--machine", "web", ...args], ...options, ...more });
  return { hub, laptop, web, model: web.model, open, editor: await open() };
}

const optionsOf = ({ options }) => options.map(({ optionId }) => optionId);
const contentOf = ({ content }) => content.map((part) => part.content?.text).join("\n");
const link = (path, hash = "") => ({ type: "resource_link", name: "file", uri: pathToFileURL(path) + hash });

test("a session on this machine starts its daemon, and streams text, thoughts, calls and diffs", async () => {
  const { laptop, model } = await startMachines([]);
  laptop.write({ "a.txt": "one\ntwo\nthree", "secret.txt": "never mentioned" });
  const editor = await startEditor(laptop);
  expect(editor.introduction.agentCapabilities.loadSession).toBe(true);
  const chat = await editor.newChat();
  model.step({
    thinking: "Hm.",
    calls: [
      ["read_file", { path: "a.txt", offset: 2 }],
      ["file_edit", { path: "a.txt", old_text: "two", new_text: "2" }],
      ["file_write", { path: "b.txt", content: "```\n" }],
      ["read_file", { path: "missing" }],
    ],
  });
  const reply = model.holdAfter("First half, ");
  const path = join(laptop.work, "a.txt");
  const embedded = { type: "resource", resource: { uri: "file:///draft.md", text: "see @secret.txt" } };
  const page = { type: "resource_link", name: "page", uri: "https://docs.test/(@secret.txt) @secret.txt" };
  const turn = chat.prompt("Fix", link(path, "#L3:3"), "as in ", embedded, page);
  await expect.poll(editor.text).toBe("First half, ");
  await reply.finish("second half 🙂");
  expect(await turn).toBe("end_turn");

  expect(editor.text()).toBe("First half, second half 🙂");
  expect(editor.text("agent_thought_chunk")).toBe("Hm.");
  expect(editor.text("user_message_chunk")).toBe("");
  expect(editor.calls()).toMatchObject([
    { kind: "read", title: "Read a.txt", status: "completed", locations: [{ path, line: 2 }] },
    { kind: "edit", content: [{ type: "diff", path, oldText: "one\ntwo\nthree", newText: "one\n2\nthree" }] },
    { kind: "edit", content: [{ type: "diff", oldText: null, newText: "```\n" }] },
    { kind: "read", status: "failed" },
  ]);
  const heard = JSON.stringify(model.requests[0].body.messages.at(-1));
  expect(heard).toMatch(/three.*see @secret\.txt/);
  expect(heard).not.toMatch(/two|never mentioned/);
  await expect
    .poll(() => editor.ofKind("available_commands_update")[0]?.availableCommands)
    .toContainEqual(expect.objectContaining({ name: "undo" }));
  expect(await chat.prompt("/undo")).toBe("end_turn");
  expect(readFileSync(path, "utf8")).toBe("one\ntwo\nthree");

  const listed = (cwd) => editor.agent.request("session/list", { cwd });
  expect((await listed(laptop.work)).sessions).toMatchObject([{ sessionId: chat.sessionId }]);
  expect((await listed(laptop.home)).sessions).toEqual([]);
  expect(await editor.quit()).toBe(0);
});

test("on another machine it works in --dir, is sent a copy of a linked file, and gives no paths to open", async () => {
  const { laptop, web, model, editor } = await startRemote({ args: ["--dir", "app"] });
  mkdirSync(join(web.work, "app"));
  laptop.write({ "local.txt": "only on the laptop" });
  const chat = await editor.newChat();
  model.call("list_dir", { path: "." });
  model.reply("Seen.");
  await chat.prompt("Look at ", link(join(laptop.work, "local.txt")));
  expect(JSON.stringify(model.requests[0].body)).toContain("only on the laptop");
  await chat.prompt("!pwd; echo '```'");
  expect(editor.calls()).toMatchObject([{ locations: [] }, { kind: "execute", status: "completed" }]);
  expect(contentOf(editor.calls()[1])).toBe(`\`\`\`\`\n${web.work}/app\n\`\`\`\n\`\`\`\``);
});

test("approvals are put to the editor, and one that another window answers is withdrawn", async () => {
  const { hub, web, model, editor } = await startRemote({ args: ["--mode", "manual"] });
  const chat = await editor.newChat();
  const window = await openChat(await hub.connect(), web, chat.sessionId);
  model.call("file_write", { path: "allowed", content: "yes\n" });
  model.step({
    calls: ["denied", "elsewhere"].map((name) => ["execute_command", { command: `touch ${name}` }]),
  });
  model.reply("Done.");
  const turn = chat.prompt("Go");

  const write = await editor.nextRequest();
  expect(optionsOf(write)).toEqual(["allow", "always", "deny"]);
  expect(write.toolCall.toolCallId).toBe(editor.calls()[0].toolCallId);
  expect(write.toolCall.content[0]).toMatchObject({ type: "diff", newText: "yes\n" });
  write.choose("allow");
  const first = await editor.nextRequest();
  expect(contentOf(first.toolCall)).toMatch(/touch denied[\s\S]*On web\./);
  first.choose("deny");
  const second = await editor.nextRequest();
  await window.answer((await window.has(3, "card"))[2], "allow", { command: "touch edited" });
  await expect.poll(() => second.signal.aborted).toBe(true);

  expect(await turn).toBe("end_turn");
  const made = ["allowed", "denied", "elsewhere", "edited"].filter((name) =>
    existsSync(join(web.work, name)),
  );
  expect(made).toEqual(["allowed", "edited"]);
  expect(editor.calls().slice(1)).toMatchObject([
    { title: "touch denied", status: "failed" },
    { title: "touch edited", status: "completed" },
  ]);
});

test("someone who is not an approver can only withdraw a call that needs one", async () => {
  const { hub, model, open } = await startRemote();
  const editor = await open({ env: { FARHAND_API_KEY: await hub.addUser("guest", "--allow", "run") } });
  model.call("execute_command", { command: "touch made" });
  model.reply("No.");
  const turn = (await editor.newChat()).prompt("Go");
  const request = await editor.nextRequest();
  expect(optionsOf(request)).toEqual(["deny"]);
  expect(contentOf(request.toolCall)).toContain("Only an approver");
  request.choose("deny");
  expect(await turn).toBe("end_turn");
});

test("the cards of machines that a turn dispatches to are answered there, and a locked one is unlocked", async () => {
  const { laptop, model, machines } = await startMachines(["a", "b"]);
  const env = { FARHAND_MACHINE_PASSWORD: "right" };
  await machines[1].start(["connect", "password", "set"], { env }).exited;
  const editor = await startEditor(laptop, { env });
  model.call("connect", { operation: "exec", hostname: "a,b", command: "touch made" });
  model.reply("Done.");
  const turn = (await editor.newChat()).prompt("Go");
  const made = () => machines.filter(({ work }) => existsSync(join(work, "made"))).length;
  // The laptop's own cards come first, and whether the targets' arrive together is up to them.
  for (let answered = 0; answered < 2; ) {
    const request = await editor.nextRequest();
    const [, hostnames] = /^([ab](?:, [ab])?): touch made$/.exec(request.toolCall.title) ?? [];
    answered += hostnames?.split(",").length ?? 0;
    request.choose("allow");
  }
  expect(await turn).toBe("end_turn");
  expect(made()).toBe(2);
  expect(await editor.quit()).toBe(0);
});

test("questions and plans are answered in the editor, and modes follow the machine's limit", async () => {
  const { model, editor, open } = await startRemote();
  const chat = await editor.newChat();
  expect(chat.modes.currentModeId).toBe("edit");
  expect(chat.modes.availableModes.map(({ id }) => id)).toEqual(["plan", "manual", "edit"]);
  await expect(chat.request("set_mode", { modeId: "wild" })).rejects.toThrow(/no mode "wild"/);
  await chat.request("set_mode", { modeId: "plan" });
  const { configOptions } = await chat.request("set_config_option", { configId: "effort", value: "high" });
  expect(configOptions.map(({ currentValue }) => currentValue)).toEqual(["plan", "local/scripted", "high"]);

  const question = { question: "Which?", options: ["Red", "Blue"] };
  model.call("ask_user", question);
  model.call("propose_plan", { plan: "1. Paint it" });
  model.reply("Painting.");
  const turn = chat.prompt("Plan it");
  const asked = await editor.nextRequest();
  expect(asked.options.map(({ name }) => name)).toEqual(["Red", "Blue", "Dismiss"]);
  asked.choose("reply-2");
  const plan = await editor.nextRequest();
  expect([contentOf(plan.toolCall), ...optionsOf(plan)]).toEqual([
    "1. Paint it",
    "edit",
    "manual",
    "dismiss",
  ]);
  plan.choose("manual");
  await turn;
  expect(model.results()).toEqual(["ops answered: Blue", expect.stringContaining("accepted the plan")]);
  expect(editor.ofKind("current_mode_update").at(-1).currentModeId).toBe("manual");

  const withForms = await open({ capabilities: { elicitation: { form: {} } } });
  model.call("ask_user", question);
  model.reply("Green it is.");
  const second = (await withForms.newChat()).prompt("Again");
  const form = await withForms.nextRequest();
  expect(form.requestedSchema.properties.option.oneOf).toHaveLength(2);
  form.respond({ action: "accept", content: { option: "Red", reply: "Green" } });
  await second;
  expect(model.results()).toEqual(["ops answered: Green"]);
});

test("cancel stops the turn and withdraws its request, and a failed turn is an error with its cause", async () => {
  const { web, model, editor } = await startRemote({ args: ["--mode", "manual"] });
  const chat = await editor.newChat();
  const reply = model.holdAfter("Going on ");
  const streaming = chat.prompt("Go");
  await expect.poll(editor.text).toBe("Going on ");
  await chat.cancel();
  expect(await streaming).toBe("cancelled");
  await reply.hungUp();

  model.call("execute_command", { command: "touch made" });
  const waiting = chat.prompt("Go");
  const request = await editor.nextRequest();
  await chat.cancel();
  expect(await waiting).toBe("cancelled");
  await expect.poll(() => request.signal.aborted).toBe(true);
  expect(existsSync(join(web.work, "made"))).toBe(false);

  model.fail(503, "Busy.", { "retry-after": "0" });
  model.fail(401, "The key is wrong.");
  await expect(chat.prompt("Go")).rejects.toMatchObject({
    message: expect.stringContaining("The key is wrong."),
    data: { kind: "model" },
  });
  expect(editor.text()).toMatch(/\n> .*Busy\..*Trying again/);
});

test("a turn outlives its editor, and loading replays the history and puts the open card again", async () => {
  const { hub, web, model, editor, open } = await startRemote({ args: ["--mode", "manual"] });
  const chat = await editor.newChat();
  model.reply("Hello.");
  await chat.prompt("Hi");
  model.call("execute_command", { command: "touch made" });
  model.reply(" Made.");
  const abandoned = chat.prompt("Make it").catch((error) => error);
  await editor.nextRequest();
  expect(await editor.quit()).toBe(0);
  expect(await abandoned).toBeInstanceOf(Error);

  const next = await open();
  const loaded = await next.load(chat.sessionId);
  expect(loaded.modes.currentModeId).toBe("manual");
  expect(next.updates.slice(0, 4)).toMatchObject([
    { sessionUpdate: "user_message_chunk", content: { text: "Hi" } },
    { sessionUpdate: "agent_message_chunk", content: { text: "Hello." } },
    { sessionUpdate: "user_message_chunk", content: { text: "Make it" } },
    { sessionUpdate: "tool_call", title: "touch made" },
  ]);
  (await next.nextRequest()).choose("allow");
  await expect.poll(next.text).toBe("Hello. Made.");

  model.reply(" Heard.");
  await (await openChat(await hub.connect(), web, chat.sessionId)).send("From the browser");
  await expect.poll(next.text).toBe("Hello. Made. Heard.");
  expect(next.ofKind("user_message_chunk").at(-1).content.text).toBe("From the browser");
  await loaded.request("close");
  await expect(loaded.prompt("Hi")).rejects.toThrow(/not open here/);
});

test("a reply comes whole through a cut link, and a cancel during one arrives later", async () => {
  const [{ hub, laptop }, model] = await Promise.all([startMachines([]), startScriptedModel()]);
  const proxy = await startProxy(hub);
  await startMachine(hub, "far", { model, url: proxy.url });
  const editor = await startEditor(laptop, {
    args: ["--machine", "far"],
    capabilities: { session: { notices: {} } },
  });
  const chat = await editor.newChat();
  const reply = model.holdAfter("One, ");
  const turn = chat.prompt("Count");
  await expect.poll(editor.text).toBe("One, ");
  proxy.cut();
  await expect.poll(() => editor.ofKind("notice")[0]?.title).toMatch(/far is out of reach/);
  await reply.finish("two.");
  proxy.restore();
  expect(await turn).toBe("end_turn");
  expect(editor.text()).toBe("One, two.");

  const endless = model.holdAfter(" Three");
  const second = chat.prompt("Go on");
  await expect.poll(editor.text).toContain("Three");
  proxy.cut();
  await chat.cancel();
  expect(await second).toBe("cancelled");
  expect(editor.ofKind("notice").at(-1).title).toMatch(/not yet confirmed/);
  proxy.restore();
  await endless.hungUp();
});

test("what is wrong is said in the editor: a name, a session, a prompt, a password", async () => {
  const { laptop, web, model, editor, open } = await startRemote();
  const lost = await startEditor(laptop, { args: ["--machine", "nowhere"] });
  await expect(lost.newChat()).rejects.toThrow(/No machine is called "nowhere"/);
  await expect(editor.load("what")).rejects.toThrow(/no session "what"/);
  await expect(editor.load(`machine_${web.id}_0`)).rejects.toThrow(/web has no session/);
  const chat = await editor.newChat();
  await expect(chat.prompt(" ")).rejects.toThrow(/empty/);
  await expect(chat.prompt({ type: "audio", data: "", mimeType: "audio/wav" })).rejects.toThrow(/no audio/);

  const env = { FARHAND_MACHINE_PASSWORD: "right" };
  await web.start(["connect", "password", "set"], { env }).exited;
  await expect(editor.newChat()).rejects.toThrow(/FARHAND_MACHINE_PASSWORD/);
  model.reply("In.");
  expect(await (await (await open({ env })).newChat()).prompt("Hi")).toBe("end_turn");
});
