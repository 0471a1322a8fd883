import { FarhandError, isKind } from "../protocol/errors.ts";
import type { Machine } from "../protocol/records.ts";
import type { Connection } from "./connection.ts";
import { timeAgo } from "./describe.ts";
import { describeCompletions, resolveMachines } from "./resolve.ts";

/** Is told of each name that was completed, so that a person sees it before anything runs. */
type Tell = (sentence: string) => void;

/** Resolves a list of machines in the active workspace, and says so if a name belongs to another of the person's. */
export async function findMachines(connection: Connection, list: string, tell?: Tell): Promise<Machine[]> {
  const machines = await connection.call("machines.list", {});
  try {
    const found = resolveMachines(machines, list);
    for (const sentence of describeCompletions(found, list)) tell?.(sentence);
    return found;
  } catch (error) {
    if (!isKind(error, "not_found")) throw error;
    // The hint is a courtesy; the error stands without it.
    const [elsewhere] = await connection.call("machines.locate", { list }).catch(() => []);
    if (!elsewhere) throw error;
    const hint = `It is in your workspace ${elsewhere}: "farhand connect workspace use ${elsewhere}".`;
    throw new FarhandError("not_found", `${error.message} ${hint}`);
  }
}

export async function findMachine(connection: Connection, name: string, tell?: Tell): Promise<Machine> {
  const [machine, ...others] = await findMachines(connection, name, tell);
  if (machine && others.length === 0) return machine;
  throw new FarhandError("ambiguous", `"${name}" is ${others.length + 1} machines, and this takes one.`);
}

export function offlineError({ hostname, last_seen }: Machine): FarhandError {
  const since = last_seen ? `was last seen ${timeAgo(last_seen)}` : "has never linked";
  return new FarhandError(
    "offline",
    `${hostname} is offline; it ${since}. Check that "farhand daemon" is running there.`,
  );
}
