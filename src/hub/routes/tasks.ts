import { setMaxListeners } from "node:events";
import { FarhandError, isKind, toFailure } from "../../base/errors.ts";
import { mintSessionId, randomId } from "../../base/ids.ts";
import type { Connection } from "../../client/connection.ts";
import { ask } from "../../client/turn.ts";
import { attendRun, retryRun, startRun } from "../../fleet/attend.ts";
import { groupResults } from "../../fleet/grouping.ts";
import type { PromptHandler } from "../../fleet/run-on-machine.ts";
import { findMachine, findMachines, namesSeveral, offlineError } from "../../fleet/targets.ts";
import { readRun, resultsOf } from "../../fleet/watch.ts";
import { sha256 } from "../../platform/hashes.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { checkMessage } from "../../protocol/messages.ts";
import type { Machine } from "../../protocol/records.ts";
import type { Parsed } from "../../protocol/routes/table.ts";
import type { RunPlan } from "../../protocol/runs.ts";
import type { Principal } from "../auth/principal.ts";
import { type Handlers, hangUpOf, type RequestContext, streamEvents } from "../http/handlers.ts";
import { asClient } from "../relay/inner-client.ts";

type Options = Omit<Parsed<"exec">, "command">;
type Send = (event: object) => void;

export const taskRoutes: Handlers<"ask" | "exec"> = {
  exec: ({ command, ...options }, context) =>
    asClient(context, async (hub) => {
      const machines = await findMachines(hub, options.machines);
      const call = { ...options, ...identify(context, options.id, { command }) };
      return runOnMany(hub, machines, { command }, call);
    }),

  /** What can be refused before the stream starts gets a status code. Anything later is an `error` event. */
  async ask({ prompt, session, ...options }, context) {
    checkMessage(prompt);
    const several = namesSeveral(options.machines);
    if (several && session)
      throw new FarhandError("invalid", "A session is on one machine, so give one name with it.");
    const call = { ...options, ...identify(context, options.id, { prompt, session }) };
    await asClient(context, async (hub) => {
      const work = several ? await askSeveral(hub, prompt, call) : await askOne(hub, prompt, call, session);
      await streamEvents(context.reply, { ms: context.heartbeatMs, text: ":" }, (send) =>
        work(send).catch((error) => send({ type: "error", ...toFailure(error) })),
      );
    });
  },
};

type Call = Options & ReturnType<typeof identify>;

/**
 * Gives the digits that name a request's sessions and turns. A repeat under the same `id` gets the same ones, and so
 * runs nothing twice. A request with no `id` can't be repeated, so hanging up stops it.
 */
function identify({ actor, reply }: RequestContext<Principal>, id: string | undefined, request: object) {
  if (id !== undefined) return { digits: sha256(JSON.stringify([actor.user.id, id, request])).slice(0, 32) };
  const signal = hangUpOf(reply);
  setMaxListeners(0, signal);
  return { digits: randomId(), signal };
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
  return async (send: Send) =>
    void (await ask(hub, machine, {
      prompt,
      ...place,
      mode,
      timeout,
      signal,
      onEvent: (event) => event.type === "output" || send(event),
    }));
}

async function askSeveral(hub: Connection, prompt: string, call: Call) {
  const machines = await findMachines(hub, call.machines);
  return async (send: Send) =>
    send({ type: "results", ...(await runOnMany(hub, machines, { prompt }, call, send)) });
}

/** A request is a run like any other. Its repeat takes up only the machines that were out of reach or locked. */
async function runOnMany(
  hub: Connection,
  machines: Machine[],
  task: RunPlan["task"],
  call: Call,
  send?: Send,
) {
  const { digits, mode, timeout, signal } = call;
  const prompts: PromptHandler = {
    unlock: async () => false,
    show({ hostname }, session, card) {
      send?.({ ...card, type: "card", hostname, session });
      return (end) => send?.({ ...end, type: "card_end", id: card.id, hostname, session });
    },
  };
  const earlier = signal
    ? undefined
    : await readRun(hub, digits).catch((error) =>
        isKind(error, "not_found") ? undefined : Promise.reject(error),
      );
  const isUnfinished = ({ effect, status, refused }: FleetResult) =>
    status === "unknown" || (effect === "none" && !refused);
  if (!earlier) await startRun(hub, { task, mode, timeout }, machines, { run: digits });
  else if (earlier.summary.ended && resultsOf(earlier).some(isUnfinished)) await retryRun(hub, earlier, {});
  const onResult = send && ((result: FleetResult) => send({ type: "result", ...result }));
  const { results } = await attendRun(hub, digits, { prompts, stop: signal, onResult });
  return { results, groups: groupResults(results), run: digits };
}
