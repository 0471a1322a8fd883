import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { startLoneChat } from "../support/lone-chat.ts";

// The build keeps large libraries in scripts of their own, which only a real process loads through the launcher.

test.for([
  ["anthropic", "claude-sonnet-5-5"],
  ["openai", "gpt-6-sol"],
  ["google", "gemini-flash-latest"],
])("a daemon loads the library for %s at its first model call", async ([type, id]) => {
  useProcesses();
  const { model, say } = await startLoneChat({ type, id });
  model.reply("Noon.");
  expect(await say("What time is it?")).toBe("ok");
});

test("a command keeps a code cache for each script that it loaded, and for no other", async () => {
  const host = newHost();
  const folder = join(host.farhandHome, "state/code-cache");
  // It is a link to the cache that all tests share.
  rmSync(folder);
  await host.succeed("hub", "user", "add", "ops");
  const caches = readdirSync(folder);
  expect(caches).toEqual(expect.arrayContaining(["hub-user", "hub-user.kysely"]));
  expect(caches).not.toContain("hub-user.pg");
});
