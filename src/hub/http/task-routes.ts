import { setMaxListeners } from "node:events";
import { FarhandError, toFailure } from "../../base/errors.ts";
import { mintSessionId, randomId } from "../../base/ids.ts";
import { ask } from "../../client/ask.ts";
import type { Connection } from "../../client/connection.ts";
import { fanOut } from "../../fleet/fan-out.ts";
import { groupResults } from "../../fleet/grouping.ts";
import { type PromptHandler, runOnMachine, type Task } from "../../fleet/run-on-machine.ts";
import { findMachine, findMachines, namesSeveral, offlineError } from "../../fleet/targets.ts";
import { sha256 } from "../../platform/hashes.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkMessage } from "../../protocol/messages.ts";
import type { Machine } from "../../protocol/records.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import { inWindow } from "../relay/sockets.ts";
import { hangUpOf, streamEvents } from "./event-stream.ts";
import type { Handlers, PersonsVisit } from "./handlers.ts";

type Terms = Omit<Parsed<"exec">, "command">;
type Tell = (event: object) => void;

export const taskRoutes: Handlers<"ask" | "exec"> = {
  exec: ({ command, ...terms }, visit) =>
    inWindow(visit, async (hub) => {
      const machines = await findMachines(hub, terms.machines);
      return runOnMany(
        hub,
        machines,
        { command, typed: true },
        { ...terms, ...callOf(visit, terms.id, { command }) },
      );
    }),

  /** What can be refused before the stream starts gets a status code. Anything later is an `error` event. */
  async ask({ prompt, session, ...terms }, visit) {
    checkMessage(prompt);
    const several = namesSeveral(terms.machines);
    if (several && session)
      throw new FarhandError("invalid", "A session is on one machine, so give one name with it.");
    const call = { ...terms, ...callOf(visit, terms.id, { prompt, session }) };
    await inWindow(visit, async (hub) => {
      const work = several ? await askSeveral(hub, prompt, call) : await askOne(hub, prompt, call, session);
      await streamEvents(visit.reply, { ms: visit.heartbeatMs, text: ":" }, (tell) =>
        work(tell).catch((error) => tell({ type: "error", ...toFailure(error) })),
      );
    });
  },
};

type Call = Terms & ReturnType<typeof callOf>;

/** The same request under the same id gives the same digits, and so the same sessions and turns on the machines. */
function callOf({ member, reply }: PersonsVisit, id: string | undefined, request: object) {
  const signal = id === undefined ? hangUpOf(reply) : undefined;
  if (signal) setMaxListeners(0, signal);
  return {
    signal,
    digits:
      id === undefined ? randomId() : sha256(JSON.stringify([member.user.id, id, request])).slice(0, 32),
  };
}

async function askOne(
  hub: Connection,
  prompt: string,
  { machines, digits, mode, timeout, signal }: Call,
  given?: string,
) {
  const machine = await findMachine(hub, machines);
  if (!machine.online) throw offlineError(machine);
  const place = given
    ? { session: given, turn: digits }
    : { session: mintSessionId(machine.id, digits), fresh: true };
  return async (tell: Tell) =>
    void (await ask(hub, machine, {
      prompt,
      ...place,
      mode,
      timeout,
      signal,
      onEvent: (event) => event.type === "output" || tell(event),
    }));
}

async function askSeveral(hub: Connection, prompt: string, call: Call) {
  const machines = await findMachines(hub, call.machines);
  return async (tell: Tell) =>
    tell({ type: "results", ...(await runOnMany(hub, machines, { prompt }, call, tell)) });
}

async function runOnMany(hub: Connection, machines: Machine[], task: Task, call: Call, tell?: Tell) {
  const { digits, mode, timeout = LIMITS.dispatchSeconds, signal } = call;
  const prompts: PromptHandler = {
    unlock: async () => false,
    show({ hostname }, session, card) {
      tell?.({ ...card, type: "card", hostname, session });
      return (end) => tell?.({ ...end, type: "card_end", id: card.id, hostname, session });
    },
  };
  const results = await fanOut(machines, {
    parallel: LIMITS.parallelMachines,
    signal,
    run: (machine) =>
      runOnMachine(hub, machine, task, {
        session: mintSessionId(machine.id, digits),
        prompts,
        mode,
        timeout,
        signal,
      }),
    onResult: (result) => tell?.({ type: "result", ...result }),
  });
  return { results, groups: groupResults(results) };
}
