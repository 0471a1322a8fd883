import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { startLoneChat } from "../support/lone-chat.ts";
import { writeFiles } from "../support/scratch.ts";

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

test("a computer with a login and no state keeps a code cache, and one with neither is left as it is", async () => {
  const host = newHost();
  const state = join(host.farhandHome, "state");
  rmSync(state, { recursive: true });
  await host.succeed("--help");
  expect(existsSync(state)).toBe(false);
  writeFiles(host.farhandHome, { "credentials.json": "{}" });
  await host.succeed("--help");
  expect(readdirSync(join(state, "code-cache"))).not.toEqual([]);
});

test("a code cache with a zeroed block is passed over, and written afresh", async () => {
  const host = newHost();
  const folder = join(host.farhandHome, "state/code-cache");
  rmSync(folder);
  await host.succeed("remote", "status");
  const damaged = readFileSync(join(folder, "remote")).fill(0, 8_192, 65_536);
  writeFileSync(join(folder, "remote"), damaged);
  expect(await host.succeed("remote", "status")).toContain("Remote work is disabled");
  expect(readFileSync(join(folder, "remote")).equals(damaged)).toBe(false);
});

test.for([
  [
    'Object.defineProperty(process.versions, "node", { value: "18.19.0" })',
    /needs Node 20\.19 or later.* is 18\.19\.0/,
  ],
  [
    `process.dlopen = () => { throw new Error("/lib64/libm.so.6: version \`GLIBC_2.29' not found") }`,
    /C library is too old.*GLIBC_2\.29/,
  ],
])("a system that is too old is told so: %#", async ([pretence, words]) => {
  const host = newHost();
  writeFiles(host.home, { "old.cjs": pretence });
  const env = { NODE_OPTIONS: `--require ${join(host.home, "old.cjs")}` };
  expect(await host.start(["daemon"], { env }).exited).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(words),
  });
});
