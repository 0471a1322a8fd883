import { hostname } from "node:os";
import type { Journal } from "../../agent/journal.ts";
import { describeTool } from "../../agent/loop.ts";
import { type StepContext, TOOL_CALLING_FIX, takeStep } from "../../agent/model-step.ts";
import { systemPrompt } from "../../agent/prompt.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { type Model, ModelError } from "../../models/model.ts";
import { checkContext } from "../../models/model-info.ts";
import { describeSystem } from "../../platform/system.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { time } from "../../tools/time.ts";
import { toolbox } from "../../tools/toolbox.ts";

const QUESTION = "This is a connection test. Call the time tool, and then reply with the time that it gave.";
/** A model may need a second try at the call, or make it twice. */
const MAX_STEPS = 4;

/**
 * Sends a model an agent's real prompt and tools, and has it call one and answer from the result. Gives the size of
 * its context, or throws what would keep it from working. No tool runs.
 */
export async function tryModel(model: Model, signal: AbortSignal): Promise<number | undefined> {
  const turn = trialTurn(model, signal);
  const tools = idleToolbox().map(describeTool);
  let called = false;
  for (let step = 0; step < MAX_STEPS; step++) {
    const { content, context } = await takeStep(turn, tools);
    const calls = content.filter((part) => part.type === "tool_call");
    if (calls.length === 0 && called) return context;
    if (calls.length === 0) {
      throw new FarhandError(
        "model",
        `The model answered, but made no tool call when it was asked for one. ${TOOL_CALLING_FIX}`,
      );
    }
    called ||= calls.some(({ tool }) => tool === time.name);
    turn.journal.append(
      calls.map(({ id, tool }) =>
        tool === time.name
          ? { type: "tool_end", id, status: "ok", output: new Date().toISOString() }
          : { type: "tool_end", id, status: "denied", output: "Only the time tool works in this test." },
      ),
    );
  }
  throw new FarhandError(
    "model",
    `The model went on calling tools, and gave no answer in ${MAX_STEPS} steps.`,
  );
}

function trialTurn(model: Model, signal: AbortSignal): StepContext {
  const events: LoggedEvent[] = [];
  const journal: Journal = {
    history: () => events,
    append(added) {
      for (const event of added) events.push({ ...event, seq: events.length + 1, at: Date.now() });
    },
    stream() {},
  };
  journal.append([
    { type: "message", id: "trial", text: QUESTION, author: { id: "trial", name: "trial" } },
    { type: "turn", id: "trial", mode: "edit" },
  ]);
  const facts = {
    hostname: hostname(),
    os: describeSystem(),
    account: "farhand",
    directory: "/",
    sandbox: true,
  };
  return {
    journal,
    signal,
    session: randomId(),
    system: systemPrompt(facts),
    choice: () => ({ model: withoutRetries(model) }),
    images: () => () => undefined,
  };
}

/** Retries nothing, since a person is waiting. A context that is too small is reported in place of any other failure. */
function withoutRetries(model: Model): Model {
  return async (request, options) => {
    const reply = await model(request, options).catch((error) => {
      if (!(error instanceof ModelError)) throw error;
      checkContext(error.advice.context);
      throw new ModelError(error.message, { retryable: false }, { cause: error });
    });
    checkContext(reply.context);
    return reply;
  };
}

/** The tools are only described, so they are given nothing to work with. */
function idleToolbox() {
  const absent = (): never => {
    throw new FarhandError("internal", "No tool runs in a trial.");
  };
  const fleet = { targets: undefined, connect: absent, describe: absent, earlierResults: absent };
  const jobs = { start: absent, of: absent, recall: absent };
  return toolbox({ jobs, fleet, onOthers: "also open shells", skills: absent });
}
