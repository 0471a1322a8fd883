import { expect, test } from "vitest";
import { fitContext } from "../../agent/compaction.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { reportMany } from "./report.ts";

test("thirty long answers are trimmed to fit a nearly full context, and no machine is left out", () => {
  const answers = Array.from({ length: 30 }, (_, n) => ({
    id: `${n}`,
    hostname: `m${n}`,
    status: "ok",
    text: `from m${n}: ${"x".repeat(20_000)}`,
  }));
  const { output, results } = reportMany(answers);
  expect(Buffer.byteLength(output)).toBeLessThanOrEqual(LIMITS.toolOutputBytes);
  for (const { hostname } of answers) expect(output).toContain(`from ${hostname}:`);
  expect(results).toEqual(answers);

  const tool = (text) => ({ role: "tool", content: [{ id: "1", tool: "t", output: text, failed: false }] });
  const image = {
    role: "user",
    content: [{ type: "image", media_type: "image/png", base64: "A".repeat(5_000_000) }],
  };
  const request = {
    system: "",
    tools: [],
    messages: [tool("y".repeat(45_000)), tool("z".repeat(35_000)), tool(output)],
  };
  expect(JSON.stringify(fitContext(request, 32_768)).length).toBeLessThan(32_768 * 3);
  const roomy = { ...request, messages: [...request.messages, image] };
  expect(fitContext(roomy, 128_000)).toBe(roomy);
});

test("the replies of a large group are left out with a way to them, and an odd machine's are kept", () => {
  const results = Array.from({ length: 5_000 }, (_, n) => ({
    id: `${n}`,
    hostname: `m${n}`,
    status: "ok",
    answer: n === 4_321 ? "yes" : "no",
    text: `words of m${n}`,
  }));
  const { output } = reportMany(results, "Use recall.");
  expect(output).toMatch(
    /and 4799 more \(ok\)\nAnswer: no\n\[Their 4999 replies are left out\. Use recall\.\]/,
  );
  expect(output.match(/words of .*/g)).toEqual(["words of m4321"]);
});
