import { appendFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { rowId } from "../../protocol/timeline.ts";
import { Masker } from "../../secrets/masker.ts";
import { AuditedCalls } from "./calls.ts";
import { fileFor, fileStarts } from "./entries.ts";
import { AuditLog } from "./log.ts";

const masker = new Masker("key");
const WHO = { user: "Ops", user_id: "1", role: "owner", session: "s", tool: "t", source: "mode", reason: "" };

function stage() {
  const folder = scratch();
  const log = new AuditLog(folder, masker, { bytes: 900, files: 100, days: 1, most: 100 });
  const calls = new AuditedCalls({ id: "m", paths: { audit: folder }, masker });
  return {
    folder,
    add: (decision, more) => log.append({ ...WHO, decision, ...more }),
    read: (range = {}) => calls.read({ order: "oldest", limit: 100, ...range }, () => true),
  };
}

test("a call is one row, also when its answer and its end are files later", async () => {
  const { folder, add, read } = stage();
  const call = add("ask", { command: "deploy" });
  expect(await read()).toMatchObject([{ decision: "ask" }]);
  for (let n = 0; n < 8; n++) add("allow", { user: "sam", user_id: "2", command: `echo ${n}` });
  add("allow", { call, command: "deploy", answer: "allowed", answered_by: "kim" });
  add("end", { call, outcome: "exited", exit_code: 3 });
  expect(fileStarts(folder).length).toBeGreaterThan(2);
  const row = { n: call, command: "deploy", decision: "allow", answered_by: "kim", exit_code: 3 };
  expect(await read({ limit: 1 })).toMatchObject([row]);
  expect(await read({ user: "OPS", order: "newest" })).toMatchObject([row]);
});

test("a later entry can't rewrite a call that is over", async () => {
  const { add, read } = stage();
  const call = add("allow", { command: "rm -r /srv" });
  add("end", { call, outcome: "exited", exit_code: 0 });
  add("deny", { call, command: "ls", user: "sam" });
  add("end", { call, outcome: "exited", exit_code: 1 });
  expect(await read()).toMatchObject([
    { command: "rm -r /srv", user: "Ops", decision: "allow", exit_code: 0 },
  ]);
});

test.for(["oldest", "newest"])(
  "pages from the %s have each call once, though the clock went back",
  async (order) => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => vi.useRealTimers());
    const { add, read } = stage();
    const seconds = [5, 6, 7, 7, 7, 9, 1, 2, 3, 8, 7, 4];
    for (const second of seconds) {
      vi.setSystemTime(second * 1000);
      add("allow", { command: String(second) });
    }
    const seen = [];
    for (let page = await read({ order, limit: 2 }); page.length > 0; ) {
      seen.push(...page.map(({ command }) => Number(command)));
      page = await read({
        order,
        limit: 2,
        [order === "oldest" ? "after" : "before"]: rowId("m", page.at(-1)),
      });
    }
    expect(order === "oldest" ? seen : seen.reverse()).toEqual(seconds.sort());
  },
);

test("entries of 0.1.0 are paired and masked, and a long command says that it is cut", async () => {
  const { folder, read } = stage();
  const secret = "PGPASSWORD=made-up-4f9a7c21 psql";
  const entries = [
    { decision: "ask", command: secret },
    { decision: "allow", command: "x".repeat(5_000) },
    { decision: "allow", command: secret, answer: "allowed", answered_by: "kim" },
  ];
  for (const [at, entry] of entries.entries()) {
    const chain = { n: at + 1, time: new Date(at).toISOString(), oldest: 1, previous: "", hash: "" };
    appendFileSync(fileFor(folder, 1), `${JSON.stringify({ ...chain, ...WHO, ...entry })}\n`);
  }
  expect(await read()).toMatchObject([
    { command: expect.stringMatching(/^PGPASSWORD=\[secret#\w+] psql$/), answered_by: "kim" },
    { command: expect.stringMatching(/x… \(cut from 5000 characters\)$/) },
  ]);
});
