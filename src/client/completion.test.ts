import { expect, test } from "vitest";
import { suggest } from "./completion.ts";

const machine = { call: async () => ["notes.txt.bak", "notes.txt"] };

/** The drafts on offer, for one with a | at its cursor. */
async function offered(marked) {
  const draft = { text: marked.replace("|", ""), cursor: marked.indexOf("|") };
  return (await suggest(machine, {}, {}, draft)).map(({ text }) => text);
}

test.each(["see @no|tes.txt now", "see @notes|.txt", 'see @"my| notes.txt" now', "see @|notes.txt"])(
  "nothing is offered inside a mention: %s",
  async (draft) => {
    expect(await offered(draft)).toEqual([]);
  },
);

test("a mention that is typed out comes first, and taking it leaves the rest as it is", async () => {
  expect(await offered("see @notes.txt|, now")).toEqual(["see @notes.txt, now", "see @notes.txt.bak, now"]);
  expect(await offered("see @no|")).toEqual(["see @notes.txt.bak ", "see @notes.txt "]);
});
