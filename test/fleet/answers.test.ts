import { expect, test } from "vitest";
import { REMINDER } from "../../src/agent/answer.ts";
import { mintSessionId } from "../../src/base/ids.ts";
import { ask } from "../../src/client/turn.ts";
import { startFleet, startMachines } from "../support/fleet.ts";

const submit = (answer) => ["submit_answer", { answer }];
const toolsOf = ({ body }) => body.tools.map((tool) => tool.function.name);

async function startAsking() {
  const { hub, model, machine } = await startFleet();
  model.scriptReminders();
  const connection = await hub.connect();
  const put = (options) => ask(connection, machine, { prompt: "Full?", answer: {}, ...options });
  return { model, machine, put };
}

test("machines that answer alike in their own words are one group, and those words are one step away", async () => {
  const { laptop, machines } = await startMachines(["a", "b", "c", "d"]);
  machines[0].model.answer("No.", "The fullest disk is at 40%.");
  machines[1].model.answer("**no**", "Plenty of room.");
  machines[2].model.answer("yes", "/var is at 91%.");
  machines[3].model.reply("df is missing.");
  const shown = await laptop.succeed("ask", "*", "--choices", "yes,no", "Is a disk full?");
  expect(shown).toContain(
    "2 the same, 1 differs, 1 with no short answer\n\na, b  answer: no\n\nc  answer: yes\n  /var is at 91%.\n\nd  ok, no short answer\n  df is missing.",
  );
  const [, command] = /"farhand (runs show \w+ --each)"/.exec(shown);
  expect(await laptop.succeed(...command.split(" "))).toContain(
    "a  answer: no\n  The fullest disk is at 40%.\n\nb  answer: no\n  Plenty of room.",
  );
  expect(await laptop.succeed("audit", "--tool", "submit_answer", "--json")).toBe("");
});

test("the tool needs no card in any mode, is offered only when asked for, and refuses what can't be grouped", async () => {
  const { model, machine, put } = await startAsking();
  machine.setRules({ self: "enforce", mode: "strict" });
  for (const mode of ["plan", "manual"]) {
    model.step({ calls: [submit("maybe")] });
    model.answer("YES", "It is.");
    const answer = { choices: ["yes", "no"] };
    expect(await put({ mode, answer })).toMatchObject({ status: "ok", answer: "yes", text: "It is." });
    expect(model.results()[0]).toMatch(/not recorded.*exactly one of "yes", "no"/);
  }
  expect(model.requests[0].body.messages[0].content).toContain('exactly one of: "yes", "no"');

  model.step({ calls: [submit("x".repeat(101)), submit(" ")] });
  model.answer(3, "Three.");
  expect(await put()).toMatchObject({ answer: "3" });
  expect(model.results().join()).toMatch(/101 characters, and the most is 100.*it is empty/);

  model.reply("Hello.");
  expect(await put({ answer: undefined })).not.toHaveProperty("answer");
  expect(JSON.stringify(model.requests.at(-1).body)).not.toContain("submit_answer");
});

test("the last answer counts, words before it are kept, and silence after it is no failure", async () => {
  const { model, put } = await startAsking();
  model.step({ text: "It looks fine.", calls: [submit("no")] });
  model.step({ text: "But /var is not.", calls: [submit("yes")] });
  model.step({});
  expect(await put()).toMatchObject({
    status: "ok",
    answer: "yes",
    text: "It looks fine.\n\nBut /var is not.",
  });
  expect(model.requests).toHaveLength(3);
});

test("a model that forgets is reminded once, and its reply stands whatever comes of that", async () => {
  const { model, put } = await startAsking();
  const reactions = [
    [() => model.step({ text: "Sorry!", calls: [submit("no"), ["time", {}]] }), "no"],
    [() => model.reply("As I said, it is fine.")],
    [() => model.fail(401, "no such key")],
    [() => model.holdAfter("Hm")],
  ];
  for (const [react, expected] of reactions) {
    model.requests.length = 0;
    model.reply("It is fine.");
    react();
    const { status, text, answer } = await put({ timeout: 4 });
    expect([status, text, answer, model.requests.length]).toEqual(["ok", "It is fine.", expected, 2]);
    expect(model.requests[1].body.messages.at(-1).content).toContain(REMINDER);
    expect(toolsOf(model.requests[1])).toEqual(["submit_answer"]);
  }
});

test("an answer is masked, and is fetched again after a restart", async () => {
  const { model, machine, put } = await startAsking();
  const once = { session: mintSessionId(machine.id), fresh: true };
  model.answer(`ghp_${"a1B2c3".repeat(6)}`, "That is the token.");
  const first = await put(once);
  expect(first.answer).toMatch(/^\[secret#\w+\]$/);
  await machine.daemon.kill("SIGTERM");
  await machine.restart();
  expect(await put(once)).toEqual(first);
});
