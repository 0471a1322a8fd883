import type { Effect } from "../protocol/effects.ts";
import { FarhandError, isKind, messageOf, parse } from "../protocol/errors.ts";
import type { ToolStatus } from "../protocol/events.ts";
import { clipOutput } from "./clip.ts";
import type { Journal } from "./journal.ts";
import type { Tool, ToolContext } from "./tool.ts";

export interface ToolCall {
  id: string;
  tool: string;
  input: unknown;
  /** A person typed it, which counts as their approval. */
  typed?: boolean;
}

/** A call whose tool exists and whose input fits. */
export type CheckedCall = Omit<ToolCall, "tool"> & { tool: Tool; effects: Effect[] };

export interface Gate {
  /** The real location of a path, to tell when two calls mean the same file. */
  locate(path: string): string;
  /** Waits for any approval that the call needs. Throws a `denied` error if it may not run. */
  admit(call: CheckedCall): Promise<ToolContext>;
}

export interface Workbench {
  tools: readonly Tool[];
  gate: Gate;
  journal: Journal;
  signal: AbortSignal;
}

interface Underway {
  writes: boolean;
  files: string[];
  finished: Promise<void>;
}

/**
 * Runs a step's calls in parallel, except where order shows: calls on one file take turns if either writes,
 * and a command waits for the writes before it. Every failure becomes a result that the model can read.
 */
export async function runToolCalls(calls: readonly ToolCall[], bench: Workbench): Promise<void> {
  const underway: Underway[] = [];
  for (const call of calls) {
    const earlier = [...underway];
    const entry: Omit<Underway, "finished"> = { writes: false, files: [] };
    const finished = record(call, bench, async () => {
      const checked = check(call, bench.tools);
      const { effects } = checked;
      entry.writes = effects.some(({ kind }) => kind === "write");
      entry.files = effects.flatMap((effect) => ("path" in effect ? [bench.gate.locate(effect.path)] : []));

      await finish(earlier, (other) => (other.writes || entry.writes) && overlap(other.files, entry.files));
      const context = await bench.gate.admit(checked);
      if (effects.some(({ kind }) => kind === "command")) await finish(earlier, (other) => other.writes);
      bench.signal.throwIfAborted();
      const result = await checked.tool.run(checked.input, context);
      return typeof result === "string" ? { status: "ok", output: result } : result;
    });
    underway.push({ ...entry, finished });
  }
  // Even if the log fails, no call may outlive its turn.
  await Promise.allSettled(underway.map(({ finished }) => finished));
  await finish(underway, () => true);
}

interface Outcome {
  status: ToolStatus;
  output: string;
}

async function record({ id }: ToolCall, { journal, signal }: Workbench, run: () => Promise<Outcome>) {
  const outcome = await run().catch((error): Outcome => {
    const output = error === signal.reason ? "" : clipOutput(messageOf(error));
    return { status: isKind(error, "denied") ? "denied" : "error", output };
  });
  const { status, output } =
    signal.aborted && outcome.status !== "ok"
      ? { status: "cancelled" as const, output: `${outcome.output}\nStopped before it finished.`.trimStart() }
      : outcome;
  journal.append([{ type: "tool_end", id, status, output: output.toWellFormed() }]);
}

function check(call: ToolCall, tools: readonly Tool[]): CheckedCall {
  const tool = tools.find(({ name }) => name === call.tool);
  if (!tool) {
    const names = tools.map(({ name }) => name).join(", ");
    throw new FarhandError("not_found", `There is no tool "${call.tool}". The tools are ${names}.`);
  }
  if (typeof call.input === "string") {
    throw new FarhandError(
      "invalid",
      `The arguments of ${tool.name} were not a JSON object, so it did not run.`,
    );
  }
  const input = parse(tool.input, call.input, `The input of ${tool.name}`);
  return { ...call, tool, input, effects: tool.effects(input) };
}

function finish(calls: Underway[], matters: (call: Underway) => boolean): Promise<unknown> {
  return Promise.all(calls.filter(matters).map(({ finished }) => finished));
}

function overlap(a: string[], b: string[]): boolean {
  return a.some((file) => b.includes(file));
}
