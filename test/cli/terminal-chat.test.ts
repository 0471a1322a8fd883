import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readCredentials } from "../../src/config/credentials.ts";
import { farhandPaths } from "../../src/config/paths.ts";
import { readHistory } from "../../src/config/prompt-history.ts";
import { writeJson } from "../../src/platform/files.ts";
import { lendModel, openChat, startHub, startMachine, startMachines } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { startScriptedModel } from "../support/scripted-model.ts";
import { KEYS, openTerminal } from "../support/terminal.ts";

/** A computer with a model of its own, and no hub or daemon. */
async function startAlone(config = {}) {
  const model = await startScriptedModel();
  const host = newHost();
  const local = { type: "openai-compatible", base_url: model.url, models: ["big"], context: 100_000 };
  host.configure({ model: "local/small", providers: { local }, ...config });
  onTestFinished(() =>
    expect.poll(() => existsSync(join(host.farhandHome, "state/daemon.sock"))).toBe(false),
  );
  return { host, model };
}

async function startChat(host, args = [], options = {}) {
  const terminal = openTerminal(host, ["chat", ...args], options);
  await terminal.shows(/ mode/);
  return terminal;
}

const lastSaid = (model) =>
  model.requests.at(-1).body.messages.findLast(({ role }) => role === "user").content;

test("Esc hands the queue back with its files, and /new keeps the settings and its text", async () => {
  const { host, model } = await startAlone();
  host.write({ "log.txt": "inside the log" });
  const terminal = await startChat(host);
  model.holdAfter("half");
  terminal.say("Go");
  await terminal.shows("half");
  terminal.say("!touch queued");
  terminal.say("/attach log.txt");
  terminal.say("See this");
  await terminal.shows("Queued: See this");
  terminal.type(KEYS.escape);
  await terminal.shows("Stopped.");
  await terminal.shows(/Attached: log.txt.*\n─+\n !touch queued\n\nSee this/);
  model.reply("Seen.");
  terminal.type(KEYS.enter);
  await terminal.shows("Seen.");
  expect(JSON.stringify(lastSaid(model))).toContain("inside the log");
  expect(existsSync(join(host.work, "queued"))).toBe(false);

  terminal.say("/mode plan");
  terminal.say("/model local/big");
  await terminal.shows("switched to local/big");
  model.reply("Fresh.");
  terminal.say("/new Look again");
  await terminal.shows("Fresh.");
  const { model: used, messages } = model.requests.at(-1).body;
  expect([used, JSON.stringify(messages.slice(1))]).toEqual([
    "big",
    expect.stringMatching(/plan mode.*Look again/),
  ]);
  expect(JSON.stringify(messages)).not.toContain("See this");
  terminal.say("/help with nginx");
  await terminal.shows(/─\nwith nginx/);
});

test("with no hub, it streams Markdown, shows diffs, queues, stops and comes back", async () => {
  const { host, model } = await startAlone();
  host.write({ "app.conf": "port = 80\n" });
  const terminal = await startChat(host);
  const reply = model.holdAfter("The **first** half");
  terminal.say("Look around");
  await terminal.shows("The first half");
  terminal.say("Never mind this");
  await terminal.shows("Queued: Never mind this");
  terminal.type(KEYS.altUp);
  await terminal.shows("Not run.");
  await terminal.shows(/─\nNever mind this/);
  terminal.type(KEYS.ctrlC);
  terminal.say("Use port 8080");
  await terminal.shows("Queued: Use port 8080");
  model.call("file_edit", { path: "app.conf", old_text: "80", new_text: "8080" });
  const last = model.holdAfter("Done, and");
  await reply.finish(" and the rest.");
  await terminal.shows(/│ -port = 80\n {2}│ \+port = 8080/);
  await terminal.shows("Done, and");
  terminal.type(KEYS.escape);
  await last.hungUp();
  await terminal.shows("Stopped.");
  await terminal.shows("1% of context · 22 in, 14 out");
  terminal.say("/undo");
  await terminal.shows(/Restored:\n {2}app.conf/);

  terminal.type(KEYS.ctrlC);
  expect(await terminal.exited).toBe(0);
  const again = await startChat(host, ["--continue"]);
  await again.shows("The first half and the rest.");
  again.type(KEYS.up + KEYS.up);
  await again.shows(/─\nUse port 8080\n─/);
});

test("a deleted chat's messages leave the history, and those that 0.1.0 kept stay", async () => {
  const { host, model } = await startAlone();
  const file = join(host.farhandHome, "state/prompt-history.json");
  writeJson(file, ["Say liquorice"]);
  model.reply("As you wish.");
  const terminal = await startChat(host);
  terminal.say("Say marzipan");
  await terminal.shows("As you wish.");
  terminal.type(KEYS.ctrlC);
  await terminal.exited;
  expect(readHistory(file)).toEqual(["Say liquorice", "Say marzipan"]);
  const [{ id }] = JSON.parse(await host.succeed("sessions", "list", "--json"));
  await host.succeed("sessions", "delete", id);
  expect(readHistory(file)).toEqual(["Say liquorice"]);
});

test("the editor takes lines, pastes, mentions and attachments, and keeps what was refused", async () => {
  const { host, model } = await startAlone();
  host.write({ "docs/my notes.md": "the note itself", "extra.txt": "attached words" });
  const terminal = await startChat(host);
  const pasted = Array.from({ length: 30 }, (_, line) => `line ${line}`).join("\n");
  terminal.say("/attach extra.txt");
  await terminal.shows("Attached: extra.txt (14 B)");
  terminal.paste(pasted);
  terminal.type(`${KEYS.ctrlJ}see @mynot`);
  await terminal.shows("› docs/my notes.md");
  terminal.type(KEYS.tab);
  model.reply("Read.");
  terminal.say("please");
  await terminal.shows("Read.");
  const sent = JSON.stringify(lastSaid(model));
  for (const part of [`${pasted}\nsee @"docs/my notes.md" please`, "the note itself", "attached words"])
    expect(sent).toContain(JSON.stringify(part).slice(1, -1));

  terminal.say("/udno");
  await terminal.shows(/Did you mean \/undo\?.*\n─+\n\/udno/);
  terminal.type(KEYS.ctrlC);
  model.reply("As text.");
  terminal.say(" /udno");
  await terminal.shows("As text.");
  expect(lastSaid(model)).toBe(" /udno");
});

test("the menu lists both kinds of command, and switches reach the model", async () => {
  const { host, model } = await startAlone();
  const terminal = await startChat(host, ["--effort", "low"]);
  terminal.type("/re");
  await terminal.shows(/\/rename.*\n.*\/resume.*\n.*\/remote.*\nOn the device\n.*\/redo.*\n.*\/review/);
  terminal.type(KEYS.ctrlC);
  terminal.say("/model");
  await terminal.shows("on the device: local/big");
  terminal.say("big");
  await terminal.shows("edit mode · local/big · low effort");
  terminal.type(KEYS.shiftTab);
  await terminal.shows("auto mode · ");
  terminal.say("/effort HIGH");
  await terminal.shows("local/big · high effort");
  model.reply("First reply.");
  terminal.say("First chat");
  await terminal.shows("First reply.");
  expect(model.requests[0].body).toMatchObject({ model: "big", reasoning_effort: "high" });

  terminal.say("/rename Tuning");
  await terminal.shows(" · Tuning");
  terminal.say("/new");
  await terminal.loses("First reply.");
  terminal.say("/resume");
  await terminal.shows(/› Tuning +just now/);
  terminal.type(KEYS.enter);
  await terminal.shows("First reply.");
  terminal.say("/exit");
  await terminal.exited;
  expect(JSON.parse(await host.succeed("sessions", "list", "--json"))).toMatchObject([{ title: "Tuning" }]);
});

test("all three cards are answered, and a draft never answers one", async () => {
  const { host, model } = await startAlone({ mode: "plan" });
  const terminal = await startChat(host);
  model.call("ask_user", { question: "Which file?", options: [{ label: "one" }, { label: "two" }] });
  model.call("propose_plan", { plan: "1. Touch the **file**" });
  model.call("execute_command", { command: "touch original" });
  model.reply("All done.");
  terminal.type("Plan it\rstill typing");
  await terminal.shows(/Which file\?[\s\S]*─\nstill typing/);
  terminal.say(" 1");
  await terminal.shows("Queued: still typing 1");
  await terminal.choose("two");
  await terminal.shows("Touch the file");
  await terminal.choose("Carry out in manual");
  await terminal.shows("$ touch original");
  await terminal.choose("Edit the command");
  await terminal.shows("Run this instead:");
  terminal.say("-edited");
  await terminal.shows("All done.");
  expect(model.results()[0]).toContain("two");
  expect(["original", "original-edited"].map((name) => existsSync(join(host.work, name)))).toEqual([
    false,
    true,
  ]);
});

test("a model's text can't steer or break the terminal, at any width", async () => {
  const { host, model } = await startAlone({ mode: "auto" });
  const terminal = await startChat(host, [], { cols: 60 });
  const hostile = "\x1b]52;c;aGk=\x07\x1b[?1049h&#27;[?1049h";
  model.step({
    thinking: hostile,
    calls: [["execute_command", { command: `printf '\\033[?1049h%0500d\\t漢' 1 # ${hostile}` }]],
  });
  model.reply(
    `${hostile}\n\n| a | b |\n|-|-|\n| ${"漢".repeat(90)} | [x](http://a/${hostile}) |\n\n${">".repeat(20_000)} deep\n\nThe end.`,
  );
  terminal.say("Go");
  await terminal.shows("The end.");
  terminal.resize(12);
  terminal.type(KEYS.ctrlO);
  terminal.say("/exit");
  expect(await terminal.exited).toBe(0);
  expect(terminal.raw()).not.toContain("\x1b]52");
  expect(terminal.raw()).not.toContain("\x1b[?1049h");
});

test("a daemon that dies is started again, and the chat goes on", async () => {
  const { host, model } = await startAlone();
  const daemon = host.start(["daemon"]);
  await daemon.prints("Not linked");
  const terminal = await startChat(host);
  model.holdAfter("Half a");
  terminal.say("Go");
  await terminal.shows("Half a");
  await daemon.kill("SIGKILL");
  await terminal.shows("out of reach");
  model.reply("Back again.");
  terminal.say("Sent while down");
  await terminal.shows("Sending: Sent while down");
  await terminal.shows("Interrupted");
  await terminal.shows("Back again.");
  expect(model.requests).toHaveLength(2);
});

test("a coordinator merges its machines' cards and groups their results", async () => {
  const { model, machines, laptop } = await startMachines(["web-1", "web-2"]);
  const terminal = await startChat(laptop, ["--machine", "web-*", "--mode", "auto"]);
  await terminal.shows("directing web-1, web-2");
  model.call("connect", { operation: "exec", hostname: "web-*", command: "touch made && echo same" });
  model.reply("They agree.");
  terminal.say("Check them");
  await terminal.shows(/On web-\d, web-\d, for ops/);
  await terminal.choose("Allow");
  await terminal.shows(/2 the same[\s\S]*web-1, web-2 {2}ok[\s\S]*They agree/);
  for (const { work } of machines) expect(readFileSync(join(work, "made"), "utf8")).toBe("");
});

test("--resume opens a session on another machine, behind its password", async () => {
  const {
    hub,
    machines: [machine],
    laptop,
  } = await startMachines(["db-1"]);
  const chat = await openChat(await hub.connect(), machine);
  machine.model.reply("From the server.");
  await chat.send("Hello");
  await chat.has(1, "done");
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "open sesame" } })
    .exited;

  const terminal = openTerminal(laptop, ["chat", "--resume", chat.session.split("_").at(-1)]);
  await terminal.shows("db-1 needs its password.");
  terminal.say("open sesame");
  await terminal.shows(/From the server\.[\s\S]*db-1:.*local\/scripted/);
  machine.model.reply("Still there.");
  terminal.say("And now?");
  await terminal.shows("Still there.");
  expect(terminal.raw()).not.toContain("sesame");
});

test("a laptop that is signed in and not enrolled uses the hub's model, which its footer names and its person pays for", async () => {
  const { hub, model, laptop } = await startMachines(["alpha"]);
  await lendModel(hub, model, { args: ["--agent", "--prices", "1/1/1"] });
  laptop.configure({});
  const terminal = await startChat(laptop, ["--machine", "alpha"]);
  await terminal.shows(/directing alpha.*hub\/lent/s);
  model.reply("From the hub's model.");
  terminal.say("Hello");
  await terminal.shows("From the hub's model.");
  const { user } = await hub.api("session.get");
  expect(await hub.api("ledger.list")).toMatchObject([{ user: user.id, model: "lent", machine: "none" }]);

  await hub.api("users.update", { user: user.id, permissions: [] });
  terminal.say("Again");
  await terminal.shows("Run commands");
  expect(model.requests).toHaveLength(1);
});

test("on a laptop that is not enrolled, a key that is given pays in the saved login's place", async () => {
  const { hub, model, laptop } = await startMachines([]);
  const [key] = await Promise.all([hub.addUser("dev", "--allow", "run"), lendModel(hub, model)]);
  laptop.configure({});
  model.reply("Hello.");
  await laptop.succeed("chat", "-p", "Hello", "--key", key);
  expect(await hub.api("usage.get")).toMatchObject([{ name: "dev", calls: 1 }]);
});

test("on a server with no login, the footer names the hub's model", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const [server] = await Promise.all([startMachine(hub, "alpha"), lendModel(hub, model)]);
  await server.succeed("login", hub.url, "--key", hub.key, "--machine-only");
  expect(readCredentials(farhandPaths(server.environment)).logins).toEqual({});
  const terminal = await startChat(server);
  await terminal.shows("hub/lent");
});
