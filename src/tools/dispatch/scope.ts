import type { ToolContext } from "../../agent/tool.ts";
import { FarhandError, isKind, messageOf, toFailure } from "../../base/errors.ts";
import { mintSessionId } from "../../base/ids.ts";
import { placeCard } from "../../client/cards.ts";
import type { Connection } from "../../client/connection.ts";
import { allMachines, machinesById } from "../../client/lists.ts";
import {
  failed,
  type PromptHandler,
  type RunOptions,
  runOnMachine,
  type Task,
} from "../../fleet/run-on-machine.ts";
import { findMachine, namesSeveral, resolveAtHub } from "../../fleet/targets.ts";
import type { FleetResult, Target } from "../../protocol/fleet.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { Machine } from "../../protocol/records.ts";

/** The machines that a model may send tasks to, and the way to them. */
export interface FleetScope {
  /** The only machines that this session may reach. Absent: any in the workspace. */
  targets: readonly Target[] | undefined;
  connect(): Promise<Connection>;
}

/** What the dispatch tools need of their turn. */
export interface Fleet extends FleetScope {
  describe(): string;
  /** The results of this session's fan-outs, oldest first. */
  earlierResults(): FleetResult[];
}

/** The caller that sends a model's tasks to other machines: a turn on this machine, or an MCP client. */
export interface DispatchContext extends Pick<ToolContext, "signal" | "emit" | "permit" | "nest"> {
  /** The ceiling on the targets' mode. Absent: each machine's own. */
  mode?: Mode;
  prompts: PromptHandler;
  /** Tells the model how to read what a fan-out's report leaves out. Absent: it can't. */
  whereRest?: string;
}

/** A turn shows a target's cards in its own chat. Clients answer them at the target, with the person's credential. */
export function dispatchContext(context: ToolContext): DispatchContext {
  const prompts: PromptHandler = {
    show(machine, session, card) {
      const placed = placeCard({ id: machine.id, hostname: machine.hostname }, session, card);
      return context.relay({ machine: placed.machine, from: placed.session, card: placed.card });
    },
    unlock: async ({ id, hostname }) =>
      (await context.raise({ kind: "password", machine: { id, hostname } })).outcome === "allowed",
  };
  return { ...context, prompts, whereRest: "connect's recall gives a machine's own words." };
}

export async function listTargets(fleet: FleetScope): Promise<Machine[]> {
  const [hub, ids] = [await fleet.connect(), fleet.targets?.map(({ id }) => id)];
  return ids ? [...(await machinesById(hub, ids)).values()] : allMachines(hub);
}

/** A name is resolved in the whole workspace first, so that it can't slide to a target that merely starts the same. */
export async function resolveOne(fleet: FleetScope, name: string): Promise<Machine> {
  if (namesSeveral(name))
    throw new FarhandError("invalid", `"${name}" is a list, and this takes one machine.`);
  const machine = await findMachine(await fleet.connect(), name);
  if (isTarget(fleet, machine)) return machine;
  throw notATarget(fleet, `This chat can't reach "${name}".`);
}

export async function resolveSeveral(fleet: FleetScope, names: readonly string[]): Promise<Machine[]> {
  const among = fleet.targets?.map(({ id }) => id);
  return resolveAtHub(await fleet.connect(), { list: names.join(), among }).catch((error) => {
    throw among && isKind(error, "denied") ? notATarget(fleet, messageOf(error)) : error;
  });
}

/** The timeout that a model asked for, within the limit. */
export function timeoutSeconds(
  given: number | null | undefined,
  usual: number = LIMITS.dispatchSeconds,
): number {
  return Math.min(given || usual, LIMITS.maxDispatchSeconds);
}

type DispatchOptions = Pick<RunOptions, "timeout" | "onEvent"> & { operation?: string; session?: string };

/** One task to one machine, through this machine's gate and then through that one's. */
export async function dispatch(
  fleet: FleetScope,
  machine: Machine,
  task: Task,
  caller: DispatchContext,
  { operation, session = mintSessionId(machine.id), ...options }: DispatchOptions,
): Promise<FleetResult> {
  const { signal, prompts, mode } = caller;
  try {
    await caller.permit({ kind: "dispatch", host: machine.hostname, operation });
  } catch (error) {
    signal.throwIfAborted();
    return failed(machine, toFailure(error));
  }
  let nested = false;
  // The first event shows that the remote session exists, so that a client can follow it.
  const onEvent: RunOptions["onEvent"] = (event) => {
    if (!nested) caller.nest(session);
    nested = true;
    options.onEvent?.(event);
  };
  return runOnMachine(await fleet.connect(), machine, task, {
    ...options,
    onEvent: options.onEvent && onEvent,
    session,
    signal,
    prompts,
    mode,
  });
}

function isTarget({ targets }: FleetScope, { id }: Target): boolean {
  return targets?.some((target) => target.id === id) ?? true;
}

function notATarget({ targets = [] }: FleetScope, refusal: string): FarhandError {
  const names = targets.map(({ hostname }) => hostname).join(", ");
  return new FarhandError("denied", `${refusal} Its machines are ${names}.`);
}
