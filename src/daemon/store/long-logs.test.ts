import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { findCut } from "../../agent/compaction.ts";
import { conversation } from "../../agent/context.ts";
import { MODES } from "../../protocol/policy.ts";
import { advance, EMPTY_TRANSCRIPT, fold, startingAt } from "../../protocol/transcript.ts";
import { Masker } from "../../secrets/masker.ts";
import { standingAnswer } from "../cards/answers.ts";
import { SessionLog } from "./log.ts";
import { SessionStore } from "./store.ts";

const by = { id: "u", name: "ops" };
const usage = { input: 3, output: 1, cost: 7 };
const ACTS = ["queue", "join", "step", "always", "once", "summarise", ...MODES];
const turns = fc.array(fc.array(fc.constantFrom(...ACTS), { maxLength: 6 }), {
  minLength: 1,
  maxLength: 90,
  size: "max",
});
const asking = (command) => ({
  kind: "approval",
  call: "c",
  tool: "t",
  reason: "",
  caller: by,
  command,
  timeout: 1,
});

/** Each turn gets a fresh `SessionLog`, as in the daemon, and `check` sees it with the whole log. */
function play(plan, check) {
  const store = new SessionStore(join(scratch(), "sessions.db"));
  store.create(
    "s",
    { workspace: null, via: null },
    { type: "session", kind: "agent", directory: "/", mode: "edit", author: by },
  );
  const queue = [];
  let ids = 0;
  for (const acts of plan) {
    const log = new SessionLog("s", store, new Masker("key"), () => undefined, expect.unreachable);
    const send = () => {
      queue.push(`m${++ids}`);
      log.append([{ type: "message", id: queue.at(-1), text: `said ${ids}`, author: by }]);
    };
    if (queue.length === 0) send();
    const turn = queue.shift();
    log.append([{ type: "turn", id: turn, mode: log.summary().mode }]);
    check(log.history(), store.read("s"));
    for (const act of ["step", ...acts]) {
      const id = `e${++ids}`;
      const cut = act === "summarise" && findCut(log.history());
      if (cut) log.append([{ type: "compacted", summary: id, ...cut, usage }]);
      if (act === "queue") send();
      if (act === "join" && queue.length > 0) log.append([{ type: "joined", id: queue.shift() }]);
      if (act === "step")
        log.append([
          { type: "text", item: id, text: id },
          { type: "step", usage },
        ]);
      if (MODES.includes(act)) log.append([{ type: "settings", by, mode: act, model: `p/${id}` }]);
      if (act !== "always" && act !== "once") continue;
      const end = { type: "card_end", id, outcome: "allowed", always: act === "always" };
      log.append([{ type: "card", id, ...asking(`command ${ids % 5}`) }, end]);
    }
    log.append([{ type: "done", turn, status: "ok", usage }]);
  }
  return store;
}

test("a turn that reads only what a summary leaves sees what it would have in the whole log", () => {
  let spared = 0;
  const answers = (history) => [0, 1, 2, 3, 4].map((n) => standingAnswer(history, asking(`command ${n}`)));
  const views = (history) => [
    conversation(history),
    findCut(history),
    answers(history),
    fold(EMPTY_TRANSCRIPT, history).queue,
  ];
  fc.assert(
    fc.property(turns, (plan) => {
      const store = play(plan.slice(0, 12), (history, whole) => {
        spared += whole.length - history.length;
        expect(views(history)).toEqual(views(whole));
      });
      store.close();
    }),
    { seed: 8, numRuns: 25 },
  );
  expect(spared).toBeGreaterThan(0);
});

test("a client that opens at the latest turns ends as one that read them all, but for the earlier items", () => {
  let shortened = 0;
  fc.assert(
    fc.property(turns, (plan) => {
      const store = play(plan, () => undefined);
      const { earlier, ...page } = store.recentPage(store.find("s"));
      const { items, partial, ...rest } = advance(
        earlier ? startingAt(page.after, earlier) : EMPTY_TRANSCRIPT,
        page,
      );
      const whole = fold(EMPTY_TRANSCRIPT, store.page(store.find("s"), 0).events);
      expect({ ...rest, items }).toEqual({ ...whole, items: whole.items.slice(-items.length) });
      expect(partial ?? false).toBe(items.length < whole.items.length);
      shortened += Number(partial ?? false);
      store.close();
    }),
    { seed: 8, numRuns: 8 },
  );
  expect(shortened).toBeGreaterThan(0);
});
