import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { deferred } from "../src/base/async.ts";
import { machineOf, mintSessionId, randomId } from "../src/base/ids.ts";
import { Connection } from "../src/client/connection.ts";
import { Follower } from "../src/client/follower.ts";
import { dialDaemon } from "../src/platform/network/dial.ts";
import { startModel } from "./support/model.ts";
import { onStage } from "./support/stage.ts";
import { describeHost, printHeading, printTimes, report, timeOf } from "./support/timing.ts";

const SIZES = [0, 2_000, 15_000, 100_000];
const FILES_PER_FOLDER = 20;
const ROUNDS = 21;
/** A snapshot reads a file that is only just written again each time, and a project's files are older. */
const AGEING_MS = 2_500;
/** Quick typing. */
const KEYSTROKE_MS = 100;
const QUERIES = ["sessionstore", "packages/gate", "rtrycfg", "index.ts", "web button test", "zzzz"];
const COMMANDS = {
  "read-only": "echo pong",
  "could write": "sh -c 'echo pong'",
  writes: "sh -c 'date +%N > a; echo pong'",
};
const WORDS = `session store gate retry config index button model client server stream parser policy router
  upload worker test web cache token queue audit theme`.split(/\s+/);
const IGNORED =
  "node_modules/ dist/ build/ coverage/ .cache/ *.log *.tmp *.pyc .DS_Store .env /out !keep.log";

function makeProject(top, files) {
  let seed = 1;
  const word = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return WORDS[seed % WORDS.length];
  };
  mkdirSync(top);
  writeFileSync(join(top, ".gitignore"), IGNORED.replaceAll(" ", "\n"));
  for (let made = 0; made < files; made += FILES_PER_FOLDER) {
    const folder = join(top, "packages", word(), "src", `${word()}-${made / FILES_PER_FOLDER}`);
    mkdirSync(folder, { recursive: true });
    for (let n = 0; n < FILES_PER_FOLDER; n++)
      writeFileSync(join(folder, `${word()}-${word()}${n}.ts`), "x".repeat(files > 20_000 ? 0 : 4_000));
  }
}

async function takeTurn(daemon, session, command) {
  const [id, done] = [randomId(), deferred()];
  const onEvent = (event) => event.type === "done" && event.turn === id && done.resolve();
  const follower = new Follower(daemon, session, { onEvent });
  while (follower.view.state === "loading") await setTimeout(1);
  const ms = await timeOf(async () => {
    await daemon.call("session.send", { session, id, text: command });
    await done.promise;
  });
  await setTimeout(KEYSTROKE_MS);
  const { output } = follower.view.transcript.items.findLast(({ type }) => type === "tool") ?? {};
  follower.stop();
  if (output?.trim() !== "pong") throw new Error(`${command} gave ${output}`);
  return ms;
}

async function timeSearch(daemon, session) {
  const search = (query) => daemon.call("files.search", { machine: machineOf(session), session, query });
  await report("@ on 100,000 files: first keystroke", 1, () => search(""));
  const times = [];
  for (const query of [...QUERIES, ...QUERIES, ...QUERIES]) {
    for (let typed = 1; typed <= query.length; typed++) {
      await setTimeout(KEYSTROKE_MS);
      times.push(await timeOf(() => search(query.slice(0, typed))));
    }
  }
  if ((await search(QUERIES[0])).length === 0) throw new Error("The search found nothing.");
  printTimes(`@ on 100,000 files: ${times.length} later keystrokes`, times);
  printTimes("@ on 100,000 files: the slowest of them", [Math.max(...times)]);
}

await onStage(async ({ host }) => {
  const model = await startModel();
  // The machine puts notes of its own before a message.
  model.script = (reply, message) => reply.call("execute_command", { command: message.split("\n").at(-1) });
  const machine = host("machine", () => ({ ...model.config, mode: "auto", sandbox: "off" }));
  for (const files of SIZES) makeProject(join(machine.work, `${files}`), files);
  await setTimeout(AGEING_MS);
  await machine.start(["daemon"], /./);
  const daemon = new Connection({
    dial: (signal) => dialDaemon(join(machine.home, "state/daemon.sock"), signal),
  });
  await new Promise((resolve) => daemon.onStatus(({ state }) => state === "open" && resolve()));
  const open = async (files) => {
    const session = mintSessionId(
      JSON.parse(readFileSync(join(machine.home, "state/machine.json"), "utf8")).id,
    );
    await daemon.call("session.create", {
      session,
      kind: "direct",
      directory: join(machine.work, `${files}`),
    });
    return session;
  };

  console.log(describeHost());
  printHeading();
  await takeTurn(daemon, await open(0), COMMANDS["could write"]);
  for (const [kind, command] of Object.entries(COMMANDS)) {
    for (const files of SIZES) {
      const session = await open(files);
      const times = [];
      for (let round = 0; round <= ROUNDS; round++) times.push(await takeTurn(daemon, session, command));
      const name = `turn, ${kind}, ${files.toLocaleString("en")} files`;
      printTimes(name, times.slice(1));
      if (kind === "could write") printTimes(`${name}: the first`, times.slice(0, 1));
    }
  }
  await timeSearch(daemon, await open(100_000));
  daemon.close();
});
