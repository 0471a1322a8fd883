import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { farhandContestant, relayContestant } from "./support/contestants.ts";
import { startModel } from "./support/model.ts";
import { opencodeContestant } from "./support/opencode.ts";
import { onStage } from "./support/stage.ts";
import { describeHost, median, timeOf } from "./support/timing.ts";

const DELTAS = 20_000;
/** Long enough for what one contestant does after a turn not to slow the next. */
const SETTLE_MS = 250;

const model = await startModel();
const ignore = () => undefined;

function residentMiB(pid) {
  return /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
}

function expect(seen, wanted) {
  if (!`${seen}`.includes(wanted)) throw new Error(`Expected ${wanted}, and got ${`${seen}`.slice(0, 200)}`);
}

/** Gives the time from the model's call until the model has the result, and that result. */
async function runCommand({ shell }, takeTurn, command) {
  let [called, answer] = [0, undefined];
  model.script = (reply) => {
    reply.call(...shell(command));
    called = performance.now();
  };
  model.onResult = (output, reply) => {
    answer = { ms: performance.now() - called, output };
    reply.text("done");
  };
  await takeTurn(ignore);
  return answer;
}

/** `needs` leaves out the relay, which has no agent. */
const MEASURES = [
  {
    name: "Warm prompt to first token, ms",
    warmUps: 20,
    rounds: 41,
    async take(_contestant, takeTurn) {
      model.script = (reply) => reply.text("pong");
      const [start, arrivals] = [performance.now(), []];
      await takeTurn(() => arrivals.push(performance.now()));
      return arrivals[0] - start;
    },
  },
  {
    name: "Token latency at 100 a second, ms",
    warmUps: 1,
    rounds: 5,
    async take(_contestant, takeTurn) {
      const [sent, latencies] = [[], []];
      model.script = async (reply) => {
        for (let token = 0; token < 300; token++) {
          await setTimeout(10);
          sent.push(performance.now());
          reply.text(`${token} `);
        }
      };
      await takeTurn((text) => {
        for (const token of text.trim().split(" ")) latencies.push(performance.now() - sent[token]);
      });
      expect(latencies.length, "300");
      return median(latencies);
    },
  },
  {
    name: "Shell tool round trip, ms",
    needs: "shell",
    warmUps: 10,
    rounds: 41,
    async take(contestant, takeTurn) {
      const { ms, output } = await runCommand(contestant, takeTurn, "echo pong");
      expect(output, "pong");
      return ms;
    },
  },
  {
    name: "Memory 30 s after a turn, MiB",
    needs: "pid",
    async take(contestant, takeTurn) {
      await runCommand(contestant, takeTurn, "echo pong");
      await setTimeout(30_000);
      return residentMiB(contestant.pid);
    },
  },
  {
    name: "A command that prints 200 MB, +MiB",
    needs: "pid",
    async take(contestant, takeTurn) {
      const before = residentMiB(contestant.pid);
      let peak = before;
      const watch = setInterval(() => {
        peak = Math.max(peak, residentMiB(contestant.pid));
      }, 5);
      const command =
        "yes 0123456789012345678901234567890123456789 | head -c 200000000 && echo all > printed";
      const { output } = await runCommand(contestant, takeTurn, command).finally(() => clearInterval(watch));
      expect(output, "0123456789");
      expect(readFileSync(join(contestant.work, "printed")), "all");
      return peak - before;
    },
  },
  {
    name: "20,000 deltas flat out, ms",
    warmUps: 1,
    rounds: 5,
    async take(contestant) {
      const takeTurn = await contestant.newChat();
      model.script = (reply) => {
        for (let delta = 0; delta < DELTAS; delta++) reply.text("word ");
      };
      let length = 0;
      const ms = await timeOf(() =>
        takeTurn((text) => {
          length += text.length;
        }),
      );
      expect(length, `${DELTAS * 5}`);
      return ms;
    },
  },
  {
    name: "One-shot CLI turn, ms",
    needs: "oneShot",
    warmUps: 2,
    rounds: 11,
    take({ oneShot }) {
      model.script = (reply) => reply.text("pong");
      return timeOf(async () => expect(await oneShot(), "pong"));
    },
  },
];

async function compare({ name, needs = "name", warmUps = 0, rounds = 1, take }, contestants) {
  const entrants = contestants.filter((contestant) => contestant[needs]);
  const chats = await Promise.all(entrants.map((contestant) => contestant.newChat()));
  const taken = entrants.map(() => []);
  // They take turns, so that a slow moment of the host falls on all of them.
  for (let round = 0; round < warmUps + rounds; round++) {
    for (const [at, contestant] of entrants.entries()) {
      await setTimeout(SETTLE_MS);
      taken[at].push(await take(contestant, chats[at]));
    }
  }
  const figures = taken.map((all) => median(all.slice(warmUps)));
  const cells = contestants.map((_, at) => (figures[at]?.toFixed(2) ?? "").padStart(12));
  console.log(`${name.padEnd(38)}${cells.join("")}`);
}

await onStage(async (stage) => {
  const contestants = [];
  for (const start of [farhandContestant, opencodeContestant, relayContestant])
    contestants.push(await start(stage, model));
  console.log(`${describeHost()}, medians`);
  console.log(`${"".padEnd(38)}${contestants.map(({ name }) => name.padStart(12)).join("")}`);
  for (const measure of MEASURES) await compare(measure, contestants);
  for (const contestant of contestants) contestant.close();
});
