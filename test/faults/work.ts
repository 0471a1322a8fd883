import fc from "fast-check";
import { expect, onTestFinished } from "vitest";
import { mintSessionId, randomId } from "../../src/base/ids.ts";
import { placeCard } from "../../src/client/cards.ts";
import { deliver } from "../../src/client/connection.ts";
import { Follower } from "../../src/client/follower.ts";
import { finished } from "./checks.ts";
import { calling, marking, persistently, running } from "./orders.ts";
import { carryOutRun, PLANS } from "./runs.ts";
import { eventually } from "./stage.ts";

const MESSAGES_PER_CHAT = 8;

const MESSAGES = [
  () => ({ text: "Say something." }),
  () => ({ text: "And this too.", join: true }),
  (mark) => ({ text: `!${marking(mark)}` }),
  (mark) => ({ text: running(mark) }),
  (mark) => ({ text: running(mark), mode: "manual" }),
  (mark) => ({ text: running(mark), mode: "manual" }),
  (mark) => ({ text: calling("connect", { operation: "exec", hostname: "*", command: marking(mark) }) }),
];

/**
 * Keeps two chats going on each machine and a run of each kind over all of them, until `finish` is called.
 * That gives all that the windows were told.
 */
export function startWork(stage, seed) {
  const work = {
    ...stage,
    stopping: false,
    told: { messages: [], answers: [], runs: [], views: [], killedCallers: 0 },
  };
  const repeat = async (step) => {
    for (let round = 0; !work.stopping; round++) await step(round);
  };
  const all = Promise.all([
    ...[...stage.machines, ...stage.machines].map((machine, index) =>
      repeat((round) => holdChat(work, machine, seed + 1_000 * round + index)),
    ),
    ...PLANS.map((plan, index) =>
      repeat((round) => carryOutRun(work, plan, { seed: seed + round, round: round + index })),
    ),
  ]);
  const { messages, answers, runs } = work.told;
  const tally = () => ({
    messages: messages.length,
    answers: answers.length,
    results: runs.flatMap(({ results }) => results).filter(({ effect }) => effect === "done").length,
  });
  let before = tally();
  return {
    tally,
    /** Waits until some of each kind of work has been done since the last call. */
    async progress() {
      await eventually(() => {
        for (const [kind, count] of Object.entries(tally()))
          expect(count, kind).toBeGreaterThan(before[kind]);
      });
      before = tally();
    },
    /** Settles early only if the work has failed. */
    all,
    finish() {
      work.stopping = true;
      return all.then(() => work.told);
    },
  };
}

/** Both windows follow the chat, take turns to write in it, and race to answer its cards. */
async function holdChat(work, machine, seed) {
  const { windows, told } = work;
  const session = mintSessionId(machine.id);
  await persist(windows[0], "session.create", { session, kind: "direct" });
  const views = windows.map((window) => watch(work, window, machine, session));
  const plan = fc.noBias(fc.tuple(fc.constantFrom(...MESSAGES), fc.nat(1), fc.boolean()));
  for (const [write, sender, waits] of fc.sample(plan, { seed, numRuns: MESSAGES_PER_CHAT })) {
    if (work.stopping) break;
    const message = { session, id: randomId(), ...write(randomId()) };
    const { seq } = await persist(windows[sender], "session.send", message);
    told.messages.push({ ...message, seq });
    if (waits) await views[sender].isIdleAfter(seq);
  }
  // This turn is the chat's last, so a window that has seen it end has nothing more to hear.
  const { seq } = await persist(windows[1], "session.send", { session, id: randomId(), text: "Bye." });
  await Promise.all(views.map((view) => view.isIdleAfter(seq)));
  told.views.push(...(await Promise.all(views.map((view) => view.close()))));
}

function watch({ told }, window, machine, session) {
  const events = [];
  const answering = [];
  const answer = ({ session, card }, choice) =>
    persist(window, "card.answer", { session, id: randomId(), card: card.id, answer: choice }).then(
      () => told.answers.push({ session, card: card.id, answer: choice }),
      // The other window was first, or the card ended with its daemon.
      (error) => expect(error.message).toBe("That card is no longer open."),
    );
  const follower = new Follower(window.connection, session, {
    useMirror: true,
    onEvent(event) {
      events.push(event);
      if (event.type !== "card") return;
      answering.push(answer(placeCard(machine, session, event), window.name === "phone" ? "deny" : "allow"));
    },
  });
  onTestFinished(() => follower.stop());
  return {
    isIdleAfter: (seq) =>
      eventually(() => {
        const { state, problem, transcript } = follower.view;
        const { turn, queue } = transcript;
        // The hub's copy can put the transcript ahead of the machine's own events.
        const caughtUp = transcript.seq > seq && events.at(-1)?.seq === transcript.seq;
        expect(
          { state, problem, turn, queue, caughtUp },
          `${window.name} on ${machine.hostname}, after ${JSON.stringify(finished(events).slice(-3))}`,
        ).toEqual({ state: "live", queue: [], caughtUp: true });
      }),
    async close() {
      follower.stop();
      await Promise.all(answering);
      return { session, events, transcript: follower.view.transcript };
    },
  };
}

function persist({ connection }, method, params) {
  return persistently(() => deliver(connection, method, params));
}
