import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { startFleet, startMachines, UNRESTRICTED } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { needSandbox } from "../support/programs.ts";
import { isRunning } from "../support/scratch.ts";

/** The protocol's own client, with `farhand mcp` as its server. Anything on stdout but protocol fails the test. */
async function startClient(host, { args = [], env = {}, negotiation = "legacy" } = {}) {
  const [command, program] = host.farhand;
  const transport = new StdioClientTransport({
    command,
    args: [program, "mcp", ...args],
    env: { ...host.environment, ...env },
    stderr: "ignore",
  });
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: negotiation } });
  const errors = [];
  client.onerror = (error) => errors.push(error.message);
  await client.connect(transport);
  onTestFinished(async () => {
    await client.close();
    expect(errors.filter((message) => !/unknown token/.test(message))).toEqual([]);
  });
  async function call(name, input = {}, options = {}) {
    const { content, isError } = await client.callTool({ name, arguments: input }, options);
    return { text: content[0].text, isError };
  }
  return { client, transport, call };
}

const ok = (text) => ({ isError: false, text: expect.stringMatching(text) });
const failure = (text) => ({ isError: true, text: expect.stringMatching(text) });

test("a command's output reaches the client's model masked", async () => {
  const { laptop, machines } = await startMachines(["alpha"]);
  machines[0].write({ "app.ini": "password = made-up-Pw-1\n" });
  const { call } = await startClient(laptop);
  expect(await call("exec", { hostname: "alpha", command: "cat app.ini" })).toEqual(
    ok(/^password = \[secret#\w+\]\n/),
  );
});

async function startSleeper(machine, call, options) {
  const command = "echo $$ > pid.new; mv pid.new pid; exec sleep 600";
  const result = call("exec", { hostname: machine.hostname, command }, options).catch((error) => error);
  await expect.poll(() => existsSync(join(machine.work, "pid"))).toBe(true);
  return { result, pid: readFileSync(join(machine.work, "pid"), "utf8") };
}

test.for(["legacy", { pin: "2026-07-28" }])(
  "a client of era %j works across a fleet",
  async (negotiation, context) => {
    await needSandbox(context);
    const { laptop, machines } = await startMachines(["web-1", "web-2"]);
    const { client, call } = await startClient(laptop, { negotiation });
    const { tools } = await client.listTools();
    expect(tools.map(({ name, annotations }) => [name, annotations.readOnlyHint])).toEqual([
      ["list_machines", true],
      ["ask", false],
      ["ask_many", false],
      ["exec", false],
    ]);
    expect(tools[2].inputSchema.required.toSorted()).toEqual(["hostnames", "prompt"]);
    expect(await call("list_machines")).toEqual(ok(/^web-1 {2}online.*\nweb-2 {2}online/));

    const progress = [];
    const watched = { onprogress: ({ message }) => progress.push(message) };
    machines[0].model.call("list_dir", { path: "." });
    machines[0].model.reply("Empty.");
    expect(await call("ask", { hostname: "web-1", prompt: "Look" }, watched)).toEqual(ok(/^Empty\.$/));
    expect(progress).toContain("Listing the folder .");

    for (const { model } of machines) model.reply("Fine.");
    expect(await call("ask_many", { hostnames: ["web-*"], prompt: "Well?" }, watched)).toEqual({
      isError: false,
      text: "2 the same\n\n## web-1, web-2 (ok)\nFine.",
    });
    expect(progress).toContainEqual(expect.stringMatching(/^1\/2 web-\d: ok$/));

    expect(await call("exec", { hostname: "web-2", command: "echo no; exit 3" })).toEqual(
      failure(/^no\n\[web-2: exit code 3\.\]$/),
    );
    const flood = await call("exec", { hostname: "web-*", command: "pwd; seq 100000" });
    expect(flood).toEqual(ok(/Cut here[\s\S]*## web-1[\s\S]*## web-2/));
    expect(Buffer.byteLength(flood.text)).toBeLessThanOrEqual(LIMITS.toolOutputBytes);
    expect(await call("exec", { hostname: "web", command: "true" })).toEqual(
      failure(/ambiguous.*web-1.*web-2/),
    );

    const narrow = await startClient(laptop, { args: ["--machine", "web-1"], negotiation });
    expect(await narrow.call("list_machines")).toEqual(ok(/^web-1[^\n]*$/));
    expect(await narrow.call("exec", { hostname: "web-2", command: "true" })).toEqual(failure(/can't reach/));
  },
);

test("a command is a model's, so its card waits for a person, and the call is kept alive meanwhile", async () => {
  const { machine } = await startFleet();
  const { call } = await startClient(machine, {
    args: ["--mode", "manual"],
    env: { FARHAND_HEARTBEAT: "1" },
  });
  const progress = [];
  const onprogress = ({ message }) => progress.push(message);
  const result = call("exec", { hostname: "alpha", command: "touch made" }, { onprogress });
  await expect.poll(() => progress.filter((message) => /waits/.test(message)).length).toBeGreaterThan(1);
  const [, card] = /^alpha: the approval (\S+) waits.*\ntouch made$/.exec(progress.at(-1));
  expect(existsSync(join(machine.work, "made"))).toBe(false);

  await machine.succeed("approvals", "allow", card);
  expect(await result).toEqual(ok(/alpha: ok/));
  expect(existsSync(join(machine.work, "made"))).toBe(true);
});

test("a prompt is never a typed command, and nothing in it is expanded", async () => {
  const { machine, model } = await startFleet();
  machine.write({ "notes.txt": "what the file holds" });
  const { call } = await startClient(machine);
  const prompt = "!touch made";
  expect(await call("ask", { hostname: "alpha", prompt })).toEqual(failure(/can't start with !/));
  expect(await call("ask_many", { hostnames: "alpha", prompt })).toEqual(failure(/can't start with !/));

  for (const prompt of [" !touch made", "/undo", "Read @notes.txt"]) {
    model.reply("Heard.");
    expect(await call("ask", { hostname: "alpha", prompt })).toEqual(ok(/Heard/));
    expect(model.requests.at(-1).body.messages.at(-1).content).toBe(prompt);
  }
  expect(existsSync(join(machine.work, "made"))).toBe(false);
});

test.for(["cancels the call", "closes stdin", "sends SIGTERM"])(
  "the command is stopped when the client %s",
  async (how) => {
    const { machine } = await startFleet({ config: UNRESTRICTED });
    const { client, transport, call } = await startClient(machine);
    const stop = new AbortController();
    const { result, pid } = await startSleeper(machine, call, { signal: stop.signal });
    if (how === "cancels the call") stop.abort();
    else if (how === "closes stdin") await client.close();
    else process.kill(transport.pid, "SIGTERM");
    expect(await result).toBeInstanceOf(Error);
    await expect.poll(() => isRunning(pid)).toBe(false);
  },
);

test("a machine's password comes from the environment, and a model that keeps trying locks nobody out", async () => {
  const { machine } = await startFleet();
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "right" } }).exited;
  const withPassword = async (password) => {
    const { call } = await startClient(machine, { env: { FARHAND_MACHINE_PASSWORD: password } });
    return () => call("exec", { hostname: "alpha", command: "echo in" });
  };
  expect(await (await withPassword(""))()).toEqual(
    failure(/needs its machine password.*FARHAND_MACHINE_PASSWORD/),
  );
  const wrong = await withPassword("wrong");
  for (let tries = 0; tries < 7; tries++) expect(await wrong()).toEqual(failure(/not the password/));
  expect(await (await withPassword("right"))()).toEqual(ok(/^in\n/));
});

test("an agent that asks a locked machine onward gets in by the same password", async () => {
  const { laptop, machines } = await startMachines(["front", "back"]);
  const [front, back] = machines;
  const env = { FARHAND_MACHINE_PASSWORD: "right" };
  await back.start(["connect", "password", "set"], { env }).exited;
  front.model.call("ask_agent", { hostname: "back", prompt: "Well?" });
  back.model.reply("Fine.");
  front.model.reply("It is fine.");
  const { call } = await startClient(laptop, { env });
  expect(await call("ask", { hostname: "front", prompt: "Ask back" })).toEqual(ok(/It is fine/));
  expect(front.model.results()).toEqual(["Fine."]);
});

test("it starts with nobody signed in, says so, and works after a login", async () => {
  const { hub } = await startFleet();
  const laptop = newHost();
  const { call } = await startClient(laptop);
  expect(await call("list_machines")).toEqual(failure(/auth.*farhand login/));
  await laptop.succeed("login", hub.url, "--key", hub.key, "--no-enrol");
  expect(await call("list_machines")).toEqual(ok(/^alpha/));
  expect(await laptop.run("mcp")).toEqual({ code: 0, stdout: "", stderr: "" });
});

test("a command's result names what the sandbox refused, and says nothing when it refused nothing", async (context) => {
  await needSandbox(context);
  const { laptop, machines } = await startMachines(["web-1"], { config: { mode: "plan" } });
  machines[0].write({ ".env": "A=1\n", open: "A=2\n" });
  const { call } = await startClient(laptop);
  const exec = (command) => call("exec", { hostname: "web-1", command });
  expect(await exec("cat open")).toEqual(ok(/^A=2\n\[web-1: ok\.]$/));
  expect(await exec("grep -rhs ^A= . | cat")).toEqual(ok(/^A=2\n.*did not let it open \S+\.env/));
  expect(await exec("echo before; gzip open")).toEqual(failure(/^before\nCut short: .*write \S+open\.gz/));
});
