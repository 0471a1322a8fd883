import type { ToolContext } from "../../agent/tool.ts";
import { FarhandError, toFailure } from "../../base/errors.ts";
import { mintSessionId } from "../../base/ids.ts";
import { placeCard } from "../../client/cards.ts";
import type { Connection } from "../../client/connection.ts";
import {
  failed,
  type PromptHandler,
  type RunOptions,
  runOnMachine,
  type Task,
} from "../../fleet/run-on-machine.ts";
import { resolveMachine, resolveMachines } from "../../fleet/targets.ts";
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
  return (await listWorkspace(fleet)).filter((machine) => isTarget(fleet, machine));
}

/** A name is resolved in the whole workspace first, so that it can't slide to a target that merely starts the same. */
export async function resolveOne(fleet: FleetScope, name: string): Promise<Machine> {
  const machine = resolveMachine(await listWorkspace(fleet), name);
  if (isTarget(fleet, machine)) return machine;
  throw notATarget(fleet, name);
}

export async function resolveSeveral(fleet: FleetScope, names: readonly string[]): Promise<Machine[]> {
  const all = await listWorkspace(fleet);
  const found = names
    .flatMap((name) => name.split(","))
    .flatMap((name) => {
      const allowed = resolveMachines(all, name).filter((machine) => isTarget(fleet, machine));
      if (allowed.length === 0) throw notATarget(fleet, name);
      return allowed;
    });
  return [...new Set(found)];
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

async function listWorkspace(fleet: FleetScope): Promise<Machine[]> {
  return (await fleet.connect()).call("machines.list", {});
}

function isTarget({ targets }: FleetScope, { id }: Target): boolean {
  return targets?.some((target) => target.id === id) ?? true;
}

function notATarget({ targets = [] }: FleetScope, name: string): FarhandError {
  const names = targets.map(({ hostname }) => hostname).join(", ");
  return new FarhandError("denied", `This chat can't reach "${name}". Its machines are ${names}.`);
}
