import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { realPath } from "../../src/platform/files.ts";
import { commandEnvironment, commandPath } from "../../src/platform/processes/environment.ts";
import { Reaper } from "../../src/platform/processes/tree.ts";
import { Masker } from "../../src/secrets/masker.ts";
import { Jobs } from "../../src/tools/commands/jobs.ts";
import { toolbox } from "../../src/tools/toolbox.ts";
import { scratch } from "./scratch.ts";

/** The real tools on a real folder, with no gate before them. */
export function toolBench(files = {}, search = undefined) {
  const directory = scratch(files);
  const outputDirectory = join(scratch(), "output");
  const jobs = new Jobs(
    (excludedRoots) => commandEnvironment({ secrets: [], path: commandPath(), excludedRoots }, {}),
    new Reaper(["true"]),
    () => "there is no sandbox here",
  );
  onTestFinished(() => jobs.close());
  const stop = new AbortController();
  const live = [];
  const context = {
    signal: stop.signal,
    session: "one",
    directory,
    outputDirectory,
    resolve: (path) => realPath(resolve(directory, path)),
    launch: { confinement: "none", excludedRoots: [] },
    masker: new Masker("key"),
    mayRead: () => true,
    emit: (text) => live.push(text),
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
