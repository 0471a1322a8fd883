import { openFleet } from "./bridges/library.ts";
import { openHubForScript } from "./cli/hub-access.ts";

// All that the package exports. The types name nothing from another file, so their declarations stand alone.

export interface ConnectOptions {
  /** The hub's URL. Absent: the one that `farhand login` saved. */
  hub?: string;
  /** An API key. Absent: `FARHAND_API_KEY`, and then the saved login, which is only ever sent to its own hub. */
  key?: string;
  /** For any machine that asks for one. Absent: `FARHAND_MACHINE_PASSWORD`. */
  machinePassword?: string;
}

/**
 * Whatever goes wrong on a machine is in its result. A call rejects only if nothing was sent, as for a name that
 * fits no machine, and the error then has a `kind`, as a result's does.
 */
export interface Fleet {
  /** The workspace's machines. */
  machines(): Promise<Machine[]>;
  /** Asks one machine's agent, in a new session. The prompt is only text: no `@path` or `/command` is expanded. */
  ask(machine: string, prompt: string, options?: CallOptions): Promise<AskResult>;
  askMany(machines: Machines, prompt: string, options?: FanOutOptions<AskResult>): Promise<FanOut<AskResult>>;
  /** Runs a shell command. It counts as typed by the key's user, as with `farhand connect exec`. */
  exec(machine: string, command: string, options?: CallOptions): Promise<ExecResult>;
  execMany(
    machines: Machines,
    command: string,
    options?: FanOutOptions<ExecResult>,
  ): Promise<FanOut<ExecResult>>;
  /** Stops the calls that are under way, and lets the process exit. */
  close(): Promise<void>;
}

/** Names, globs such as `web-*` and labels such as `env=prod`, in an array or with commas between. */
export type Machines = string | readonly string[];

export interface Machine {
  id: string;
  hostname: string;
  /** The friendly name. Null: it has none. */
  name: string | null;
  online: boolean;
  labels: Record<string, string>;
}

export interface CallOptions {
  /** Absent: the machine's own. It is lowered to the machine's `max_mode`. */
  mode?: "plan" | "manual" | "edit" | "auto";
  /** Seconds for each machine, not counting waits on cards. Absent: 120. */
  timeout?: number;
  /** Aborting stops the work on the machines. The call still gives their results. */
  signal?: AbortSignal;
  /** A card waits for a person, who answers in the web app or with `farhand approvals`. */
  onCard?(card: Card): void;
}

export interface FanOutOptions<R extends Result> extends CallOptions {
  /** How many machines work at once. Absent: 64. */
  parallel?: number;
  /** Each result as it arrives. */
  onResult?(result: R): void;
}

export interface Card {
  id: string;
  hostname: string;
  /** Such as `approval`, `question` or `plan`. */
  kind: string;
  /** The command, the file, the question or the plan. */
  subject: string;
}

export interface Result {
  hostname: string;
  /** `offline` and `skipped` were never sent. `unknown` was sent, and then contact was lost. */
  status: "ok" | "failed" | "denied" | "timeout" | "skipped" | "offline" | "unknown";
  /** Absent: nothing went wrong, or a command only exited with a code other than 0. */
  error?: { kind: string; message: string };
}

export interface AskResult extends Result {
  /** The final reply. */
  text: string;
}

export interface ExecResult extends Result {
  /** Null: the command did not run to its end. */
  exit_code: number | null;
  stdout: string;
  stderr: string;
  /** A stream passed 1 MB, and the rest is left out. */
  truncated: boolean;
  /** What the machine's sandbox kept the command from, which may make its output incomplete. Absent: nothing. */
  note?: string;
}

export interface FanOut<R extends Result> {
  /** In the order asked. */
  results: R[];
  /** Identical results together, the largest group first. */
  groups: (Omit<R, "hostname"> & { hostnames: string[] })[];
  /** Such as "27 the same, 2 differ, 1 offline". */
  summary: string;
}

/** Connects to a hub, and keeps connecting again until `close` is called. */
export async function connect(options: ConnectOptions = {}): Promise<Fleet> {
  return openFleet(await openHubForScript(options), options.machinePassword);
}
