import type { Paths } from "../../platform/paths.ts";
import type { Reaper } from "../../platform/processes/reaper.ts";

export class Terminals {
  readonly count = 0;
  constructor(_paths: Paths, _environment: () => NodeJS.ProcessEnv, _reaper: Reaper) {}
  async close(): Promise<void> {}
}
