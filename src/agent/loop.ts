import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { estimateTokens } from "../models/estimate.ts";
import { isOverflow } from "../models/failures.ts";
import type { Model } from "../models/model.ts";
import { FarhandError } from "../protocol/errors.ts";
import { randomId } from "../protocol/ids.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Effort, ModelReply, ModelRequest } from "../protocol/model.ts";
import { compact, findCut, isNearlyFull } from "./compaction.ts";
import { conversation, type ImageReader, note } from "./context.ts";
import { fitContext } from "./fit-context.ts";
import { callModel } from "./model-step.ts";
import type { Tool } from "./tool.ts";
import { runToolCalls, type ToolCall, type Workbench } from "./tool-calls.ts";

export interface Turn extends Workbench {
  session: string;
  system: string;
  /** Asked at each step, so that a change of model applies from the next one. */
  choice(): { model: Model; contextTokens: number; effort?: Effort };
  images(): ImageReader;
  /** Moves any messages that arrived mid-turn into the log's conversation. */
  takeQueued(): void;
}

const OVERFLOWS_PER_STEP = 3;

const OUT_OF_STEPS = note(
  `This turn has used its ${LIMITS.stepsPerTurn} steps. Call no more tools: say what is done and what is left.`,
);

/** Calls the model and runs its tools until it has no more calls to make. Throws if it fails or is stopped. */
export async function runTurn(turn: Turn): Promise<void> {
  const tools = turn.tools.map(describeTool);
  for (let step = 0; step < LIMITS.stepsPerTurn; step++) {
    const reply = await takeStep(turn, { tools });
    const calls = reply.content.filter((part) => part.type === "tool_call");
    if (calls.length === 0) return checkWhole(reply);
    await runToolCalls(calls, turn);
  }
  const closing = await takeStep(turn, { tools: [], lastWord: OUT_OF_STEPS });
  const unwanted = closing.content.filter((part) => part.type === "tool_call");
  if (unwanted.length === 0) return checkWhole(closing);
  throw new FarhandError("model", `The model was still calling tools after ${LIMITS.stepsPerTurn} steps.`);
}

/** Makes one call with no model involved: a person's `!command`, or a `connect exec`. */
export async function runSingle(single: Omit<ToolCall, "id">, bench: Workbench): Promise<void> {
  const call = { id: randomId(), ...single };
  bench.journal.append([{ type: "tool_start", ...call }]);
  await runToolCalls([call], bench);
  bench.signal.throwIfAborted();
}

async function takeStep(
  turn: Turn,
  { tools, lastWord }: Pick<ModelRequest, "tools"> & { lastWord?: string },
) {
  const { system, session, journal, signal } = turn;
  signal.throwIfAborted();
  turn.takeQueued();
  const { model, effort, contextTokens } = turn.choice();
  const compose = (): ModelRequest => {
    const messages = conversation(journal.history(), turn.images());
    if (lastWord) messages.push({ role: "user", content: [{ type: "text", text: lastWord }] });
    return { system, messages, tools, effort, cache_key: session };
  };
  const shorten = async (room: number) => {
    const cut = findCut(journal.history());
    if (cut) await compact(cut, { journal, model, contextTokens: room, signal });
    return fitContext(compose(), room);
  };

  const whole = compose();
  let request = isNearlyFull(journal.history(), whole, contextTokens)
    ? await shorten(contextTokens)
    : fitContext(whole, contextTokens);
  for (let overflows = 0; ; overflows++) {
    try {
      return await callModel({ model, contextTokens }, request, journal, signal);
    } catch (error) {
      if (!isOverflow(error) || overflows === OVERFLOWS_PER_STEP) throw error;
      const shorter = await shorten(estimateTokens(request) * 0.75);
      if (isDeepStrictEqual(shorter, request)) throw error;
      request = shorter;
    }
  }
}

function checkWhole({ finish }: ModelReply): void {
  if (finish === "length") {
    throw new FarhandError("model", "The model reached its output limit, so this reply is cut short.");
  }
  if (finish === "filtered")
    throw new FarhandError("model", "The provider's content filter ended this reply.");
}

/** Converting every tool's schema takes milliseconds, which each turn would spend before its first token. */
const jsonSchemas = new WeakMap<z.ZodType, Record<string, unknown>>();

function describeTool({ name, description, input, jsonSchema }: Tool): ModelRequest["tools"][number] {
  const { $schema: _dialect, ...input_schema } =
    jsonSchema ?? jsonSchemas.get(input) ?? z.toJSONSchema(input, { io: "input" });
  jsonSchemas.set(input, input_schema);
  return { name, description, input_schema };
}
