import * as z from "zod";
import type { Model } from "../models/model.ts";
import { FarhandError } from "../protocol/errors.ts";
import { randomId } from "../protocol/ids.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ModelReply, ModelRequest } from "../protocol/model.ts";
import { conversation, note } from "./context.ts";
import { fitContext } from "./fit-context.ts";
import { callModel } from "./model-step.ts";
import type { Tool } from "./tool.ts";
import { runToolCalls, type ToolCall, type Workbench } from "./tool-calls.ts";

export interface Turn extends Workbench {
  session: string;
  system: string;
  /** Asked at each step, so that a change of model applies from the next one. */
  model(): Model;
  contextTokens(): number;
  /** Moves any messages that arrived mid-turn into the log's conversation. */
  takeQueued(): void;
}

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

function takeStep(turn: Turn, { tools, lastWord }: Pick<ModelRequest, "tools"> & { lastWord?: string }) {
  const { system, session, journal, signal } = turn;
  signal.throwIfAborted();
  turn.takeQueued();
  const messages = conversation(journal.history());
  if (lastWord) messages.push({ role: "user", content: [{ type: "text", text: lastWord }] });
  const request = fitContext({ system, messages, tools, cache_key: session }, turn.contextTokens());
  return callModel(turn.model(), request, journal, signal);
}

function checkWhole({ finish }: ModelReply): void {
  if (finish === "length") {
    throw new FarhandError("model", "The model reached its output limit, so this reply is cut short.");
  }
  if (finish === "filtered")
    throw new FarhandError("model", "The provider's content filter ended this reply.");
}

function describeTool({ name, description, input }: Tool): ModelRequest["tools"][number] {
  const { $schema: _dialect, ...input_schema } = z.toJSONSchema(input, { io: "input" });
  return { name, description, input_schema };
}
