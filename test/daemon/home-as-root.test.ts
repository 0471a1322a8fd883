import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startSandboxed } from "../support/sandboxed.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

async function startInHome(context) {
  const home = scratch();
  const config = { remote: { roots: [home], require_trust: false } };
  return { ...(await startSandboxed(context, { config, env: { HOME: home } })), home };
}

test("with a home as the root, files of credentials reach no model without a card", async (context) => {
  const { home, model, denying } = await startInHome(context);
  const files = [".pgpass", ".aws/credentials", ".bash_history", "tls/site.key"];
  writeFiles(home, Object.fromEntries(files.map((name) => [name, "plain-words-here\n"])));
  const results = await denying(...files.map((path) => ["read_file", { path }]), "cat .pgpass");
  expect(results.map(({ cards }) => cards.length)).toEqual([1, 1, 1, 1, 1]);
  const searches = await denying(["grep", { pattern: "plain" }], "grep -r plain .");
  for (const { output } of searches) expect(output).toContain(".pgpass");
  expect(JSON.stringify(model.requests)).not.toContain("plain-words-here");
});

test("with a home as the root, the agent writes nothing that later runs by itself without a card", async (context) => {
  const { home, denying } = await startInHome(context);
  const files = [
    ".bashrc",
    ".gitconfig",
    ".local/bin/x",
    "bin/df",
    "AGENTS.md",
    ".config/systemd/user/a.service",
  ];
  const write = (path) => ["file_write", { path, content: "x" }];
  const results = await denying(...files.map(write), "echo x >> .profile", write("notes.md"));
  expect(results.map(({ cards }) => cards.length)).toEqual([1, 1, 1, 1, 1, 1, 1, 0]);
  expect([...files, ".profile", "notes.md"].filter((name) => existsSync(join(home, name)))).toEqual([
    "notes.md",
  ]);
});

test("a deny rule binds the owner's agent, and not what the owner types", async (context) => {
  const { machine, chat, allowing, has } = await startSandboxed(context);
  machine.setRules({ deny: ["execute_command(touch *)"] });
  expect(await allowing("touch by-agent")).toMatchObject([{ status: "denied", cards: [] }]);
  await chat.send("!touch by-hand");
  await chat.has(2, "done");
  expect([has("by-agent"), has("by-hand")]).toEqual([false, true]);
});

test("the model is told the machine's limits, and is offered no tool that can't work", async (context) => {
  const { machine, model, denying } = await startSandboxed(context, {
    config: { remote: { scope: "system" } },
  });
  await denying();
  const { messages, tools } = model.requests[0].body;
  for (const fact of [
    `called roots, are ${machine.work}.`,
    "homes excepted",
    "The mode is edit",
    "sudo",
    "by another way",
  ])
    expect(messages[0].content).toContain(fact);
  const names = tools.map((tool) => tool.function.name);
  expect(names.filter((name) => ["connect", "skill", "ssh_session"].includes(name))).toEqual(["connect"]);
});
