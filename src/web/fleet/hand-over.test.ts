import { expect, test } from "vitest";
import { LIMITS } from "../../protocol/limits.ts";
import { handOver } from "./hand-over.ts";

test("a large run fits an attachment, with its failure first and the rest counted", () => {
  const results = Array.from({ length: 500 }, (_, n) => ({
    id: String(n),
    hostname: `web-${n}`,
    name: n === 499 ? "shop" : undefined,
    status: n === 499 ? "failed" : "ok",
    exit_code: n === 499 ? 1 : 0,
    stdout: `${n} ${"ü<".repeat(2_000)}`,
  }));
  const plan = { task: { command: "x".repeat(100_000) } };
  const text = handOver({ id: "0123abcd", plan, summary: { status: "failed", counts: {} }, results });
  expect(new Blob([text]).size).toBeLessThan(LIMITS.toolOutputBytes);
  const groups = text
    .split("\n")
    .slice(3)
    .map((line) => JSON.parse(line));
  expect(groups[0]).toMatchObject({ machines: ["shop"], outcome: "exit code 1" });
  expect(groups.length - 1 + groups.at(-1).left_out.machines).toBe(500);
});
