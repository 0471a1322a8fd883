import { readFileSync } from "node:fs";
import { Masker } from "../src/secrets/masker.ts";
import { INNOCENT, SECRETS } from "../test/support/secret-corpus.ts";
import { farhandContestant } from "./support/contestants.ts";
import { startModel } from "./support/model.ts";
import { onStage } from "./support/stage.ts";
import { describeHost, median } from "./support/timing.ts";

const LENGTH = 1_000_000;
const samples = [...SECRETS.map(({ text }) => text), ...INNOCENT];

const fill = (unit, length) => unit.repeat(Math.ceil(length / unit.length)).slice(0, length);

/** Processor time for a million characters, so that other work on the host doesn't count. */
function cost(text) {
  const masker = new Masker("key");
  const start = process.cpuUsage();
  masker.mask(text);
  const { user, system } = process.cpuUsage(start);
  return ((user + system) / 1000) * (LENGTH / text.length);
}

/** What makes a pattern slow is a text that keeps almost matching: a sample's start, over and over or followed by a long run. */
function* hostile() {
  for (const sample of samples) {
    for (let end = 2; end < Math.min(sample.length, 60); end += 5) {
      const start = sample.slice(0, end);
      yield [`${JSON.stringify(start)} repeated`, (length) => fill(start, length)];
      for (const run of ["a", " ", "A1-", "\\", "a."])
        yield [
          `${JSON.stringify(start)} and a run of ${JSON.stringify(run)}`,
          (length) => fill(start + fill(run, 7_900), length),
        ];
    }
  }
}

/** The daemon's processor time for the 200 MB command of the speed benchmark. */
async function flood(stage) {
  const model = await startModel();
  const farhand = await farhandContestant(stage, model);
  const spent = () => Number.parseInt(readFileSync(`/proc/${farhand.pid}/schedstat`, "utf8"), 10) / 1e6;
  model.script = (reply) =>
    reply.call(...farhand.shell("yes 0123456789012345678901234567890123456789 | head -c 200000000"));
  model.onResult = (_output, reply) => reply.text("done");
  const rounds = [];
  for (let round = 0; round < 11; round++) {
    const takeTurn = await farhand.newChat();
    const before = spent();
    await takeTurn(() => undefined);
    rounds.push(spent() - before);
  }
  farhand.close();
  console.log(`${"A command that prints 200 MB, in all".padEnd(40)}${median(rounds).toFixed(0).padStart(6)}`);
}

console.log(`${describeHost()}, ms of processor time, for 1 MB unless it says otherwise`);
await onStage(flood);
const ordinary = {
  "An access log": '203.0.113.9 - - [01/Mar/2025:10:00:00 +0000] "GET /items/4711?page=2 HTTP/1.1" 200 512\n',
  "The corpus, half of it secrets": `${samples.join("\n")}\n`,
};
for (const [name, unit] of Object.entries(ordinary)) {
  cost(fill(unit, LENGTH));
  console.log(`${name.padEnd(40)}${cost(fill(unit, LENGTH)).toFixed(0).padStart(6)}`);
}

const tried = [...hostile()].map(([name, make]) => ({ name, make, ms: cost(make(8_000)) }));
const worst = tried
  .sort((a, b) => b.ms - a.ms)
  .slice(0, 15)
  .map(({ name, make }) => ({ name, ms: cost(make(LENGTH)) }))
  .sort((a, b) => b.ms - a.ms);
console.log(`The slowest of ${tried.length} hostile texts:`);
for (const { name, ms } of worst.slice(0, 5)) console.log(`${ms.toFixed(0).padStart(6)}  ${name}`);
