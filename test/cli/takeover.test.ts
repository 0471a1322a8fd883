import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startEditor } from "../support/editor.ts";
import { becomes, startFleet } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { openTerminal } from "../support/terminal.ts";

/** A daemon that `chat` started leaves by itself, and its home must outlast it. */
function awaitOnDemand({ farhandHome }) {
  onTestFinished(() => expect.poll(() => existsSync(join(farhandHome, "state/daemon.sock"))).toBe(false));
}

/** An enrolled machine whose service has stopped. */
async function startStopped() {
  useProcesses("daemon");
  const fleet = await startFleet();
  await fleet.machine.daemon.kill("SIGTERM");
  awaitOnDemand(fleet.machine);
  return { ...fleet, window: await fleet.hub.connect() };
}

async function startChat(machine) {
  const terminal = openTerminal(machine, ["chat"]);
  await terminal.shows("edit mode");
  return terminal;
}

test("a service takes over from idle chats and an editor, which carry on, also once it has stopped again", async () => {
  const { machine, model, window } = await startStopped();
  const [first, second, editor] = await Promise.all([
    startChat(machine),
    startChat(machine),
    startEditor(machine),
  ]);
  const inEditor = await editor.newChat();

  await machine.restart();
  await becomes(window, machine, true);
  model.reply("Under the service.");
  first.say("one");
  await first.shows("Under the service.");
  model.reply("In the editor.");
  expect(await inEditor.prompt("two")).toBe("end_turn");

  await machine.daemon.kill("SIGTERM");
  await second.shows("out of reach");
  model.reply("On demand again.");
  second.say("typed while no daemon ran");
  await second.shows("On demand again.");
  expect(model.requests).toHaveLength(3);
});

test("a chat in the middle of a turn keeps the machine online for the service, and loses nothing", async () => {
  const { machine, model, window } = await startStopped();
  const terminal = await startChat(machine);
  const reply = model.holdAfter("so far");
  terminal.say("go");
  await terminal.shows("so far");
  terminal.say("!echo ran >> count");
  await terminal.shows("Queued");

  const abandoned = machine.start(["daemon"]);
  await becomes(window, machine, true);
  await abandoned.kill("SIGTERM");
  await becomes(window, machine, false);

  const service = machine.start(["daemon"]);
  await service.prints("Waiting for the daemon");
  expect(await machine.succeed("connect", "exec", "alpha", "--", "echo", "reached")).toBe("reached");
  await reply.finish(", so good");
  await service.prints("Linked to");
  model.reply("Still here.");
  terminal.say("and now?");
  await terminal.shows("Still here.");
  expect(terminal.text().match(/so far, so good/g)).toHaveLength(1);
  expect(model.requests).toHaveLength(2);
  expect(readFileSync(join(machine.work, "count"), "utf8")).toBe("ran\n");
  await service.kill("SIGTERM");
});

test("farhand up takes over from an idle chat too", async () => {
  const host = newHost();
  awaitOnDemand(host);
  const terminal = await startChat(host);
  const up = host.start(["up", "--port", "0"]);
  await up.prints("Farhand is up");
  terminal.say("!echo $((6 * 7))-carried-on");
  await terminal.shows("42-carried-on");
  await up.kill("SIGTERM");
});
