import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { deferred } from "../src/base/async.ts";
import { randomId } from "../src/base/ids.ts";
import { Follower } from "../src/client/follower.ts";
import { startFarhand } from "./support/farhand.ts";
import { startModel } from "./support/model.ts";
import { onStage } from "./support/stage.ts";
import { describeHost, printHeading, printTimes, timeOf } from "./support/timing.ts";

const ROUNDS = 21;
const FILES = 200_000;
const FILES_PER_FOLDER = 100;
/** Read-only by the list, so that with the sandbox off they too run with no card and no snapshot. */
const COMMANDS = { true: "true", "grep of 3,000 files": "grep -rc . few | wc -l" };
const IDLE_PATIENCE_MS = 120_000;

function makeFiles(top, count) {
  for (let made = 0; made < count; made++) {
    const folder = join(top, `${Math.floor(made / FILES_PER_FOLDER)}`);
    if (made % FILES_PER_FOLDER === 0) mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${made}.conf`), "");
  }
}

const childrenOf = (pid) =>
  execFileSync("ps", ["-eo", "ppid=,args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => Number.parseInt(line, 10) === pid);

await onStage(async (stage) => {
  const model = await startModel();
  model.script = (reply, command) => reply.call("execute_command", { command });
  const sides = [];
  for (const sandbox of ["off", "auto"]) {
    const farhand = await startFarhand(stage, model, sandbox, { mode: "edit", sandbox });
    makeFiles(join(farhand.machine.work, "few"), 3_000);
    sides.push({ ...farhand, sandbox, confinement: sandbox === "off" ? "none" : "read-only" });
  }

  async function takeTurn({ window, newChat, confinement }, text) {
    const [session, done] = [await newChat(), deferred()];
    const follower = new Follower(window, session, {
      onEvent: ({ type }) => type === "done" && done.resolve(),
    });
    while (follower.view.state !== "live") await setTimeout(1);
    const ms = await timeOf(() =>
      Promise.all([window.call("session.send", { session, id: randomId(), text }), done.promise]),
    );
    await setTimeout(20);
    const result = follower.view.transcript.items.findLast(({ type }) => type === "tool");
    follower.stop();
    if (result?.status !== "ok" || result.confinement !== confinement)
      throw new Error(JSON.stringify(result));
    return ms;
  }

  async function compare(name, command, rounds = ROUNDS) {
    const times = sides.map(() => []);
    for (let round = 0; round < rounds; round++)
      for (const [index, side] of sides.entries()) times[index].push(await takeTurn(side, command));
    for (const [index, { sandbox }] of sides.entries())
      printTimes(`${name}, sandbox ${sandbox}`, times[index]);
  }

  console.log(describeHost());
  printHeading();
  for (const [name, command] of Object.entries(COMMANDS)) await compare(`turn: ${name}`, command);
  for (const { machine } of sides) makeFiles(join(machine.work, "many"), FILES);
  await compare("turn: true, 200,000 files", "true");

  const { pid } = sides[1].machine;
  const idle = await timeOf(async () => {
    for (let waited = 0; childrenOf(pid).length > 0 && waited < IDLE_PATIENCE_MS; waited += 500)
      await setTimeout(500);
  });
  console.log(
    `Processes that the idle daemon keeps, after ${Math.round(idle / 1000)} s: ${childrenOf(pid).length}`,
  );
  // The scripted model answers at once, so here the command waits for the whole of its supervisor's start.
  await compare("turn: true, first after a pause", "true", 1);
  for (const side of sides) side.close();
});
