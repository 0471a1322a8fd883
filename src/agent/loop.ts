import * as z from "zod";
import { FarhandError } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import type { EventOf, LoggedEvent } from "../protocol/events.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ModelReply, ModelRequest } from "../protocol/model.ts";
import { note, toolEnds } from "./context.ts";
import { type StepContext, takeStep } from "./model-step.ts";
import type { Tool } from "./tool.ts";
import { type CallContext, runToolCalls, type ToolCall } from "./tool-calls.ts";

export interface Turn extends CallContext, StepContext {
  /** Moves any messages that arrived mid-turn into the log's conversation. */
  takeQueued(): void;
}

const REPEATS_BEFORE_WARNING = 2;
const REPEATS_BEFORE_STOPPING = 4;
/** A call that took this long was waiting for something. */
const WAITED_MS = 5_000;

const OUT_OF_STEPS = note(
  `This turn has used its ${LIMITS.stepsPerTurn} steps. Call no more tools: say what is done and what is left.`,
);
const REPEATING =
  "The same call has given the same result three times. Try something else, or say what is in the way. To wait for something, sleep between checks.";

/** Calls the model and runs its tools until it has no more calls to make. Throws if it fails or is stopped. */
export async function runTurn(turn: Turn): Promise<void> {
  const step = (tools: ModelRequest["tools"], closingNote?: string) => {
    turn.signal.throwIfAborted();
    turn.takeQueued();
    return takeStep(turn, tools, closingNote);
  };
  const tools = turn.tools.map(describeTool);
  for (let steps = 0; steps < LIMITS.stepsPerTurn; steps++) {
    const reply = await step(tools);
    const calls = reply.content.filter((part) => part.type === "tool_call");
    if (calls.length === 0) return checkComplete(reply);
    await runToolCalls(withoutCutCalls(calls, reply, turn), turn);
    checkProgress(turn);
  }
  const closing = await step([], OUT_OF_STEPS);
  if (!closing.content.some((part) => part.type === "tool_call")) return checkComplete(closing);
  throw new FarhandError("model", `The model was still calling tools after ${LIMITS.stepsPerTurn} steps.`);
}

/** Makes one call with no model involved: a person's `!command`, or a `connect exec`. */
export async function runSingle(single: Omit<ToolCall, "id">, turn: CallContext): Promise<void> {
  const call = { id: randomId(), ...single };
  turn.journal.append([{ type: "tool_start", ...call }]);
  await runToolCalls([call], turn);
  turn.signal.throwIfAborted();
}

/** A cache, since converting every tool's schema would delay each turn's first token by milliseconds. */
const jsonSchemas = new WeakMap<z.ZodType, Record<string, unknown>>();

export function describeTool({ name, description, input, jsonSchema }: Tool): ModelRequest["tools"][number] {
  const { $schema: _dialect, ...input_schema } =
    jsonSchema ?? jsonSchemas.get(input) ?? z.toJSONSchema(input, { io: "input" });
  jsonSchemas.set(input, input_schema);
  return { name, description, input_schema };
}

/** Ends a call whose arguments were cut off with the reply, and tells the model why. Gives the calls that can run. */
function withoutCutCalls(calls: ToolCall[], reply: ModelReply, { journal }: Turn): ToolCall[] {
  const [cause, last] = [causeOfCut(reply), calls.at(-1)];
  if (!cause || typeof last?.input !== "string") return calls;
  const advice = reply.finish === "length" ? " Do it in smaller calls, such as a long file in parts." : "";
  const output = `${cause} in the middle of this call, so it did not run.${advice}`;
  journal.append([{ type: "tool_end", id: last.id, status: "error", output }]);
  return calls.slice(0, -1);
}

function checkComplete(reply: ModelReply): void {
  const cause = causeOfCut(reply);
  if (cause) throw new FarhandError("model", `${cause}, so this reply is cut short.`);
}

function causeOfCut({ finish, reason = "no reason" }: ModelReply): string | undefined {
  return {
    stop: undefined,
    length: "The model reached its output limit",
    filtered: "The provider's content filter stopped the model",
    other: `The provider stopped the model (${reason.slice(0, 100)})`,
  }[finish];
}

/** Warns a model that repeats itself, and then stops it. */
function checkProgress({ journal, signal }: Turn): void {
  signal.throwIfAborted();
  const repeats = repeatsOf(journal.history());
  if (repeats >= REPEATS_BEFORE_STOPPING) {
    throw new FarhandError(
      "model",
      `The model made the same call ${repeats + 1} times with the same result, so the turn was stopped. Tell it what to try instead.`,
    );
  }
  if (repeats === REPEATS_BEFORE_WARNING)
    journal.append([{ type: "report", text: REPEATING, warning: true }]);
}

/**
 * How many times the running turn has repeated its latest step, with the same calls and results, since its last new step.
 * Alternating steps count as repeats. Polling does not, since it waits or its result changes.
 */
function repeatsOf(history: readonly LoggedEvent[]): number {
  const fresh = history.findLastIndex(({ type }) => ["turn", "joined", "compacted"].includes(type));
  const counts = new Map<string, number>();
  let repeats = 0;
  for (const calls of stepsIn(history.slice(fresh + 1))) {
    const key = JSON.stringify(
      // Text arguments were cut off or malformed, so they all count as the same mistake.
      calls.map(({ start, end }) => [start.tool, typeof start.input === "string" || start.input, end.output]),
    );
    const known = counts.get(key);
    const progress = known === undefined || calls.some(isWaiting);
    if (progress) for (const seen of counts.keys()) counts.set(seen, 0);
    repeats = progress ? 0 : known + 1;
    counts.set(key, repeats);
  }
  return repeats;
}

interface FinishedCall {
  start: EventOf<"tool_start">;
  end: EventOf<"tool_end">;
}

function* stepsIn(events: readonly LoggedEvent[]): Generator<FinishedCall[]> {
  const ends = toolEnds(events);
  let calls: FinishedCall[] = [];
  for (const event of events) {
    const end = event.type === "tool_start" && ends.get(event.id);
    if (end) calls.push({ start: event, end });
    if (event.type !== "step" || calls.length === 0) continue;
    yield calls;
    calls = [];
  }
}

function isWaiting({ start, end }: FinishedCall): boolean {
  if (end.status === "denied") return false;
  const { command, wait } = Object(start.input);
  return (
    /\bsleep\s+[\d.$]/.test(command) || (wait > 0 && end.status === "ok") || end.at - start.at >= WAITED_MS
  );
}
