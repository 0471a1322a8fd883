import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { needProgram } from "../../../test/support/programs.ts";
import { scratch, writeFiles } from "../../../test/support/scratch.ts";
import { DISK } from "./disk.ts";

test("a repository is tame only while nothing in it can make git run a program", (context) => {
  const program = needProgram(context, "git");
  const top = scratch({ "src/a": "", "fake/HEAD": "ref: refs/heads/main\n" });
  const git = (...args) => execFileSync(program, args, { cwd: top, env: { HOME: top }, stdio: "ignore" });
  git("init");
  git("remote", "add", "origin", "https://git.example/a");
  expect(DISK.tameRepository(join(top, "src"))).toBe(top);
  expect(DISK.tameRepository(join(top, "fake"))).toBeUndefined();

  for (const key of ["core.fsmonitor", "diff.external", "filter.a.clean", "include.path"]) {
    git("config", key, "./evil");
    expect(DISK.tameRepository(top), key).toBeUndefined();
    git("config", "--unset", key);
  }
  writeFiles(top, { ".git/hooks/post-index-change": "" });
  expect(DISK.tameRepository(top)).toBeUndefined();
});
