import { expect, test } from "vitest";
import { becomes, openChat, startFleet } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";

const OVERFLOW = "This model's maximum context length is 8192 tokens.";

async function startChat() {
  const { hub, machine, model } = await startFleet();
  const connection = await hub.connect();
  const chat = await openChat(connection, machine);
  async function say(text) {
    const turns = chat.items("done").length;
    await chat.send(text, { typed: true });
    return (await chat.has(turns + 1, "done")).at(-1).status;
  }
  const sent = (at) => JSON.stringify(model.requests.at(at).body.messages);
  /** The latest request after its system prompt, with the ids that tie each result to its call. */
  const outline = () =>
    model.requests
      .at(-1)
      .body.messages.slice(1)
      .map(
        ({ role, content, tool_calls, tool_call_id }) =>
          `${role}: ${tool_calls?.[0].id ?? tool_call_id ?? content}`,
      );
  return { machine, model, connection, chat, say, sent, outline };
}

/** The person's message that has this summary, and then these words. */
const summary = (text, words) => expect.stringContaining(`\n${text}</farhand>\n\n${words}`);

test("/compact puts a summary in the conversation's place, also after a restart", async () => {
  useProcesses("daemon");
  const { machine, model, connection, chat, say, sent, outline } = await startChat();
  await say("/compact");
  expect(chat.items("report")).toMatchObject([{ text: "There is nothing to compact." }]);
  model.reply("It is 8080.");
  await say("Which port?");
  model.reply(" ");
  expect(await say("/compact")).toBe("error");
  model.reply("FIRST");
  await say("/compact the ports");
  expect(sent(-1)).toMatch(/above all: the ports.*Person: Which port\?.*Agent: It is 8080\./);

  await machine.crash();
  await becomes(connection, machine, false);
  await machine.restart();
  model.reply("Done.");
  await say("Open it.");
  expect(outline()).toEqual([summary("FIRST", "Open it.")]);
  model.reply("SECOND");
  await say("/compact");
  expect(sent(-1)).toMatch(/FIRST.*Open it/);
  expect(sent(-1)).not.toContain("8080");
  expect(chat.items("text").map(({ text }) => text)).toEqual(["It is 8080.", "Done."]);
});

test("near the limit, a turn is compacted between its steps and keeps its request word for word", async () => {
  const { machine, model, say, sent, outline } = await startChat();
  machine.write({ a: "CONTENT-A", b: "CONTENT-B" });
  model.reply("Hello.");
  await say("Hi.");
  model.call("read_file", { path: "a" });
  const call = { index: 0, id: "full", function: { name: "read_file", arguments: '{"path":"b"}' } };
  model.stream([
    { choices: [{ delta: { tool_calls: [call] }, finish_reason: "tool_calls" }] },
    { choices: [], usage: { prompt_tokens: 110_000, completion_tokens: 10 } },
    "[DONE]",
  ]);
  model.reply("SUMMARY");
  model.reply("They differ.");
  const request = "Compare  a and b,\n\tand change *nothing*: é🙂";
  expect(await say(request)).toBe("ok");
  expect(sent(-2)).toMatch(/Hello.*CONTENT-A/);
  expect(outline()).toEqual([summary("SUMMARY", request), "assistant: full", "tool: full"]);
  expect(model.results()).toEqual([expect.stringContaining("CONTENT-B")]);
});

test("an overflow error is answered by compacting, and reported when nothing is left to cut", async () => {
  const { model, chat, say, sent, outline } = await startChat();
  model.fail(400, OVERFLOW);
  expect(await say("Too long by itself.")).toBe("error");
  expect(chat.items("error")[0].message).toContain(OVERFLOW);
  model.reply("long ".repeat(2_000));
  await say("Go on at length.");

  model.fail(400, OVERFLOW);
  model.fail(400, OVERFLOW);
  model.reply("SUMMARY");
  model.reply("Yes.");
  expect(await say("And now?")).toBe("ok");
  expect(sent(-2).length).toBeLessThan(sent(-3).length * 0.7);
  expect(outline()).toEqual([summary("SUMMARY", "And now?")]);
});

test("a rate limit that speaks of tokens is waited out, and a summary that is cut off replaces nothing", async () => {
  const { model, chat, say } = await startChat();
  model.fail(429, "Too many tokens, please wait before trying again.", { "retry-after": "0" });
  model.reply("Hello.");
  expect(await say("Hi")).toBe("ok");
  model.stream([{ choices: [{ delta: { content: "The person as" }, finish_reason: "length" }] }, "[DONE]"]);
  expect(await say("/compact")).toBe("error");
  expect(chat.items("error")[0].message).toContain("cut off");
  expect(chat.items("compacted")).toEqual([]);
});
