import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

/** `scripts/bench.js` builds the product beside the benchmarks. */
const FARHAND = join(import.meta.dirname, "dist/farhand.js");

export const run = promisify(execFile);

/** With `PROFILE=folder`, each hub and daemon leaves a CPU profile there. */
function profiling(name) {
  const { PROFILE } = process.env;
  return PROFILE ? ["--cpu-prof", `--cpu-prof-dir=${PROFILE}`, `--cpu-prof-name=${name}.cpuprofile`] : [];
}

/** Runs a benchmark in a throwaway folder, and ends every process that it started. */
export async function onStage(work) {
  const top = realpathSync(mkdtempSync(join(tmpdir(), "farhand-bench-")));
  const children = [];

  /** Resolves once the program has printed something that matches, and gives the match with its `pid`. */
  function start([program, ...args], options, ready) {
    const child = spawn(program, args, options);
    children.push({ child, exited: once(child, "exit") });
    return new Promise((resolve, reject) => {
      let seen = "";
      const look = (text) => {
        seen += text;
        if (ready.test(seen)) resolve(Object.assign(ready.exec(seen), { pid: child.pid }));
      };
      for (const stream of [child.stdout, child.stderr]) stream.on("data", look);
      child.once("exit", () => reject(new Error(`${program} ended: ${seen}`)));
    });
  }

  function host(name, config = () => ({})) {
    const [home, work] = [join(top, name), join(top, `${name}-work`)];
    for (const folder of [home, work]) mkdirSync(folder);
    writeFileSync(join(home, "config.yaml"), JSON.stringify(config(work)));
    const options = { cwd: work, env: { PATH: process.env.PATH, HOME: home, FARHAND_HOME: home } };
    return {
      home,
      work,
      options,
      program: [process.execPath, FARHAND],
      async run(...args) {
        const running = run(process.execPath, [FARHAND, ...args], options);
        running.child.stdin.end();
        return (await running).stdout.trim();
      },
      start: (args, ready) => start([process.execPath, ...profiling(name), FARHAND, ...args], options, ready),
    };
  }

  try {
    await work({ top, start, host });
  } finally {
    for (const { child } of children.toReversed()) child.kill();
    await Promise.allSettled(children.map(({ exited }) => exited));
    rmSync(top, { recursive: true, force: true });
  }
}
