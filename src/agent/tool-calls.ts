import { FarhandError, isKind, messageOf, parse } from "../base/errors.ts";
import type { EventOf } from "../protocol/events.ts";
import type { Effect } from "../protocol/policy.ts";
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

/** Decides whether a call may run. The daemon supplies it. */
export interface Gate {
  /** The real location of a path, to tell when two calls mean the same file. */
  locate(path: string): string;
  /**
   * Waits for any approval that the call needs, and for `earlier`: the calls that must finish before it runs.
   * Throws a `denied` error if it may not run.
   */
  admit(call: CheckedCall, earlier?: Promise<unknown>): Promise<Admitted>;
}

export interface Admitted {
  context: ToolContext;
  /** The call's input, unless the person who approved it changed it. */
  input: unknown;
  /** `input` with the values of its masks put in. Only the tool gets it. */
  realInput: unknown;
  /** What the model must know before it reads the result. */
  preface?: string;
  /** The change that it will make to a file, if that may be shown. */
  diff?: string;
}

/** What running a tool call needs from its turn. */
export interface CallContext {
  tools: readonly Tool[];
  gate: Gate;
  journal: Journal;
  signal: AbortSignal;
}

/** What a call touches, which decides the calls that it must wait for. */
interface Footprint {
  writes: boolean;
  runs: boolean;
  files: string[];
}

type RunningCall = Footprint & { finished: Promise<void> };

type Outcome = Pick<
  EventOf<"tool_end">,
  "status" | "output" | "confinement" | "exit_code" | "results" | "diff" | "note" | "printed" | "digest"
>;

/**
 * Runs a step's calls in parallel, except where order shows: calls on one file take turns if either writes,
 * and so do a command and a write. Every failure becomes a result that the model can read.
 */
export async function runToolCalls(calls: readonly ToolCall[], turn: CallContext): Promise<void> {
  const running: RunningCall[] = [];
  for (const call of calls) {
    const earlier = [...running];
    const own: Footprint = { writes: false, runs: false, files: [] };
    const ran: Pick<Outcome, "confinement"> = {};
    const finished = storeOutcome(call, turn, ran, async () => {
      const checked = checkCall(call, turn.tools);
      const { effects } = checked;
      own.writes = effects.some(({ kind }) => kind === "write");
      own.runs = effects.some(({ kind }) => kind === "command" || kind === "mcp");
      own.files = effects.flatMap((effect) => ("path" in effect ? [turn.gate.locate(effect.path)] : []));

      // A card's diff must show the file as the earlier calls leave it, but no other card need wait its turn.
      await allFinished(
        earlier.filter((other) => (other.writes || own.writes) && overlap(other.files, own.files)),
      );
      const ahead = earlier.filter((other) => (own.runs && other.writes) || (own.writes && other.runs));
      return admitAndRun(checked, ahead.length > 0 ? allFinished(ahead) : undefined, turn, ran);
    });
    running.push({ ...own, finished });
  }
  // Even if the log fails, no call may outlive its turn.
  await allFinished(running);
  await Promise.all(running.map(({ finished }) => finished));
}

/** Passes the gate and runs the tool. A command that its sandbox stops has changed nothing, so it returns to the gate. */
async function admitAndRun(
  call: CheckedCall,
  earlier: Promise<unknown> | undefined,
  { gate, signal }: CallContext,
  ran: Pick<Outcome, "confinement">,
): Promise<Outcome> {
  let admitted = await gate.admit(call, earlier);
  for (let preface = ""; ; ) {
    const { context, input, realInput, diff } = admitted;
    signal.throwIfAborted();
    preface += admitted.preface ?? "";
    const confinement = context.launch?.confinement;
    ran.confinement = confinement;
    const result = await call.tool.run(realInput, context);
    const { stoppedAt, ...outcome } =
      typeof result === "string" ? { status: "ok" as const, output: result } : result;
    const output = preface + outcome.output;
    if (!stoppedAt || !confinement) return { ...outcome, output, diff };

    context.emit(`\n[Stopped when it tried to ${stoppedAt.action}.]\n`);
    // The action is masked here, since it may quote a file and an open card is sent as it was raised.
    const attempt = { ...stoppedAt, action: context.masker.mask(stoppedAt.action), confinement };
    const effects = call.tool.effects(input).map((effect) => ({ ...effect, attempt }));
    try {
      admitted = await gate.admit({ ...call, input, effects });
    } catch (error) {
      if (!isKind(error, "denied")) throw error;
      return { ...outcome, status: "denied", output: `${output}\n${error.message}`.trimStart() };
    }
  }
}

/** Writes a call's result to the log, however the call ends. `ran` is read once it has. */
export async function storeOutcome(
  { id }: Pick<ToolCall, "id">,
  { journal, signal }: Pick<CallContext, "journal" | "signal">,
  ran: Pick<Outcome, "confinement">,
  run: () => Promise<Outcome>,
) {
  const outcome = await run().catch((error): Outcome => {
    const output = error === signal.reason ? "" : clipOutput(messageOf(error));
    return { status: isKind(error, "denied") ? "denied" : "error", output };
  });
  const { status, output } =
    signal.aborted && outcome.status !== "ok"
      ? { status: "cancelled" as const, output: `${outcome.output}\nStopped before it finished.`.trimStart() }
      : outcome;
  journal.append([{ type: "tool_end", id, ...outcome, status, output: output.toWellFormed(), ...ran }]);
}

function checkCall(call: ToolCall, tools: readonly Tool[]): CheckedCall {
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

function allFinished(calls: RunningCall[]): Promise<unknown> {
  return Promise.allSettled(calls.map(({ finished }) => finished));
}

function overlap(a: string[], b: string[]): boolean {
  return a.some((file) => b.includes(file));
}
