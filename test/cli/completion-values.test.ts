import { expect, test } from "vitest";
import { newHost } from "../support/host.ts";

test("completion offers the values that the command's own option takes", async () => {
  const host = newHost();
  const offered = async (...words) => (await host.succeed("__complete", "--", ...words, "")).split("\n");
  expect(await offered("ask", "--mode")).toEqual(["plan", "manual", "edit", "auto"]);
  expect(await offered("approvals", "accept", "--mode")).toEqual(["edit", "manual"]);
});
