import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { isApart, runDaemon } from "./in-process.ts";
import { scratch, writeFiles } from "./scratch.ts";

/** One computer: its own HOME, FARHAND_HOME and working directory, and nothing of the real environment but PATH. */
export function newHost(env = {}, account = {}) {
  const top = scratch();
  const [home, farhandHome, work] = ["home", "farhand", "work"].map((name) => join(top, name));
  for (const folder of [home, farhandHome, work]) mkdirSync(folder);
  if (!account.uid) shareCodeCache(farhandHome);
  const own = () => account.uid && execFileSync("chown", ["-R", `${account.uid}:${account.gid}`, top]);
  const environment = { PATH: process.env.PATH, HOME: home, FARHAND_HOME: farhandHome, ...env };
  const farhand = [process.execPath, inject("farhand")];

  /** `under` is a command that runs it. */
  function start(args, { env = {}, input = "", under = [] } = {}) {
    own();
    const running = watch([...under, ...farhand, ...args], {
      ...account,
      cwd: work,
      env: { ...environment, ...env },
    });
    running.child.stdin.on("error", () => undefined).end(input);
    return running;
  }

  /** Runs a command that must succeed, and gives its output. */
  async function succeed(...args) {
    const { code, stdout, stderr } = await start(args).exited;
    expect(code, `farhand ${args.join(" ")}\n${stderr}`).toBe(0);
    return stdout.trim();
  }

  return {
    home,
    farhandHome,
    work,
    farhand,
    environment,
    start,
    succeed,
    /** `farhand daemon`, or the same inside this process if nothing sets this host apart. */
    startDaemon: () =>
      isApart("daemon") || account.uid || Object.keys(env).length > 0
        ? start(["daemon"])
        : runDaemon({ environment, farhand }),
    run: (...args) => start(args).exited,
    write: (files) => writeFiles(work, files),
    configure: (config) => writeFiles(farhandHome, { "config.yaml": stringify(config) }),

    /** Runs a command on a PTY. What is written to `child.stdin` is typed there. */
    startOnTerminal(args) {
      const line = [...farhand, ...args].map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ");
      return watch(["script", "-qefc", `exec ${line}`, "/dev/null"], { cwd: work, env: environment });
    },
  };
}

function shareCodeCache(farhandHome) {
  mkdirSync(join(farhandHome, "state"), { mode: 0o700 });
  symlinkSync(join(inject("template").home, "state/code-cache"), join(farhandHome, "state/code-cache"));
}

function watch([program, ...args], options) {
  const child = spawn(program, args, options);
  const seen = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      seen[name] += text;
    });
  }
  const exited = once(child, "close").then(([code]) => ({ code, ...seen }));
  const kill = (signal) => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(() => kill("SIGKILL"));
  return {
    child,
    exited,
    kill,
    seen,
    /** Waits for text on stdout or stderr, and gives the match. */
    async prints(pattern) {
      await expect.poll(() => seen.stdout + seen.stderr, { interval: 10 }).toMatch(pattern);
      return typeof pattern === "string" ? undefined : (seen.stdout + seen.stderr).match(pattern);
    },
  };
}

export function jsonLines(text) {
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}
