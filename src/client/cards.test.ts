import { expect, test } from "vitest";
import { elapse, machineNamed, refusing, stubMachine } from "../../test/client/stub-machine.ts";
import { deferred, pause } from "../base/async.ts";
import { mintSessionId } from "../base/ids.ts";
import { SUDO_VERDICT_MS } from "../protocol/cards.ts";
import { EMPTY_TRANSCRIPT } from "../protocol/transcript.ts";
import { CardQueue, groupCards } from "./cards.ts";

const YES = { answer: { answer: "reply", note: "Yes" } };

/** The card `a1` is machine `a` asking question 1. */
function cardNamed(id) {
  const machine = machineNamed(id[0], id[0]);
  const card = { kind: "question", id, call: `call-${id}`, question: id[1], options: [] };
  return { machine, session: mintSessionId(machine.id, "1"), card };
}

async function start(options) {
  const hub = await stubMachine();
  const asked = [];
  const failures = [];
  const queue = new CardQueue({
    hub: async () => hub.connection,
    ask(group, withdrawn) {
      const decision = deferred();
      asked.push({ group, withdrawn, decision });
      return decision.promise;
    },
    onFailure: (error) => failures.push(error.kind) > 0,
    ...options,
  });
  return {
    hub,
    queue,
    asked,
    failures,
    shown: () => asked.map(({ group }) => group.map(({ card }) => card.id).join()),
    answered: () => hub.callsTo("card.answer").map(({ card }) => card),
    open(...ids) {
      queue.update(ids.map(cardNamed));
      return elapse();
    },
    decide(decision) {
      asked.at(-1).decision.resolve(decision);
      return elapse();
    },
  };
}

test("different cards are asked one at a time, in order", async () => {
  const { open, decide, shown } = await start();
  await open("a1", "a2");
  expect(shown()).toEqual(["a1"]);
  await decide(YES);
  expect(shown()).toEqual(["a1", "a2"]);
});

test("the same card from several machines is asked once, and answered on each", async () => {
  const { open, decide, shown, answered } = await start();
  await open("a1", "b1");
  await decide(YES);
  expect([shown(), answered()]).toEqual([["a1,b1"], ["a1", "b1"]]);
});

test("cards that came as events are grouped, whatever their session and seq", () => {
  const events = ["a1", "b1"].map(cardNamed).map(({ card, ...place }, seq) => ({
    ...place,
    card: { ...card, type: "card", session: place.session, seq },
  }));
  expect(groupCards(events)).toHaveLength(1);
});

test("two like cards of one machine are never grouped", () => {
  expect(groupCards(["a1", "a1-again"].map(cardNamed))).toHaveLength(2);
});

test("an answer for some machines leaves the rest to be asked again", async () => {
  const { open, decide, asked, shown, answered } = await start();
  await open("a1", "b1");
  await decide({ ...YES, only: [asked[0].group[1]] });
  expect([shown(), answered()]).toEqual([["a1,b1", "a1"], ["b1"]]);
});

test("an answer never covers a card that came after the group was shown", async () => {
  const { open, decide, shown, answered } = await start();
  await open("a1");
  await open("a1", "b1");
  await decide(YES);
  expect([shown(), answered()]).toEqual([["a1", "b1"], ["a1"]]);
});

test("with regroup, a latecomer withdraws the group and joins it", async () => {
  const { open, asked, shown } = await start({ regroup: true });
  await open("a1");
  await open("a1", "b1");
  expect([shown(), asked[0].withdrawn.aborted]).toEqual([["a1", "a1,b1"], true]);
});

test("gathering gives other machines time to join", async () => {
  const { open, shown } = await start({ gather: () => pause(300) });
  await open("a1");
  await open("a1", "b1");
  await elapse(300);
  expect(shown()).toEqual(["a1,b1"]);
});

test("a group is withdrawn once all its cards have ended elsewhere", async () => {
  const { open, asked, shown } = await start();
  await open("a1", "b1", "a2");
  await open("b1", "a2");
  expect(asked[0].withdrawn.aborted).toBe(false);
  await open("a2");
  expect([shown(), asked[0].withdrawn.aborted]).toEqual([["a1,b1", "a2"], true]);
});

test("a card that ended while it was shown is not answered", async () => {
  const { open, decide, answered } = await start();
  await open("a1", "b1");
  await open("b1");
  await decide(YES);
  expect(answered()).toEqual(["b1"]);
});

test("a card that the person leaves is neither answered nor asked again", async () => {
  const { open, decide, shown, answered } = await start();
  await open("a1");
  await decide(undefined);
  await open("a1");
  expect([shown(), answered()]).toEqual([["a1"], []]);
});

test.for([
  [true, ["a1", "a1"]],
  [false, ["a1"]],
])("a refused answer is asked again only if the front end says so: %s", async ([again, expected]) => {
  const { hub, open, decide, shown } = await start({ onFailure: () => again });
  hub.handlers["card.answer"] = refusing("invalid");
  await open("a1");
  await decide(YES);
  expect(shown()).toEqual(expected);
});

test("being second to answer is no failure", async () => {
  const { hub, open, decide, shown, failures } = await start();
  hub.handlers["card.answer"] = refusing("conflict");
  await open("a1");
  await decide(YES);
  expect([shown(), failures]).toEqual([["a1"], []]);
});

test("an answer waits out a short outage, and the next card doesn't wait for it", async () => {
  const { hub, open, decide, shown, answered } = await start();
  await open("a1", "a2");
  hub.cut();
  await elapse();
  await decide(YES);
  await elapse(10_000);
  expect(shown()).toEqual(["a1", "a2"]);
  await hub.restore();
  await elapse(1_000);
  expect(answered()).toEqual(["a1"]);
});

test("closing the queue drops an answer that is waiting for its machine", async () => {
  const { hub, queue, open, decide, answered, failures } = await start();
  await open("a1");
  hub.cut();
  await elapse();
  await decide(YES);
  queue.close();
  await hub.restore();
  await elapse(5_000);
  expect([answered(), failures]).toEqual([[], []]);
});

test("a chat's own card is answered on its connection, and a relayed one at its machine through the hub", async () => {
  const own = await stubMachine();
  const { hub, queue, decide } = await start({ own });
  const { machine, session: from, card } = cardNamed("b2");
  const items = [cardNamed("a1").card, { kind: "relayed", id: "r1", call: "c", machine, from, card }];
  queue.follow(own, { ...EMPTY_TRANSCRIPT, items: items.map((item) => ({ ...item, type: "card" })) });
  await elapse();
  await decide(YES);
  await decide(YES);
  expect(own.calls).toMatchObject([{ session: own.session, card: "a1" }]);
  expect(hub.calls).toMatchObject([{ session: from, card: "b2" }]);
});

const PASSWORD = { answer: { answer: "allow", password: "made-up" } };

/** Opens sudo's cards in a coordinator's turn. Each is an id, as for `cardNamed`, and what sets it apart. */
function openSudo(queue, turn, cards) {
  const items = Object.entries(cards).map(([id, fields]) => {
    const { machine, session: from } = cardNamed(id);
    const card = { kind: "sudo", id, command: "sudo id", caller: { id: "ops" }, prompt: id, ...fields };
    return { type: "card", kind: "relayed", id, machine, from, card };
  });
  queue.follow({}, { ...EMPTY_TRANSCRIPT, turn: { id: turn }, items });
  return elapse();
}

test("sudo's password serves a later machine, but no other command, second run or later turn", async () => {
  const { queue, decide, shown, answered } = await start();
  await openSudo(queue, "first", { a1: {}, b1: {} });
  await decide(PASSWORD);
  expect(answered()).toEqual(["a1"]);
  await elapse(SUDO_VERDICT_MS);
  await openSudo(queue, "first", { c1: {} });
  await openSudo(queue, "first", { d1: { command: "sudo reboot" } });
  await openSudo(queue, "first", { a2: {} });
  await openSudo(queue, "second", { e1: {} });
  expect(answered()).toEqual(["a1", "b1", "c1"]);
  expect(shown()).toEqual(["a1,b1", "d1", "a2", "e1"]);
});

test.for([{ wrong: 2 }, { follow_up: true }])(
  "an answer to sudo whose refusal would not show is not passed on: %j",
  async (fields) => {
    const { queue, decide, shown, answered } = await start();
    await openSudo(queue, "first", { a1: fields });
    await decide(PASSWORD);
    await elapse(SUDO_VERDICT_MS);
    await openSudo(queue, "first", { b1: {} });
    expect([answered(), shown()]).toEqual([["a1"], ["a1", "b1"]]);
  },
);
