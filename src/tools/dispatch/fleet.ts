import type { Connection } from "../../client/connection.ts";
import { type Errand, failed, send, type Terms } from "../../client/funnel.ts";
import { resolveMachine, resolveMachines } from "../../client/resolve.ts";
import { FarhandError, toFailure } from "../../protocol/errors.ts";
import type { FleetResult, Target } from "../../protocol/fleet.ts";
import { mintSessionId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Machine } from "../../protocol/records.ts";
import type { Sender } from "./sender.ts";

/** The machines that a model may send errands to, and the way to them. */
export interface Reachable {
  /** The only machines that this session may reach. Absent: any in the workspace. */
  targets: readonly Target[] | undefined;
  connect(): Promise<Connection>;
}

/** What the dispatch tools need of their turn. */
export interface Fleet extends Reachable {
  describe(): string;
}

export async function reachable(fleet: Reachable): Promise<Machine[]> {
  return (await everyMachine(fleet)).filter((machine) => isTarget(fleet, machine));
}

/** A name is resolved in the whole workspace first, so that it can't slide to a target that merely starts the same. */
export async function resolveOne(fleet: Reachable, name: string): Promise<Machine> {
  const machine = resolveMachine(await everyMachine(fleet), name);
  if (isTarget(fleet, machine)) return machine;
  throw notATarget(fleet, name);
}

export async function resolveSeveral(fleet: Reachable, names: readonly string[]): Promise<Machine[]> {
  const all = await everyMachine(fleet);
  const found = names
    .flatMap((name) => name.split(","))
    .flatMap((name) => {
      const allowed = resolveMachines(all, name).filter((machine) => isTarget(fleet, machine));
      if (allowed.length === 0) throw notATarget(fleet, name);
      return allowed;
    });
  return [...new Set(found)];
}

export function seconds(given: number | null | undefined, usual: number = LIMITS.dispatchSeconds): number {
  return Math.min(given || usual, LIMITS.maxDispatchSeconds);
}

type Dispatch = Pick<Terms, "timeout" | "onEvent"> & { operation?: string };

/** One errand to one machine, through this machine's gate and then through that one's. */
export async function dispatch(
  fleet: Reachable,
  machine: Machine,
  errand: Errand,
  sender: Sender,
  { operation, ...terms }: Dispatch,
): Promise<FleetResult> {
  const { signal, attendant, mode } = sender;
  try {
    await sender.permit({ kind: "dispatch", host: machine.hostname, operation });
  } catch (error) {
    signal.throwIfAborted();
    return failed(machine, toFailure(error));
  }
  const session = mintSessionId(machine.id);
  let nested = false;
  // Its first event shows that the session is there for a window to follow.
  const onEvent: Terms["onEvent"] = (event) => {
    if (!nested) sender.nest(session);
    nested = true;
    terms.onEvent?.(event);
  };
  return send(await fleet.connect(), machine, errand, {
    ...terms,
    onEvent: terms.onEvent && onEvent,
    session,
    signal,
    attendant,
    mode,
  });
}

async function everyMachine(fleet: Reachable): Promise<Machine[]> {
  return (await fleet.connect()).call("machines.list", {});
}

function isTarget({ targets }: Reachable, { id }: Target): boolean {
  return targets?.some((target) => target.id === id) ?? true;
}

function notATarget({ targets = [] }: Reachable, name: string): FarhandError {
  const names = targets.map(({ hostname }) => hostname).join(", ");
  return new FarhandError("denied", `This chat can't reach "${name}". Its machines are ${names}.`);
}
