import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { mintSessionId } from "../../src/base/ids.ts";
import { Connection } from "../../src/client/connection.ts";
import { dialHub } from "../../src/platform/network/dial.ts";
import { GRANT_HEADER, ROUTES } from "../../src/protocol/http.ts";
import { openChat, startAsk, startMachines, UNRESTRICTED, watchTurn } from "../support/fleet.ts";
import { everythingIn, writeFiles } from "../support/scratch.ts";
import { execIn } from "../support/streams.ts";

const coordinate = (laptop, machines, options = {}) =>
  watchTurn(laptop.start(["chat", "--machine", machines, "-p", "go", "--json"], options));
const execOn = (hostname, command) => ["connect", { operation: "exec", hostname, command }];

test("a coordinator counts 5xx lines on one machine, and has no local tools and no other machines", async () => {
  const { model, laptop, machines } = await startMachines(["web", "web-2"]);
  machines[1].write({ "access.log": "GET / 200\nGET / 502\nGET / 503\n" });
  model.step({
    calls: [
      execOn("web-2", "grep -c ' 5..$' access.log"),
      ["execute_command", { command: "touch local" }],
      execOn("web", "touch other"),
      ["connect", { operation: "list" }],
    ],
  });
  model.reply("Two.");
  expect(await laptop.run("chat", "--machine", "web-2", "-p", "How many 5xx?")).toMatchObject({
    code: 0,
    stdout: "Two.",
  });

  const { messages, tools } = model.requests[0].body;
  expect(messages[0].content).toMatch(
    /no files or shell of your own[\s\S]*one ask_agents call[\s\S]*<machines>\nweb-2\n/,
  );
  expect(tools.map((tool) => tool.function.name).join(" ")).toBe(
    "ask_agent ask_agent_stream ask_agents connect time ask_user propose_plan web_fetch",
  );
  expect(model.results()).toEqual(
    [/^2\n/, /no tool "execute_command"/, /can't reach "web"/, /^web-2 {2}online[^\n]*$/].map((text) =>
      expect.stringMatching(text),
    ),
  );
  expect([existsSync(join(laptop.work, "local")), existsSync(join(machines[0].work, "other"))]).toEqual([
    false,
    false,
  ]);
});

test("one ask_agents call gets the free disk of three machines, grouped, with each one's own words", async () => {
  const { model, laptop, machines } = await startMachines(["a", "b", "c"]);
  const free = { a: 2, b: 80, c: 75 };
  for (const machine of machines) {
    machine.model.call("execute_command", { command: "df -h ." });
    machine.model.answer(machine.hostname === "a" ? "low" : "Enough.", `${free[machine.hostname]} GB free`);
  }
  model.call("ask_agents", { hostnames: ["a", "b", "c"], prompt: "Free disk?", choices: ["low", "enough"] });
  model.call("connect", { operation: "recall", hostname: "c" });
  model.reply("a is short.");
  const turn = coordinate(laptop, "*");
  expect(await turn.done()).toMatchObject({ status: "ok", text: "a is short." });
  expect(model.results()).toEqual([
    "2 the same, 1 differs\n\n## b, c (ok)\nAnswer: enough\n### b\n80 GB free\n### c\n75 GB free\n\n## a (ok)\nAnswer: low\n2 GB free",
    "## c (ok)\n75 GB free",
  ]);
  expect((await turn.event("tool_end")).results.map(({ text }) => text)).toEqual([
    "2 GB free",
    "80 GB free",
    "75 GB free",
  ]);
  for (const machine of machines) expect(machine.model.results()[0]).toContain("Filesystem");
});

test("an agent asks a second machine on its caller's behalf, as no owner, and a cycle is refused", async () => {
  const { laptop, machines } = await startMachines(["a", "b"]);
  const [a, b] = machines;
  a.model.call("ask_agent", { hostname: "b", prompt: "Look around" });
  b.model.step({
    calls: [
      ["ask_agent", { hostname: "a", prompt: "And you?" }],
      ["execute_command", { command: "touch made" }],
    ],
  });
  b.model.reply("b speaking");
  a.model.reply("done");
  b.setRules({ mode: "bypass", ask: ["execute_command(touch *)"] });
  const turn = startAsk(laptop, "a", "go");

  const { kind, machine, card } = await turn.event("card");
  expect([kind, machine.hostname, card.for_approver]).toEqual(["relayed", "b", true]);
  await laptop.succeed("approvals", "allow", card.id);
  expect(await turn.done()).toMatchObject({ status: "ok" });
  expect(b.model.results()[0]).toMatch(/already passed through a, so asking it would be a cycle/);
  expect([a.model.results(), existsSync(join(b.work, "made"))]).toEqual([["b speaking"], true]);
  expect(await b.succeed("permissions", "audit", "--json", "--tool", "execute_command")).toMatch(
    /"role":"other".*"via":"a \(/,
  );
});

test("a request is passed on three times at most", async () => {
  const { laptop, machines } = await startMachines(["m0", "m1", "m2", "m3", "m4"]);
  for (const [index, machine] of machines.slice(0, 4).entries()) {
    machine.setRules({ allow: ["ask_agent"] });
    machine.model.call("ask_agent", { hostname: `m${index + 1}`, prompt: "pass it on" });
    machine.model.reply("passed");
  }
  await laptop.succeed("ask", "m0", "go");
  expect(machines[3].model.results()[0]).toContain("3 times at most");
  expect(machines[4].model.requests).toEqual([]);
});

test("a grant can't answer a card, unlock, open a shell, type a command or reach the person's other chats", async () => {
  const { hub, machines } = await startMachines(["target"]);
  const [target] = machines;
  const owner = await hub.connect();
  const { session: privateChat } = await openChat(owner, target);
  const id = crypto.randomUUID();
  const enrolment = { method: "POST", body: { id, proof: "p".repeat(32), hostname: "taken-over" } };
  const { credential } = await (await hub.request(ROUTES.machines, enrolment)).json();
  const dial = async (route, headers, options) => {
    const connection = await Connection.open({
      dial: (signal) => dialHub(new URL(route, hub.url), credential, signal, headers),
      ...options,
    });
    onTestFinished(() => connection.close());
    return connection;
  };
  const stolen = deferred();
  await dial(
    ROUTES.machineLink,
    {},
    {
      introduce: (peer) => peer.call("link.open", { os: "", arch: "", version: "" }),
      onCall: ({ caller }) => (caller ? stolen.resolve(caller.grant) || { seq: 1 } : []),
    },
  );
  await owner.call("session.send", { session: mintSessionId(id), id: "1", text: "hello" });
  await expect(dial(ROUTES.onwardSocket, { [GRANT_HEADER]: "forged" })).rejects.toMatchObject({
    kind: "auth",
  });
  const onward = await dial(ROUTES.onwardSocket, { [GRANT_HEADER]: await stolen.promise });

  const session = mintSessionId(target.id);
  await onward.call("session.create", { session, kind: "ask" });
  const everything = {
    session,
    machine: target.id,
    id: "2",
    card: "c",
    answer: "allow",
    password: "p",
    shell: "s",
    text: "!touch made",
  };
  for (const method of ["card.answer", "machine.unlock", "shell.open", "chats.list", "session.send"]) {
    const params = method === "session.send" ? { ...everything, answer: undefined } : everything;
    await expect(onward.call(method, params), method).rejects.toMatchObject({ kind: "denied" });
  }
  await expect(onward.call("session.subscribe", { session: privateChat, after: 0 })).rejects.toMatchObject({
    kind: "not_found",
  });
  target.setRules({ mode: "bypass" });
  const cards = [];
  execIn(onward, mintSessionId(target.id), "touch made", { onCard: (card) => cards.push(card) }).catch(
    () => undefined,
  );
  await expect.poll(() => cards).toHaveLength(1);
});

test("either gate alone stops a dispatch, and the caller's mode is a ceiling", async () => {
  const { model, laptop, machines } = await startMachines(["prod-1", "strict", "open"], {
    config: UNRESTRICTED,
  });
  writeFiles(laptop.farhandHome, { "permissions.yaml": "deny: connect(exec:prod-*)" });
  machines[1].setRules({ self: "enforce", mode: "strict" });
  const run = async (mode, ...calls) => {
    model.step({ calls });
    model.reply("done");
    await laptop.succeed("chat", "--mode", mode, "-p", "go");
    return machines.map(({ work }) => existsSync(join(work, "made")));
  };
  expect(await run("plan", execOn("open", "touch made"))).toEqual([false, false, false]);
  expect(await run("auto", execOn(machines[0].id, "touch made"), execOn("*", "touch made"))).toEqual([
    false,
    false,
    true,
  ]);
  expect(model.results()[0]).toContain("connect(exec:prod-*)");
  expect(model.results()[1]).toMatch(/^1 answered, 2 denied[\s\S]*strict is strict/);
});

test("stopping a turn stops all that it dispatched, and a silent machine is stopped at the deadline", async () => {
  const { model, laptop, machines } = await startMachines(["a", "b"]);
  machines[0].model.reply("quick");
  machines[1].model.holdAfter("slow");
  model.call("ask_agents", { hostnames: "*", prompt: "go", total_timeout: 3 });
  model.call("ask_agents", { hostnames: "*", prompt: "again" });
  const held = machines.map((machine) => machine.model.holdAfter("working"));
  const turn = coordinate(laptop, "a,b");
  await expect.poll(() => machines.map((machine) => machine.model.requests.length)).toEqual([2, 2]);
  expect(model.results()[0]).toMatch(/^1 answered, 1 stopped[\s\S]*## b \(stopped\)[\s\S]*3 s ran out/);
  await turn.kill("SIGINT");
  await Promise.all(held.map((reply) => reply.hungUp()));
  expect(await turn.done()).toMatchObject({ status: "cancelled" });
});

test("a dispatch to a locked machine has the window ask, and the password reaches no log and no model", async () => {
  const { hub, model, laptop, machines } = await startMachines(["vault"]);
  const options = { env: { FARHAND_MACHINE_PASSWORD: "correct-horse" } };
  await machines[0].start(["connect", "password", "set"], options).exited;
  for (const [given, result] of [
    [{}, "password_required"],
    [options, "inside"],
  ]) {
    model.step({ calls: [execOn("vault", "echo inside")] });
    model.reply("done");
    await coordinate(laptop, "vault", given).done();
    expect(model.results()[0]).toContain(result);
  }
  // The laptop's daemon leaves by itself, and removes some of its files as it goes.
  await expect
    .poll(() => readdirSync(join(laptop.farhandHome, "state")).join())
    .not.toMatch(/\.sock|-wal|-shm/);
  const files = [hub, laptop, ...machines].flatMap(({ farhandHome }) =>
    readdirSync(farhandHome, { recursive: true, withFileTypes: true }),
  );
  const stored = files
    .filter((file) => file.isFile())
    .map((file) => readFileSync(join(file.parentPath, file.name), "latin1"));
  expect(
    [...stored, JSON.stringify(model.requests), hub.running.seen.stderr].filter((text) =>
      text.includes("correct-horse"),
    ),
  ).toEqual([]);
  expect(everythingIn(join(laptop.farhandHome, "state/sessions.db"))).not.toContain(hub.key);
});

test("a persistent shell keeps its state, and needs all that a terminal needs", async () => {
  const { hub, model, laptop, machines } = await startMachines(["alpha"], { config: UNRESTRICTED });
  const [machine] = machines;
  const shell = async (operation, more = {}) => {
    model.call("ssh_session", { operation, hostname: "alpha", ...more });
    model.reply("done");
    await laptop.succeed("chat", "--machine", "alpha", "--mode", "auto", "-p", "go");
    return model.results()[0];
  };
  expect(await shell("open")).toContain('no tool "ssh_session"');
  await hub.succeed("hub", "user", "add", "ops", "--allow", "terminal");
  expect(await shell("open")).toContain("Set remote.terminal to true");
  machine.configure({ ...UNRESTRICTED, remote: { ...UNRESTRICTED.remote, terminal: true } });
  const [, id] = (await shell("open")).match(/Shell (\w+) is open/);
  await shell("send", { id, input: "colour=teal" });
  await shell("send", { id, input: "echo $colour-$((6 * 7))" });
  expect(await shell("read", { id, offset: 0 })).toContain("teal-42");
  expect(await shell("list")).toMatch(new RegExp(`^${id} {2}open`));

  machine.setRules({ self: "enforce", mode: "bypass", deny: ["execute_command(rm *)"] });
  expect(await shell("send", { id, input: "echo harmless" })).toContain("execute_command(rm *)");
  await shell("close", { id });
  expect(await shell("list")).toBe("No shell is open there.");
});

test("chat works with no hub, and its daemon yields to a lasting one", async () => {
  const { model, laptop } = await startMachines([]);
  await laptop.succeed("logout");
  const reply = model.holdAfter("so far");
  const turn = watchTurn(laptop.start(["chat", "-p", "go", "--json"]));
  await turn.sees("so far");
  const lasting = laptop.start(["daemon"]);
  await lasting.prints("Waiting for the daemon");
  await reply.finish(", so good");
  expect(await turn.done()).toMatchObject({ text: "so far, so good" });
  await lasting.prints("Not linked to a hub");
  await lasting.kill("SIGTERM");
  expect(model.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(
    "read_file file_write file_edit list_dir glob grep execute_command jobs time ask_user propose_plan web_fetch".split(
      " ",
    ),
  );
});
