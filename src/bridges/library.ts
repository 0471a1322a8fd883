import { setMaxListeners } from "node:events";
import * as z from "zod";
import { parse } from "../base/errors.ts";
import { mintSessionId } from "../base/ids.ts";
import type { Connection } from "../client/connection.ts";
import { fanOut } from "../fleet/fan-out.ts";
import { groupResults, type Outcome, summarise } from "../fleet/grouping.ts";
import { runOnMachine, type Task } from "../fleet/run-on-machine.ts";
import { findMachine, findMachines } from "../fleet/targets.ts";
import type { CallOptions, FanOutOptions, Fleet, Machines } from "../index.ts";
import { subjectOfCard } from "../present/events.ts";
import type { FleetResult } from "../protocol/fleet.ts";
import { LIMITS } from "../protocol/limits.ts";
import { PlainPrompt } from "../protocol/messages.ts";
import { Mode } from "../protocol/modes.ts";
import type { Machine } from "../protocol/records.ts";
import { Doorkeeper, unattended } from "./unattended.ts";

// The caller may be plain JavaScript, so what it passes is parsed like any other input.
const Words = z.string().regex(/\S/, "it is empty");
const Limits = z.object({
  mode: Mode.optional(),
  timeout: z.number().positive().default(LIMITS.dispatchSeconds),
  parallel: z.int().positive().default(LIMITS.parallelMachines),
});

/** A kind of call: what it sends, and which parts of a result it promises. */
interface Kind<Promised> {
  task(words: string): Task;
  promised(outcome: Outcome): Promised;
}

const ASK = {
  task: (prompt: string) => ({ prompt: parse(PlainPrompt, prompt, "The prompt") }),
  promised: ({ status, text = "", error }: Outcome) => ({ status, text, ...(error && { error }) }),
};

const EXEC = {
  task: (command: string) => ({ command: parse(Words, command, "The command"), typed: true }),
  promised({ status, exit_code = null, stdout = "", stderr = "", truncated = false, note, error }: Outcome) {
    return { status, exit_code, stdout, stderr, truncated, ...(note && { note }), ...(error && { error }) };
  },
};

/** What the caller's function throws is its own to see, and must not fail a call whose work goes on. */
function tell<News>(listener: ((news: News) => void) | undefined, news: News): void {
  queueMicrotask(() => listener?.(news));
}

/** The typed client, over a connection that it then owns. */
export function openFleet(hub: Connection, machinePassword: string | undefined): Fleet {
  const doorkeeper = new Doorkeeper(async () => hub, machinePassword);
  const closing = new AbortController();
  const underway = new Set<Promise<unknown>>();

  function prepare(task: Task, options: CallOptions) {
    const { parallel, ...limits } = parse(Limits, options, "An option");
    const signal = AbortSignal.any([closing.signal, options.signal ?? []].flat());
    setMaxListeners(0, signal);
    const prompts = unattended(
      async () => hub,
      doorkeeper,
      ({ machine: { hostname }, card }) => {
        const waiting = { id: card.id, hostname, kind: card.kind, subject: subjectOfCard(card) };
        tell(options.onCard, waiting);
        return undefined;
      },
    );
    function run(machine: Machine): Promise<FleetResult> {
      const terms = { ...limits, signal, prompts, session: mintSessionId(machine.id) };
      const sent = runOnMachine(hub, machine, task, terms).finally(() => underway.delete(sent));
      underway.add(sent);
      return sent;
    }
    return { parallel, signal, run };
  }

  function onOne<Promised>({ task, promised }: Kind<Promised>) {
    return async (name: string, words: string, options: CallOptions = {}) => {
      const { run } = prepare(task(words), options);
      const result = await run(await findMachine(hub, parse(Words, name, "The machine's name")));
      return { hostname: result.hostname, ...promised(result) };
    };
  }

  function onMany<Promised extends Pick<Outcome, "status">>({ task, promised }: Kind<Promised>) {
    const named = (result: FleetResult) => ({ hostname: result.hostname, ...promised(result) });
    return async (list: Machines, words: string, options: FanOutOptions<ReturnType<typeof named>> = {}) => {
      const plan = prepare(task(words), options);
      const machines = await findMachines(hub, parse(Words, [list].flat().join(), "The list of machines"));
      const results = await fanOut(machines, {
        ...plan,
        onResult: (result) => tell(options.onResult, named(result)),
      });
      const groups = groupResults(results);
      return {
        results: results.map(named),
        groups: groups.map((group) => ({ hostnames: group.hostnames, ...promised(group) })),
        summary: summarise(groups),
      };
    };
  }

  return {
    async machines() {
      const all = await hub.call("machines.list", {});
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
