import { expect, test } from "vitest";
import { mintSessionId } from "../base/ids.ts";
import { groupResults, outcomeOf, summarise, wordsOf } from "./grouping.ts";
import { offlineError } from "./targets.ts";

const on = (...outcomes) =>
  outcomes.map((outcome, n) => ({ id: `id${n}`, hostname: `m${n}`, status: "ok", ...outcome }));
const printed = (stdout, more = {}) => ({ exit_code: 0, stdout, stderr: "", ...more });
const sizes = (...outcomes) => groupResults(on(...outcomes)).map(({ ids }) => ids.length);
const summaryOf = (...outcomes) => summarise(groupResults(on(...outcomes)));

test.for([
  ["No", "no.", " **NO** ", "`no`", "*No*.", '"no"', "**No.**"],
  ["80 GB free", "80GB  free", "80 GB Free."],
  ["Up-to-date", "up-to-date"],
  ["91%", "91 %."],
])("answers that differ only in how they are written are one: %s", (answers) => {
  expect(sizes(...answers.map((answer) => ({ answer })))).toEqual([answers.length]);
});

test.for([
  ["5 MB", "5 Mb"],
  ["5M", "5m"],
  ["/srv/App", "/srv/app"],
  ["-R", "-r"],
  ["1.2", "12"],
  ["1 2", "12"],
  ["-1", "1"],
  ["yes", "yes?"],
  ["__init__", "init"],
  ["**/logs/**", "/logs/"],
  ["..", "."],
  ["[secret#0123456789ab]", "[secret#0123456789ab]"],
])("answers that may differ in meaning stay apart: %s and %s", (answers) => {
  expect(sizes(...answers.map((answer) => ({ answer })))).toEqual([1, 1]);
});

test("a group's text is nobody's own words, and a machine with no answer goes by its text", () => {
  const groups = groupResults(
    on({ answer: "no", text: "At 40%." }, { answer: "No", text: "Half empty." }, { text: "no" }),
  );
  expect(groups).toMatchObject([
    { hostnames: ["m0", "m1"], answer: "no", text: "no" },
    { hostnames: ["m2"], text: "no" },
  ]);
  expect(summarise(groups)).toBe("2 the same, 1 with no short answer");
});

test.for([printed("a", { truncated: true }), printed("key=[secret#0123456789ab]"), printed("caf\uFFFD")])(
  "bytes that were not compared are the same only by their digest: $stdout",
  (output) => {
    expect(summaryOf(output, output)).toBe("2 not compared in full");
    const [one, other] = ["1", "2"].map((digest) => ({ ...output, digest }));
    expect(summaryOf(one, one, other)).toBe("2 the same, 1 differs");
    const checked = printed("", { check: { status: "ok", ...output } });
    expect(sizes(checked, checked)).toEqual([1, 1]);
  },
);

test("long outputs with no digest are compared to their last byte, and a group shows the whole one", () => {
  const long = "x".repeat(1_000_000);
  expect(sizes(printed(`${long}a`), printed(`${long}b`), printed(`${long}a`))).toEqual([2, 1]);
  const results = on(printed("a", { digest: "1", truncated: true }), printed("ab", { digest: "1" }));
  expect(groupResults(results)).toMatchObject([{ stdout: "ab" }]);
});

test("failures are not called the same, and what was stopped did not fail", () => {
  const failure = printed("", { status: "failed", exit_code: 1 });
  expect(summaryOf(...Array(5).fill(failure))).toBe("5 failed");
  const stopped = printed("", { status: "stopped", check: { status: "stopped", exit_code: null } });
  expect(summaryOf(stopped, { status: "running" }, { status: "pending" })).toBe(
    "1 stopped, 1 running, 1 pending",
  );
  expect(outcomeOf(stopped)).toBe("check stopped");
});

test("a silent check is said to be silent, and a rollback's result is told", () => {
  const check = printed("", { status: "failed", exit_code: 7 });
  const rollback = printed("no backup\n", { status: "failed", exit_code: 1 });
  const result = printed("", { status: "failed", check, rollback });
  expect(outcomeOf(result)).toBe("check failed with exit code 7, rollback failed with exit code 1");
  expect(wordsOf(result)).toBe("The check printed nothing.\nThe rollback said: no backup");
  const undone = { ...result, rollback: printed("", { status: "ok" }) };
  expect([sizes(result, undone), summaryOf(result, undone)]).toEqual([[1, 1], "2 failed; 1 rolled back"]);
});

test("a machine's own name, session or time splits no group, and the group speaks of none of them", () => {
  const messageOf = (make) =>
    groupResults(on(...[0, 1].map(make))).map(({ error, note }) => error?.message ?? note);
  const failed = (message) => ({ status: "unknown", error: { kind: "lost", message } });
  const last_seen = [null, new Date(0).toISOString()];
  expect(
    messageOf((n) => failed(offlineError({ hostname: `m${n}`, last_seen: last_seen[n] }).message)),
  ).toEqual(['<machine> is offline. Check that "farhand daemon" is running there.']);
  expect(
    messageOf((n) => failed(`Lost m${n} after 5 s. See ${mintSessionId(crypto.randomUUID())}.`)),
  ).toEqual(["Lost <machine> after 5 s. See <session>."]);
  expect(messageOf((n) => ({ note: `Refused at 2026-03-14T09:30:0${n}.000Z` }))).toEqual([
    "Refused at <time>",
  ]);
  expect(messageOf(() => failed("m0 is in the way."))).toEqual(["m0 is in the way."]);
  expect(messageOf((n) => failed(`No such user as m${n}x.`))).toHaveLength(2);
  expect(sizes({ ...failed("Lost."), effect: "none" }, { ...failed("Lost."), effect: "maybe" })).toEqual([
    1, 1,
  ]);
});

test("a whole result with no digest joins those that printed the same, and a cut one stands alone", () => {
  const digested = printed("ran\n", { digest: "d1" });
  const cut = printed("ran\n", { truncated: true });
  expect(sizes(printed("ran\n"), digested, { ...cut, digest: "d1" }, cut, printed("other\n"))).toEqual([
    3, 1, 1,
  ]);
});
