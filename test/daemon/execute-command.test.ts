import { chmodSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";
import { isRunning, scratch } from "../support/scratch.ts";
import { toolBench } from "../support/tool-bench.ts";

const jobIn = (output) => output.match(/as job (\w+)/)[1];
const savedIn = (output) => output.match(/ in (\S+\.log)/)[1];

test("stdout and stderr come in order, with the exit code of a failure", async () => {
  const command = "echo one; echo two > /dev/stderr; echo three; exit 4";
  expect(await toolBench().run("execute_command", { command })).toEqual({
    status: "error",
    output: "one\ntwo\nthree\n[exit code 4]",
  });
});

test("output shows while the command runs", async () => {
  const context = toolBench();
  const result = context.output("execute_command", {
    command: "echo early; until [ -e go ]; do sleep 0.02; done; echo late",
  });
  await expect.poll(context.live).toBe("early\n");
  await context.run("file_write", { path: "go", content: "" });
  expect(await result).toBe("early\nlate\n");
});

test("a command that leaves a process behind returns, and the process is a job that can be ended", async () => {
  const context = toolBench();
  const output = await context.output("execute_command", { command: "sleep 600 & echo $!" });
  const [pid] = output.split("\n");
  expect(isRunning(pid)).toBe(true);
  expect(await context.output("jobs", { operation: "end", id: jobIn(output) })).toMatch(/exit code 0]$/);
  expect(isRunning(pid)).toBe(false);
});

test.for(["cat", "read -r answer", "cat /dev/tty", "echo paged | $PAGER"])(
  "%s waits for nobody",
  async (command) => {
    expect(await toolBench().output("execute_command", { command, timeout: 30 })).not.toContain(
      "Still running",
    );
  },
);

test("stopping ends the whole tree, even what ignores SIGTERM or has a group of its own", async () => {
  const context = toolBench();
  const stubborn = `sh -c 'trap "" TERM; echo $$; while :; do sleep 1; done'`;
  const result = context.run("execute_command", {
    command: `(${stubborn} &) ; set -m; ${stubborn} & echo $$; wait`,
  });
  await expect.poll(context.live).toMatch(/^(\d+\n){3}$/);
  const pids = context.live().trim().split("\n");
  context.stop.abort();
  expect((await result).status).toBe("error");
  expect(pids.map(isRunning)).toEqual([false, false, false]);
});

test("a long command becomes a job of its session, which can be listed and read", async () => {
  const context = toolBench();
  const command = "until [ -e go ]; do sleep 0.02; done; echo finished; exit 2";
  const id = jobIn(await context.output("execute_command", { command, timeout: 0 }));
  expect(await context.output("jobs", {})).toBe(`${id}  running  ${command}`);
  await expect(context.run("jobs", { operation: "end", id }, { session: "another" })).rejects.toThrow(
    "There is no job",
  );

  await context.run("file_write", { path: "go", content: "" });
  expect(await context.output("jobs", { operation: "read", id, wait: 30 })).toBe(
    `finished\n[Job ${id}: exit code 2]`,
  );
  expect(await context.output("jobs", { operation: "read", id })).toBe(`[Job ${id}: exit code 2]`);
});

test("many lines give their head and tail, and all of them are in a file", async () => {
  const output = await toolBench().output("execute_command", { command: "seq 5000" });
  expect(output).toMatch(/^1\n2\n[\s\S]*\[Cut here[\s\S]*\n5000\n$/);
  expect(output.split("\n").length).toBeLessThanOrEqual(LIMITS.toolOutputLines);
  expect(readFileSync(savedIn(output), "utf8")).toBe(
    Array.from({ length: 5000 }, (_, n) => `${n + 1}\n`).join(""),
  );
});

test("a flood is capped in the result, in the live output and on disk, and the cut is stated", async () => {
  const context = toolBench();
  const output = await context.output("execute_command", {
    command: "yes 🌍🌍é | tr -d '\\n' | head -c 40000003; echo end",
  });
  expect(output).toMatch(/It has 40000007 bytes in all. The first 16 MB are in [\s\S]*end\n/);
  expect(output.isWellFormed()).toBe(true);
  expect(Buffer.byteLength(output)).toBeLessThanOrEqual(LIMITS.toolOutputBytes);
  expect(context.live().length).toBeLessThan(500_000);
  expect(statSync(savedIn(output)).size).toBe(LIMITS.savedOutputBytes);
});

test("NULs and broken UTF-8 become well-formed text", async () => {
  expect(await toolBench().output("execute_command", { command: "printf 'a\\0b\\377c\\342\\202'" })).toMatch(
    /^a␀b\uFFFDc\uFFFD\n\[This is not all UTF-8/,
  );
});

test("a program in ~/.local/bin is found, whatever PATH the daemon was given", async () => {
  const home = scratch({ ".local/bin/mine": "#!/bin/sh\necho found\n" });
  chmodSync(join(home, ".local/bin/mine"), 0o755);
  vi.stubEnv("HOME", home);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(await toolBench().output("execute_command", { command: "mine" })).toBe("found\n");
});

test("long output shows no piece of a secret at its cuts, live or in its result", async () => {
  const context = toolBench({ line: `password=${"Zq7".repeat(100)}` });
  const output = context.output("execute_command", {
    command: 'yes "$(cat line)" | head -n 3000; until [ -e go ]; do sleep 0.02; done',
  });
  await expect.poll(() => context.live().includes("bytes not shown")).toBe(true);
  await context.run("file_write", { path: "go", content: "" });
  for (const shown of [await output, context.live()]) {
    expect(shown).toContain("password=[secret#");
    expect(shown).not.toContain("Zq7");
  }
});
