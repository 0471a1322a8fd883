import { dirname, join, resolve } from "node:path";
import { inject, onTestFinished } from "vitest";
import { pause } from "../../src/base/async.ts";
import { ChatJobs } from "../../src/daemon/processes/jobs.ts";
import { endKeepers } from "../../src/daemon/processes/keepers.ts";
import { KeptOutput } from "../../src/daemon/processes/kept-output.ts";
import { Processes } from "../../src/daemon/processes/processes.ts";
import { realPath } from "../../src/platform/files.ts";
import { commandEnvironment, commandPath } from "../../src/platform/processes/environment.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { toolbox } from "../../src/tools/toolbox.ts";
import { scratch } from "./scratch.ts";

/** The real tools on a real folder, with no gate before them. */
export function toolBench(files = {}, search = undefined) {
  const directory = scratch(files);
  const outputDirectory = join(scratch(), "output");
  const state = scratch();
  const processes = new Processes({
    folder: join(state, "keep"),
    reapCommand: ["true"],
    leases: {},
    // Only the end-to-end tests have a build, and only they run commands.
    script: join(dirname(inject("farhand") ?? ""), "keeper.js"),
  });
  const masker = new Masker("key");
  const jobs = new ChatJobs({
    processes,
    masker,
    keptOutput: new KeptOutput(state, state),
    environment: (excludedRoots) =>
      commandEnvironment({ secrets: [], path: commandPath(), excludedRoots }, {}),
  });
  onTestFinished(() => processes.close().then(() => endKeepers(join(state, "keep"))));
  const stop = new AbortController();
  const live = [];
  const context = {
    signal: stop.signal,
    session: "one",
    directory,
    outputDirectory,
    resolve: (path) => realPath(resolve(directory, path)),
    launch: { confinement: "none", excludedRoots: [] },
    origin: { call: "call", person: { id: "ops", name: "ops" }, leases: [], timeLeft: () => undefined },
    masker,
    mayRead: () => true,
    emit: (text) => live.push(text),
    wait: pause,
  };
  async function run(name, input, overrides = {}) {
    const tool = toolbox({ jobs, fleet: {}, search }).find((known) => known.name === name);
    const result = await tool.run(tool.input.parse(input), { ...context, ...overrides });
    return typeof result === "string" ? { status: "ok", output: result } : result;
  }
  return {
    directory,
    stop,
    run,
    live: () => live.join(""),
    output: async (...call) => (await run(...call)).output,
  };
}
