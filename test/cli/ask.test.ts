import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  becomes,
  lendModel,
  startAsk,
  startFleet,
  startHub,
  startMachine,
  UNRESTRICTED,
} from "../support/fleet.ts";
import { jsonLines, newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";
import { isRunning } from "../support/scratch.ts";
import { startScriptedModel } from "../support/scripted-model.ts";

const REPLY = "  Zürich 🌍🌍🌍🌍 «ok»\r\n\n\t`tab` <b>&amp;</b> \\n  ";

test("the agent reads a file and runs a command on the machine that was named", async () => {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  await lendModel(hub, model);
  const machines = await Promise.all(["alpha", "beta"].map((name) => startMachine(hub, name)));
  const laptop = newHost();
  await laptop.succeed("login", hub.url, "--key", hub.key, "--no-enrol");

  for (const machine of machines) {
    const { hostname } = machine;
    machine.write({ "note.txt": `this is ${hostname}\n` });
    const command = `echo > asked-${hostname}; pwd`;
    model.step({
      text: "Looking.",
      calls: [
        ["read_file", { path: "note.txt" }],
        ["execute_command", { command }],
      ],
    });
    model.reply(REPLY);

    expect(await laptop.run("ask", hostname, "look around")).toMatchObject({ code: 0, stdout: REPLY });
    expect(model.results()).toEqual([`this is ${hostname}\n`, `${machine.work}\n`]);
    expect(model.requests.at(-1).body.messages[0].content).toContain(`Hostname: ${hostname}`);
    expect(machines.filter(({ work }) => existsSync(join(work, `asked-${hostname}`)))).toEqual([machine]);
  }
  expect(model.requests).toHaveLength(4);
});

test("--json prints each event once, with its session and a seq that never falls", async () => {
  const { machine, model } = await startFleet();
  model.step({ thinking: "The clock knows.", calls: [["time", {}]] });
  model.reply(REPLY);
  const turn = startAsk(machine, "alpha", "what time is it?");

  expect(await turn.done()).toMatchObject({
    type: "done",
    status: "ok",
    text: REPLY,
    usage: { input: 22, output: 14 },
  });
  const events = turn.events();
  expect([...new Set(events.map(({ type }) => type))]).toEqual([
    "thinking",
    "tool_start",
    "tool_end",
    "token",
    "done",
  ]);
  expect(turn.tokens()).toBe(REPLY);
  expect(events.map(({ seq }) => seq)).toEqual(events.map(({ seq }) => seq).toSorted((a, b) => a - b));
  expect(new Set(events.map(({ session }) => session)).size).toBe(1);
  expect(await turn.event("tool_end")).toMatchObject({
    status: "ok",
    output: expect.stringMatching(/^\d{4}-\d\d-\d\dT/),
  });
});

test("a model that can't stream gives its reply as one piece", async () => {
  const { machine, model } = await startFleet();
  const answer = { choices: [{ message: { content: "all at once" }, finish_reason: "stop" }] };
  model.respond((response) =>
    response.setHeader("content-type", "application/json").end(JSON.stringify(answer)),
  );
  const turn = startAsk(machine, "alpha", "go");
  await turn.done();
  expect(turn.events().map(({ type, text }) => [type, text])).toEqual([
    ["token", "all at once"],
    ["done", "all at once"],
  ]);
});

test("a session goes on with --session, and each request starts with the one before", async () => {
  const { machine, model } = await startFleet();
  machine.write({ "AGENTS.md": "\uFEFFUse pnpm.\r\n", "../farhand/AGENTS.md": "Never restart postgres." });
  model.reply("one");
  model.reply("two");
  const { session } = await startAsk(machine, "alpha", "first").done();
  await machine.start(["ask", "alpha", "-", "--session", session], { input: "second\n" }).exited;

  const [first, second] = model.requests.map(({ body }) => body);
  expect(second.messages).toEqual([
    ...first.messages,
    { role: "assistant", content: "one" },
    { role: "user", content: "second\n" },
  ]);
  expect(second.tools).toEqual(first.tools);
  expect(first.messages[0].content).toContain(
    "<machine_instructions>\nNever restart postgres.\n</machine_instructions>",
  );
  expect(first.messages[0].content).toContain("<project_instructions>\nUse pnpm.\n</project_instructions>");
});

test("a typed command needs no model and no card, and sees no key", async () => {
  const hub = await startHub();
  const env = { OPENAI_API_KEY: "secret-1", OWN_TOKEN: "secret-2", FARHAND_API_KEY: hub.key, COLOUR: "teal" };
  const providers = { own: { type: "openai", api_key_env: "OWN_TOKEN" } };
  const machine = await startMachine(hub, "alpha", { env, config: { mode: "manual", providers } });

  const printed = await machine.succeed("ask", "alpha", "!env");
  expect(printed).toContain("COLOUR=teal");
  expect(printed).not.toMatch(/secret[-#]|fh_api/);
  expect(await machine.run("ask", "alpha", "!exit 3")).toMatchObject({ code: 1, stdout: "[exit code 3]" });
});

test("Ctrl-C stops the turn and its command on the machine", async () => {
  const { machine, model } = await startFleet({ config: UNRESTRICTED });
  model.call("execute_command", { command: "echo $$ > pid; echo started; exec sleep 600" });
  const turn = startAsk(machine, "alpha", "go");
  await expect.poll(() => readFileSync(join(machine.work, "pid"), "utf8")).toMatch(/\d\n/);

  expect((await turn.kill("SIGINT")).code).toBe(1);
  expect(await turn.event("tool_end")).toMatchObject({ status: "cancelled" });
  expect(await turn.done()).toMatchObject({ status: "cancelled" });
  expect(isRunning(readFileSync(join(machine.work, "pid"), "utf8"))).toBe(false);
});

test("the machine enforces --timeout, even when its caller is gone", async () => {
  const { machine, model } = await startFleet();
  const reply = model.holdAfter("slow");
  const turn = startAsk(machine, "alpha", "go", "--timeout", "3");
  const { session } = await turn.event("token");
  await turn.kill("SIGKILL");
  await reply.hungUp();
  await expect
    .poll(async () => jsonLines((await machine.run("sessions", "show", session, "--json")).stdout).slice(-2))
    .toMatchObject([
      { type: "error", kind: "timeout" },
      { type: "done", status: "error" },
    ]);
});

test("a turn gets 200 steps, and then one closing reply without tools", async () => {
  const { machine, model } = await startFleet();
  for (let step = 0; step < 200; step++) model.call("time", {});
  model.reply("out of steps");
  expect(await machine.succeed("ask", "alpha", "loop")).toBe("out of steps");
  expect(model.requests.map(({ body }) => "tools" in body)).toEqual([...Array(200).fill(true), false]);
});

test("on a terminal, a card is put to the person and a reply can't steer the screen", async (context) => {
  needProgram(context, "script");
  context.skip(process.platform !== "linux", "this needs the script command of util-linux");
  const { machine, model } = await startFleet();
  model.call("execute_command", { command: "touch approved #\r\x1b[2Kls" });
  model.reply("made\x1b]0;title\x07\x1b[2J it");
  const terminal = machine.startOnTerminal(["ask", "alpha", "go"]);
  // Typed before the card is shown, so it must not answer it.
  terminal.child.stdin.write("n\r");
  await terminal.prints("Allow?");
  expect(terminal.seen.stdout).toContain("$ touch approved #\\u{d}\\u{1b}[2Kls");
  terminal.child.stdin.write("y\r");

  const { code, stdout } = await terminal.exited;
  expect(code).toBe(0);
  expect(stdout).not.toContain("\x1b[2J");
  expect(stdout).not.toContain("\x1b]");
  expect(existsSync(join(machine.work, "approved"))).toBe(true);
});

test("each way of failing to reach an agent has its own kind and plain words", async () => {
  useProcesses();
  const { hub, machine, model } = await startFleet();
  const other = await startMachine(hub, "alps", { model });
  const failure = async (...args) => {
    const { code, stdout, stderr } = await machine.run("ask", ...args, "--json");
    const { kind, message } = jsonLines(stdout).find(({ type }) => type === "error");
    expect(code).toBe(1);
    expect(stderr).not.toMatch(/^\s+at /m);
    return `${kind}: ${message}`;
  };

  expect(await failure("gamma", "hi")).toMatch(/^not_found: No machine is called "gamma"/);
  expect(await failure("alp", "hi")).toMatch(/^ambiguous: "alp" could be alpha \(.+\), alps \(.+\)/);
  expect(await failure("alpha", "hi", "--key", "fh_api_wrong")).toMatch(
    /^auth: The hub does not accept this key/,
  );
  expect(await failure("alpha", "hi", "--session", "beef")).toMatch(/^not_found: alpha has no session/);

  model.fail(401, "Incorrect API key provided");
  expect(await failure("ALPHA", "hi")).toMatch(
    /^model: The provider answered 401: Incorrect API key provided/,
  );

  other.configure({ remote: { max_mod: "edit" } });
  expect(await failure("alps", "hi")).toMatch(
    /^config: .*config.yaml:\d+: remote.max_mod: .*Did you mean "max_mode"/,
  );
  other.configure({ remote: { enabled: false } });
  expect(await failure("alps", "hi")).toMatch(/^denied: alps takes no remote work/);

  await other.crash();
  await becomes(await hub.connect(), other, false);
  expect(await failure("alps", "hi")).toMatch(/^offline: alps is offline/);
  await hub.crash();
  expect(await failure("alpha", "hi")).toMatch(/^offline: Could not reach the hub/);
});

test("a message over the limit is refused, and one just under it arrives whole", async () => {
  const { machine, model } = await startFleet();
  const send = (input) => machine.start(["ask", "alpha", "-"], { input }).exited;
  expect(await send("é".repeat(500_001))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("error (too_large)"),
  });
  model.reply("got it");
  expect(await send("é".repeat(500_000))).toMatchObject({ code: 0, stdout: "got it" });
  expect(model.requests[0].body.messages.at(-1).content).toBe("é".repeat(500_000));
});

test("text that nobody typed is never a !command", async () => {
  const { hub, machine, model } = await startFleet();
  for (const machines of ["alpha", "*"]) {
    model.reply("Read.");
    await machine.start(["ask", machines, "-"], { input: "!touch ran" }).exited;
    expect(model.requests.at(-1).body.messages.at(-1).content).toBe(" !touch ran");
    await expect(hub.api("ask", { machines, prompt: "!touch ran" })).rejects.toThrow("use exec");
  }
  expect(readdirSync(machine.work)).toEqual([]);
});
