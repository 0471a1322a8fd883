import { existsSync } from "node:fs";
import { join } from "node:path";
import xterm from "@xterm/headless";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../../src/base/async.ts";
import { toFailure } from "../../src/base/errors.ts";
import { TerminalClient } from "../../src/client/terminal.ts";
import { becomes, openChat, startFleet, startHub, startMachine } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { startProxy } from "../support/proxy.ts";
import { everythingIn, isRunning, writeFiles } from "../support/scratch.ts";
import { anOffer } from "../support/streams.ts";
import { KEYS, openTerminal } from "../support/terminal.ts";

const OPEN = { config: { remote: { terminal: true } }, env: { SHELL: "/bin/bash" } };
const SIZE = { cols: 80, rows: 24 };

const allowTerminal = (hub) => hub.succeed("hub", "user", "add", "ops", "--allow", "run,terminal");

async function startAllowed(options) {
  const fleet = await startFleet(options);
  await allowTerminal(fleet.hub);
  return fleet;
}

/** A window with an emulator that answers queries, as a real one would. */
function watch(connection, machine, room = { ...SIZE }, stall = undefined) {
  const screen = new xterm.Terminal({ scrollback: 5_000, allowProposedApi: true });
  const seen = { raw: "", snapshots: 0 };
  const window = new TerminalClient(
    connection,
    { machine: machine.id },
    {
      room: () => room,
      onReach: () => undefined,
      async show({ text, size, snapshot }) {
        await stall;
        seen.raw += text;
        if (snapshot) seen.snapshots++;
        screen.resize(size.cols, size.rows);
        return new Promise((resolve) => screen.write(snapshot ? `\x1bc${text}` : text, resolve));
      },
    },
  );
  screen.onData((reply) => window.type(reply));
  const ended = window.attach().catch(toFailure);
  onTestFinished(() => window.detach());
  const text = () => {
    const { active } = screen.buffer;
    const rows = Array.from({ length: active.length }, (_, row) =>
      active.getLine(row).translateToString(true),
    );
    return rows.join("\n").trimEnd();
  };
  const shows = (pattern) => expect.poll(text, { interval: 20 }).toMatch(pattern);
  return { window, ended, seen, screen, text, shows, say: (line) => window.type(`${line}\r`) };
}

test("a terminal needs the hub's permission and the machine's on every call, and is its opener's alone", async () => {
  const secrets = { OPENAI_API_KEY: "sk-hidden", FARHAND_MACHINE_PASSWORD: "sk-hidden" };
  const { hub, machine } = await startAllowed({ env: { ...OPEN.env, ...secrets, EDITOR: "my-editor" } });
  const member = async (name, allowed) => hub.connect(await hub.addUser(name, "--allow", allowed));
  const [owner, runner, guest] = await Promise.all([
    hub.connect(),
    member("runner", "run"),
    member("guest", "run,terminal"),
  ]);
  const refusal = async (connection) => (await watch(connection, machine).ended).message;
  expect(await refusal(owner)).toContain("Set remote.terminal to true");
  machine.configure({ remote: { terminal: true, terminal_users: ["runner"] } });
  expect(await refusal(runner)).toContain("Open a terminal");
  expect(await refusal(guest)).toContain("remote.terminal_users");

  machine.configure({ remote: { terminal: true, terminal_users: ["guest"] } });
  const own = watch(owner, machine);
  own.say('echo "typed-$((6 * 7)) $TERM $EDITOR [$GIT_PAGER] $(env | grep -c sk-hidden)"; pwd');
  await own.shows(`typed-42 xterm-256color my-editor [] 0\n${machine.work}`);
  const { terminal } = await owner.call("terminal.open", { machine: machine.id, id: "again", size: SIZE });
  const params = { machine: machine.id, terminal, client: "w", stream: anOffer(), size: SIZE, number: 1 };
  const refusals = (connection) =>
    Promise.all(
      ["attach", "resize", "command", "close"].map((verb) =>
        connection.call(`terminal.${verb}`, params).catch(({ kind }) => kind),
      ),
    );
  expect(await refusals(guest)).toEqual(Array(4).fill("not_found"));

  // An agent's command must not inherit the terminal's keyboard.
  const terminals = "for n in $(seq 0 200); do if [ -t $n ]; then echo $n; fi; done";
  expect(await machine.succeed("connect", "exec", "alpha", "--", terminals)).toBe("");

  own.say("until [ -e go ]; do sleep 0.05; done; echo too-$((1 + 1))-late");
  await own.shows("late");
  machine.configure({});
  machine.write({ go: "" });
  expect(await own.ended).toMatchObject({ kind: "denied" });
  expect(own.text()).not.toContain("too-2-late");
  expect(await refusals(owner)).toEqual(Array(4).fill("denied"));

  const onMachine = everythingIn(machine.farhandHome);
  expect(onMachine).toMatch(/"user":"ops".*"tool":"terminal".*"decision":"allow"/);
  expect(onMachine).toMatch(/"user":"guest".*"tool":"terminal".*"decision":"deny"/);
  expect(JSON.stringify(await hub.api("audit.list"))).toContain("terminal.open");
  const logs = JSON.stringify([machine.daemon.seen, hub.running.seen]);
  expect(onMachine + everythingIn(hub.farhandHome) + logs).not.toContain("typed-");
});

test("a shell outlives its window, a cut link, the hub and the daemon, and keys that are sent again are typed once", async () => {
  useProcesses();
  const hub = await startHub();
  await allowTerminal(hub);
  const proxy = await startProxy(hub);
  const machine = await startMachine(hub, "alpha", { ...OPEN, url: proxy.url });
  const connection = await hub.connect();
  const first = watch(connection, machine);
  first.say("echo pid=$$");
  await first.shows(/pid=\d+/);

  proxy.swallow("to hub");
  first.say("echo once >> tally");
  await expect.poll(() => existsSync(join(machine.work, "tally"))).toBe(true);
  proxy.cut();
  await becomes(connection, machine, false);
  first.say("wc -l tally; until [ -e go ]; do sleep 0.05; done; echo built-$((1 + 1))");
  proxy.restore();
  await first.shows(/^ *1 tally/m);

  await hub.crash();
  machine.write({ go: "" });
  await hub.restart();
  await first.shows(/built-2\n.*[$#]/);
  expect(first.seen.snapshots).toBe(1);
  first.window.detach();
  const second = watch(connection, machine);
  await expect.poll(second.text).toBe(first.text());

  second.say(String.raw`printf '\e[6n'; read -rd R; echo asked-$?`);
  await second.shows(/asked-0\n.*[$#]/);
  const before = second.text();
  await machine.crash();
  second.say("echo again >> tally; echo $$ $(wc -l < tally); exit 3");
  await machine.restart();
  const pid = /pid=(\d+)/.exec(before)[1];
  expect(await second.ended).toBe(3);
  // The query that is drawn again must not be answered again, or the answer would be typed at the prompt.
  expect(second.text()).toContain(`${before.trimEnd()} echo again`);
  expect(second.text()).toMatch(new RegExp(`^${pid} 2$`, "m"));
  expect(isRunning(pid)).toBe(false);
});

test("watching doesn't resize and typing does; a query is answered once, and the clipboard is out of reach", async () => {
  const { hub, machine } = await startAllowed(OPEN);
  const connection = await hub.connect();
  const room = { cols: 120, rows: 40 };
  const laptop = watch(connection, machine, room);
  laptop.say("until [ -e go ]; do sleep 0.05; done; stty size");
  await laptop.shows("stty size");
  const phone = watch(connection, machine, { cols: 40, rows: 20 });
  await phone.shows("stty size");
  phone.window.resize();
  machine.write({ go: "" });
  await phone.shows(/^40 120$/m);
  phone.say("stty size");
  await laptop.shows(/^20 40$/m);
  expect(laptop.screen.cols).toBe(40);
  laptop.say("");
  await expect.poll(() => phone.screen.cols).toBe(120);
  room.cols = 100;
  laptop.window.resize();
  await expect.poll(() => phone.screen.cols).toBe(100);

  // The clipboard sequence comes in two writes, and the repeat count would keep an emulator busy for minutes.
  const output = String.raw`printf '\e]52;c;'; sleep 0.1; printf 'aGk=\a\e[2000000000T\e[6n'`;
  laptop.say(`stty -echo; ${output}; read -rd R; echo asked-$?; read -r rest; echo "rest=[$rest]"`);
  await Promise.all([laptop.shows("asked-0"), phone.shows("asked-0")]);
  await watch(connection, machine).shows("asked-0");
  phone.say("end");
  await laptop.shows("rest=[end]");
  expect(laptop.seen.raw).not.toContain("\x1b]52");
});

test("neither `yes` nor a paste that nobody reads holds up a chat, and a window that fell behind catches up", async () => {
  const { hub, machine, model } = await startAllowed(OPEN);
  const connection = await hub.connect();
  const [terminal, stall] = [watch(connection, machine), deferred()];
  const behind = watch(connection, machine, { ...SIZE }, stall.promise);
  terminal.say("yes 0123456789");
  await expect.poll(() => terminal.seen.raw.length).toBeGreaterThan(1_000_000);

  const chat = await openChat(connection, machine);
  const reply = model.holdAfter("first, ");
  await chat.send("go");
  await chat.sees("first, ");
  stall.resolve();
  await expect.poll(() => behind.seen.snapshots).toBeGreaterThan(1);

  terminal.window.type(KEYS.ctrlC);
  await terminal.shows(/[$#]$/);
  terminal.say(
    "stty raw -echo; echo deaf-$?; until [ -e go ]; do sleep 0.05; done; n=$(head -c 300000 | wc -c); seq 30000; echo got $n; exit 3",
  );
  await terminal.shows("deaf-0");
  behind.window.type("x".repeat(300_000));
  await reply.finish("second");
  await chat.has(1, "done");
  machine.write({ go: "" });
  expect(await terminal.ended).toBe(3);
  expect(terminal.text()).toMatch(/got 300000/);
  expect(JSON.stringify(model.requests)).not.toContain("0123456789");
});

test("connect MACHINE asks for the password, follows the terminal's size, detaches, returns and passes on the exit code", async () => {
  const { machine } = await startAllowed(OPEN);
  writeFiles(machine.home, { ".bash_profile": "PS1='mine> '" });
  await machine.start(["connect", "password", "set"], { env: { FARHAND_MACHINE_PASSWORD: "open sesame" } })
    .exited;
  const first = openTerminal(machine, ["connect", "alpha"]);
  await first.shows("Machine password for alpha");
  first.say("open sesame");
  await first.shows(/A new shell on alpha.*\nmine>/);
  first.say("kept=Zürich; stty size; sleep 600");
  await first.shows("40 100");
  first.type(KEYS.ctrlC);
  first.resize(70);
  await first.shows(/\^C\nmine>/);
  first.say(String.raw`stty size; printf '\e[?1049h\e[?1000hfull-%s' screen; read; printf '\e[?1049l'`);
  await first.shows("full-screen");
  first.type("\x1dd");
  expect(await first.exited).toBe(0);
  await first.shows(/40 70\n.*Detached/s);

  const second = openTerminal(machine, ["connect", "alpha"], { cols: 70 });
  await second.shows("full-screen");
  second.say("\recho $kept; exit 7");
  expect(await second.exited).toBe(7);
  await second.shows(/Back in your shell.*40 70.*^Zürich$/ms);

  const piped = await machine.run("connect", "alpha");
  expect(piped).toMatchObject({ code: 255, stderr: expect.stringContaining("connect exec alpha") });
});
