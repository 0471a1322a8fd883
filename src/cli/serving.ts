import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { HubOptions } from "../hub/hub.ts";

/** What the flags of `hub` and `up` give. */
export type ListenOptions = Omit<HubOptions, "paths" | "log" | "webFolder" | "ambientModel" | "tryModel">;

/** The build puts the web app beside the bundle. */
export const WEB_FOLDER = join(import.meta.dirname, "web");

/** A hub seldom needs the agent and its tools, so they are loaded only for a trial. */
export const tryModel: HubOptions["tryModel"] = async (model, signal) =>
  (await import("../daemon/model-trial.ts")).tryModel(model, signal);

export function ownCommand(...args: string[]): string[] {
  return [process.execPath, realpathSync(process.argv[1] ?? ""), ...args];
}

/** Resolves when the process is asked to stop. Call it first, so that a signal during the start is not lost. */
export function stopSignal(): Promise<void> {
  // The handlers stay: under npm, one Ctrl-C arrives twice, and the second must not cut the shutdown short.
  return new Promise((resolve) => {
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => resolve());
  });
}
