import { execFileSync, spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { inject, onTestFinished } from "vitest";
import { randomId } from "../../src/base/ids.ts";
import { startHub, startMachine } from "./fleet.ts";
import { findProgram, needProgram } from "./programs.ts";
import { startScriptedModel } from "./scripted-model.ts";

/** A command that only SIGKILL ends. */
export const STUBBORN = "/usr/bin/env --ignore-signal sleep 60";

/** An ordinary account that lasts for one test. Its sudo asks for the password every time, and runs only `id`, `yes` and `STUBBORN`. */
export function newSudoer(context) {
  needProgram(context, "sudo");
  context.skip(
    process.platform !== "linux" || process.getuid() !== 0,
    "only root on Linux can add an account",
  );
  const name = `fh-${randomId().slice(0, 8)}`;
  // Nothing that finds secrets would mask this, so a leak shows.
  const password = `made up ü'${randomId()}`;
  const rules = `/etc/sudoers.d/${name}`;
  execFileSync(findProgram("useradd"), ["--no-create-home", "--no-log-init", "--shell", "/bin/false", name]);
  onTestFinished(() => {
    for (const path of [rules, `/run/sudo/ts/${name}`]) rmSync(path, { force: true });
    execFileSync(findProgram("userdel"), ["--force", name], { stdio: "pipe" });
  });
  execFileSync(findProgram("chpasswd"), { input: `${name}:${password}\n` });
  const defaults = `Defaults:${name} timestamp_timeout=0, !lecture, !mail_badpass`;
  writeFileSync(rules, `${defaults}\n${name} ALL=(root) /usr/bin/id, /usr/bin/yes, ${STUBBORN}\n`, {
    mode: 0o440,
  });
  const [uid, gid] = ["-u", "-g"].map((which) => Number(execFileSync("id", [which, name])));
  const { status } = spawnSync(process.execPath, [inject("farhand"), "--version"], { uid, gid });
  context.skip(status !== 0, "an ordinary user can't reach this checkout");
  return { name, password, account: { uid, gid } };
}

/** A hub, and machines whose daemons run as the sudoers that are given for their hostnames. `ops` approves on all. */
export async function startSudoFleet(sudoers, config = {}) {
  const [hub, model] = await Promise.all([startHub(), startScriptedModel()]);
  const machines = await Promise.all(
    Object.entries(sudoers).map(([hostname, { account }]) =>
      startMachine(hub, hostname, { model, account, config }),
    ),
  );
  return { hub, model, machines };
}
