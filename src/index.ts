import * as z from "zod";
import { FarhandError, parse } from "./base/errors.ts";
import { mintSessionId } from "./base/ids.ts";
import { unattended } from "./bridges/unattended.ts";
import type { Connection } from "./client/connection.ts";
import { asHubUrl, EXPECTED_HTTP_URL, parseHttpUrl } from "./client/hub-url.ts";
import { allMachines } from "./client/lists.ts";
import { checkKey, connectToHub, type HubAccess, hubAccess } from "./client/node/hub-access.ts";
import { PasswordUnlocker } from "./client/passwords.ts";
import { attendRun, startRun } from "./fleet/attend.ts";
import { groupResults, type Outcome, summarise } from "./fleet/grouping.ts";
import { runOnMachine, type Task } from "./fleet/run-on-machine.ts";
import { findMachine, findMachines } from "./fleet/targets.ts";
import { subjectOfCard } from "./present/cards.ts";
import type { FleetResult } from "./protocol/fleet.ts";
import { LIMITS } from "./protocol/limits.ts";
import { PlainPrompt } from "./protocol/messages.ts";
import { Mode } from "./protocol/policy.ts";

// The package's typed client. Its exported types name nothing from another file, so their declarations stand alone.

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
  status: "ok" | "failed" | "denied" | "timeout" | "stopped" | "skipped" | "offline" | "unknown";
  /** `none`: it certainly never started there. `maybe`: it may have. `done`: it ran to an exit code or a reply. */
  effect: "none" | "maybe" | "done";
  /** Absent: nothing went wrong, or a command only exited with a code other than 0. */
  error?: { kind: string; message: string };
}

export interface AskResult extends Result {
  /** The final reply. */
  text: string;
  /** In a fan-out: the short answer that the agent gave beside it, on which results are grouped. */
  answer?: string;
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
  return openFleet(await connectToHub(accessFor(options)), options.machinePassword);
}

/** A script may name a hub that nobody has signed in to here. The saved login is only ever sent to its own hub. */
function accessFor({ hub, key = process.env.FARHAND_API_KEY }: ConnectOptions): HubAccess | undefined {
  if (hub === undefined) return hubAccess({ key });
  const url = parseHttpUrl(String(hub));
  if (!url) throw new FarhandError("invalid", `"${hub}" is not a hub's address. ${EXPECTED_HTTP_URL}`);
  const { href } = asHubUrl(url);
  if (key?.trim()) return { hub: href, key: checkKey(key.trim()) };
  const saved = hubAccess({});
  if (saved?.hub === href) return saved;
  throw new FarhandError("auth", `Nobody is signed in to ${href} here. Give a key, or set FARHAND_API_KEY.`);
}

// The caller may be plain JavaScript, so what it passes is parsed like any other input.
const NonEmpty = z.string().regex(/\S/, "it is empty");
const Limits = z.object({
  mode: Mode.optional(),
  timeout: z.number().positive().default(LIMITS.dispatchSeconds),
  parallel: z.int().positive().default(LIMITS.parallelMachines),
});

/** A kind of call: what it sends, and which parts of a result it promises. */
interface CallKind<Fields> {
  task(text: string): Task;
  publicFields(outcome: Outcome): Fields;
}

function commonFields({ status, effect = "maybe", error }: Outcome): Omit<Result, "hostname"> {
  // A call returns only once its run has ended.
  return {
    status: status === "pending" || status === "running" ? "unknown" : status,
    effect,
    ...(error && { error }),
  };
}

const ASK = {
  task: (prompt: string) => ({ prompt: parse(PlainPrompt, prompt, "The prompt") }),
  publicFields: ({ text = "", answer, ...outcome }: Outcome) => ({
    ...commonFields(outcome),
    text,
    ...(answer && { answer }),
  }),
};

const EXEC = {
  task: (command: string) => ({ command: parse(NonEmpty, command, "The command"), typed: true }),
  publicFields(outcome: Outcome) {
    const { exit_code = null, stdout = "", stderr = "", truncated = false, note } = outcome;
    return { ...commonFields(outcome), exit_code, stdout, stderr, truncated, ...(note && { note }) };
  },
};

/** Calls the caller's listener apart from the call, so that what it throws can't fail work that goes on. */
function tell<News>(listener: ((news: News) => void) | undefined, news: News): void {
  queueMicrotask(() => listener?.(news));
}

/** The typed client, over a connection that it then owns. */
function openFleet(hub: Connection, machinePassword = process.env.FARHAND_MACHINE_PASSWORD): Fleet {
  const unlocker = new PasswordUnlocker(async () => hub, machinePassword);
  const closing = new AbortController();
  const underway = new Set<Promise<unknown>>();

  function prepare(options: CallOptions) {
    const signal = AbortSignal.any([closing.signal, options.signal ?? []].flat());
    const prompts = unattended(hub, unlocker, ({ machine: { hostname }, card }) => {
      tell(options.onCard, { id: card.id, hostname, kind: card.kind, subject: subjectOfCard(card) });
      return undefined;
    });
    return { ...parse(Limits, options, "An option"), signal, prompts };
  }

  /** Closing waits for work that it has stopped. */
  function track<T>(work: Promise<T>): Promise<T> {
    const settled: Promise<unknown> = Promise.allSettled([work]).then(() => underway.delete(settled));
    underway.add(settled);
    return work;
  }

  function onOne<Fields>({ task, publicFields }: CallKind<Fields>) {
    return async (name: string, text: string, options: CallOptions = {}) => {
      const [given, prepared] = [task(text), prepare(options)];
      const machine = await findMachine(hub, parse(NonEmpty, name, "The machine's name"));
      const session = mintSessionId(machine.id);
      const result = await track(runOnMachine(hub, machine, given, { ...prepared, session }));
      return { hostname: result.hostname, ...publicFields(result) };
    };
  }

  function onMany<Fields extends Omit<Result, "hostname">>({ task, publicFields }: CallKind<Fields>) {
    const named = (result: FleetResult) => ({ hostname: result.hostname, ...publicFields(result) });
    return async (list: Machines, text: string, options: FanOutOptions<ReturnType<typeof named>> = {}) => {
      const [given, { signal, prompts, ...limits }] = [task(text), prepare(options)];
      const machines = await findMachines(hub, parse(NonEmpty, [list].flat().join(), "The list of machines"));
      const onResult = (result: FleetResult) => tell(options.onResult, named(result));
      const carryOut = async () => {
        const run = await startRun(hub, { task: given, ...limits }, machines);
        return attendRun(hub, run, { prompts, stop: signal, onResult });
      };
      // A run that is started can't be stopped before its first machines have been sent it.
      const skipped = machines.map(
        ({ id, hostname }): FleetResult => ({ id, hostname, status: "skipped", effect: "none" }),
      );
      const { results } = signal.aborted ? { results: skipped } : await track(carryOut());
      const groups = groupResults(results);
      return {
        results: results.map(named),
        groups: groups.map((group) => ({ hostnames: group.hostnames, ...publicFields(group) })),
        summary: summarise(groups),
      };
    };
  }

  return {
    async machines() {
      const all = await allMachines(hub);
      return all.map(({ id, hostname, name, online, labels }) => ({ id, hostname, name, online, labels }));
    },
    ask: onOne(ASK),
    askMany: onMany(ASK),
    exec: onOne(EXEC),
    execMany: onMany(EXEC),
    async close() {
      closing.abort();
      await Promise.all(underway);
      hub.close();
    },
  };
}
