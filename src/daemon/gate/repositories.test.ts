import { execFileSync } from "node:child_process";
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needProgram } from "../../../test/support/programs.ts";
import { scratch, writeFiles } from "../../../test/support/scratch.ts";
import { farhandPaths } from "../../config/paths.ts";
import { decide } from "../../policy/decide/decide.ts";
import { thisMachine } from "../machine/machine.ts";
import { judgeAfresh } from "./judge.ts";
import { Repositories } from "./repositories.ts";

function newRepository(context) {
  const program = needProgram(context, "git");
  const top = scratch({ "src/a": "", "fake/HEAD": "ref: refs/heads/main\n" });
  const git = (...args) => execFileSync(program, args, { cwd: top, env: { HOME: top }, stdio: "ignore" });
  git("init");
  git("remote", "add", "origin", "https://git.example/a");
  return { top, git, config: join(top, ".git/config") };
}

async function tameTop(directory) {
  const repositories = new Repositories();
  expect(repositories.tameTop(directory)).toBeUndefined();
  await repositories.parseNew();
  return repositories.tameTop(directory);
}

/** With no sandbox, a git command that only reads needs no card if its repository is tame. */
async function questionAbout(command, directory) {
  const home = scratch({ "config.yaml": "sandbox: off\n" });
  const machine = await thisMachine(farhandPaths({ FARHAND_HOME: home }));
  return {
    call: { tool: "execute_command", accesses: [{ kind: "command", command }] },
    situation: { role: "local", approver: true, mode: "edit", directory, ownFiles: "/nowhere" },
    policy: machine.policy(),
  };
}

const decisionOf = async (judging) => (await judging).decision.decision;

test("a repository is tame only while nothing in it can make git run a program", async (context) => {
  const { top, git } = newRepository(context);
  expect(await tameTop(join(top, "src"))).toBe(top);
  expect(await tameTop(join(top, "fake"))).toBeUndefined();

  for (const key of ["core.fsmonitor", "diff.external", "filter.a.clean", "include.path"]) {
    git("config", key, "./evil");
    expect(await tameTop(top), key).toBeUndefined();
    git("config", "--unset", key);
  }
  writeFiles(top, { ".git/hooks/post-index-change": "" });
  expect(await tameTop(top)).toBeUndefined();
});

test("a config that git can't parse is not tame", async (context) => {
  const { top, config } = newRepository(context);
  appendFileSync(config, "[unclosed\n");
  expect(await tameTop(top)).toBeUndefined();
});

test("a config that is a pipe is not tame, and is not waited for", async (context) => {
  const { top, config } = newRepository(context);
  rmSync(config);
  execFileSync(needProgram(context, "mkfifo"), [config]);
  expect(await tameTop(top)).toBeUndefined();
});

test("decide() alone takes no repository for tame, since it runs no git", async (context) => {
  const { call, situation, policy } = await questionAbout("git log", newRepository(context).top);
  expect(decide(call, situation, policy).decision).toBe("ask");
});

test("the event loop goes on while git reads a config", async (context) => {
  const question = await questionAbout("git log", newRepository(context).top);
  const order = [];
  setImmediate(() => order.push("other work"));
  order.push(await decisionOf(judgeAfresh(() => question)));
  expect(order).toEqual(["other work", "allow"]);
});

test("a config that is edited while git reads it is judged as it has become", async (context) => {
  const { top, config } = newRepository(context);
  const question = await questionAbout("git log", top);
  const judging = judgeAfresh(() => question);
  appendFileSync(config, "[core]\nfsmonitor = ./evil\n");
  expect(await decisionOf(judging)).toBe("ask");
});

test("rules that break while git reads a config are judged as they have become", async (context) => {
  let question = await questionAbout("git log", newRepository(context).top);
  const judging = judgeAfresh(() => question);
  question = { ...question, policy: { ...question.policy, loadError: "A rule is wrong." } };
  expect(await decisionOf(judging)).toBe("deny");
});

test("a config that never stops changing ends in a card", async (context) => {
  const { top, config } = newRepository(context);
  const question = await questionAbout("git log", top);
  const judging = judgeAfresh(() => {
    appendFileSync(config, "# again\n");
    return question;
  });
  expect(await decisionOf(judging)).toBe("ask");
});

test("each repository of a command is looked at", async (context) => {
  const [first, second] = [newRepository(context), newRepository(context)];
  second.git("config", "user.name", "ops");
  const question = await questionAbout(`git log && git -C ${second.top} log`, first.top);
  expect(await decisionOf(judgeAfresh(() => question))).toBe("allow");
  second.git("config", "core.pager", "./evil");
  expect(await decisionOf(judgeAfresh(() => question))).toBe("ask");
});
