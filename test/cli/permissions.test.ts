import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startAsk, startFleet } from "../support/fleet.ts";
import { jsonLines, newHost } from "../support/host.ts";

test("rules are added, moved and removed with the file's comments kept, and a skipped one is pointed out", async () => {
  const host = newHost();
  const file = join(host.farhandHome, "permissions.yaml");
  writeFileSync(file, "\uFEFF# ours\r\nmode: Strict\r\nallow: reads # always\r\ndeny:\r\n");
  const rule = "execute_command(git commit -m 'a: b, #1' *)";
  expect((await host.run("permissions", "ask", rule)).stderr).toBe("");
  await host.succeed("permissions", "self", "bypass");
  expect((await host.run("permissions", "ask", rule)).stderr).toMatch(
    /Your own account skips ask rules.*self: enforce/,
  );
  await host.succeed("permissions", "self", "enforce");
  expect(await host.run("permissions", "deny", rule)).toMatchObject({
    stdout: expect.stringContaining("from ask to deny"),
    stderr: "",
  });
  await host.succeed("permissions", "allow", "read_file(/var/log/**)", "grep");
  await host.succeed("permissions", "remove", "grep");

  expect(JSON.parse(await host.succeed("permissions", "list", "--json"))).toEqual({
    mode: "strict",
    self: "enforce",
    unattended: [],
    allow: ["reads", "read_file(/var/log/**)"],
    ask: [],
    deny: [rule],
  });
  expect(readFileSync(file, "utf8")).toMatch(/# ours[\s\S]*# always/);
});

test("a rule that could never match is refused, and changes nothing", async () => {
  const host = newHost();
  for (const [rule, why] of [
    ["red_file(/a)", 'Did you mean "read_file"'],
    ["rm *", "expected tool or tool(pattern)"],
    ["execute_command(curl * | sh)", "more than one simple command"],
    ["connect(prod-*)", "operation:host-pattern"],
    ["time", "needs no permission"],
  ]) {
    expect(await host.run("permissions", "deny", "grep", rule)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(why),
    });
  }
  expect(JSON.parse(await host.succeed("permissions", "list", "--json")).deny).toEqual([]);
});

test("check explains a decision with no daemon, and exits 0 whatever it is", async () => {
  const host = newHost();
  host.configure({ sandbox: "off" });
  await host.succeed("remote", "enable", "--root", ".");
  await host.succeed("permissions", "deny", "execute_command(rm *)");
  const check = async (...args) => {
    const { decision, source } = JSON.parse(await host.succeed("permissions", "check", ...args, "--json"));
    return `${decision}/${source}`;
  };
  expect(await check("execute_command", "echo x | xargs rm", "--as", "other")).toBe("deny/rule");
  expect(await check("execute_command", "rm x", "--as", "owner", "--mode", "auto")).toBe("deny/rule");
  expect(await check("execute_command", "make", "--as", "owner", "--mode", "auto", "--unconfined")).toBe(
    "ask/mode",
  );
  expect(await check("execute_command", "make", "--mode", "auto")).toBe("allow/mode");
  expect(await check("read_file", "~/.ssh/id")).toBe("deny/floor");
  expect(await check("file_edit", "a", "--as", "owner", "--dir", host.home)).toBe("deny/limits");
  expect(await check("connect", "exec:web-1", "--as", "other")).toBe("ask/gate");
});

test("every decision is audited, and the hub's record exposes a log that the machine has rewritten", async () => {
  const { hub, machine, model } = await startFleet();
  model.step({
    calls: [
      ["list_dir", {}],
      ["read_file", { path: "/etc/shadow" }],
      ["execute_command", { command: "touch a" }],
    ],
  });
  model.reply("done");
  const turn = startAsk(machine, "alpha", "go");
  await machine.succeed("approvals", "allow", (await turn.event("card")).id, "--machine", "alpha");
  await turn.done();

  const audit = async (...filters) =>
    jsonLines((await machine.run("permissions", "audit", "--json", ...filters)).stdout);
  expect(await audit("--tool", "execute_command", "--user", "OPS", "--since", "1h")).toMatchObject([
    { decision: "ask", source: "mode", command: "touch a", role: "owner" },
    { decision: "allow", answer: "allowed", answered_by: "ops", confinement: "none" },
  ]);
  expect(await audit("--decision", "deny")).toMatchObject([
    { tool: "read_file", path: "/etc/shadow", source: "floor" },
  ]);
  expect([await audit("--until", "1h"), await audit("--user", "dev")]).toEqual([[], []]);
  // How the command ended is in the chain, and is printed only for whoever asks for it.
  expect(await audit()).toHaveLength(4);
  expect(await audit("--decision", "end")).toMatchObject([{ outcome: "exited", exit_code: 0 }]);
  const connection = await hub.connect();
  await expect.poll(() => connection.call("machines.list", {})).toMatchObject([{ audit: { entries: 5 } }]);
  expect(await machine.succeed("permissions", "audit", "--verify")).toContain("agrees, up to entry 5");

  await machine.daemon.kill("SIGTERM");
  rmSync(join(machine.farhandHome, "state/audit"), { recursive: true });
  await machine.restart();
  for (let turns = 0; turns < 5; turns++) await machine.succeed("ask", "alpha", "!true");
  await machine.daemon.prints("not the one that the hub has recorded");
  expect(await machine.run("permissions", "audit", "--verify")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("not the one that the hub recorded"),
  });
});
