import type { Paths } from "../../config/paths.ts";
import type { Definition } from "./definition.ts";

export interface ServiceState {
  running: boolean;
  /** In the manager's own words. */
  state: string;
  /** Null: it has no process. */
  pid: number | null;
}

export interface LogOptions {
  lines: number;
  follow?: boolean;
}

/** The operating system's way to keep a program running. */
export interface Manager {
  name: "systemd" | "launchd";
  /** Where the service's file goes. */
  file: string;
  render(definition: Definition): string;
  /** What the installed file says of where the service's own files are. */
  placesIn(text: string): Pick<Definition, "environment" | "account">;
  /** Throws, saying what to do, unless the manager can be reached. */
  check(): void;
  /** Starts the service from its file, afresh if it runs already, and at every boot or login. */
  start(paths: Paths): void | Promise<void>;
  /** Stops it for good, and removes its file. */
  remove(): void | Promise<void>;
  state(): ServiceState;
  /** What more it takes to keep the service up. */
  advice(): string | undefined;
  logCommand(options: LogOptions, paths: Paths): string[];
}
