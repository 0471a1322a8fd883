import * as z from "zod";
import { FarhandError, isKind } from "../base/errors.ts";
import { EMPTY_REPLY } from "../models/adapter.ts";
import { type Model, ModelError } from "../models/model.ts";
import { answerKey, MAX_ANSWER_LENGTH, SUBMIT_ANSWER, tidyAnswer } from "../protocol/answers.ts";
import type { NewEvent } from "../protocol/events.ts";
import type { AnswerWanted } from "../protocol/fleet.ts";
import { describeTool, runTurn, type Turn } from "./loop.ts";
import { takeStep } from "./model-step.ts";
import { defineTool, type Tool } from "./tool.ts";
import { runToolCalls } from "./tool-calls.ts";

/** After the reminder the model may call the tool, and correct an answer that was refused. */
const STEPS_AFTER_REMINDER = 2;
const REMINDER_MS = 30_000;

const REMINDED = "The agent gave no short answer, so it was reminded once.";
export const REMINDER = `You have not called ${SUBMIT_ANSWER}. Call it now with the answer that your reply supports, and write nothing more. If there are choices and you can't tell that one is true, call nothing.`;

const FREE_FORM = `- Give only the fact that was asked for, in its plainest form, so that every machine in the same state writes the same:
  yes or no to a yes-or-no question; a bare name or number (with its unit); a version without its packaging suffix; done or
  failed for a task; for a cause, only the program or resource at fault, such as postgres or memory; otherwise a few words.
  Sort a list. Leave out this machine's name, reasons, and any detail that was not asked for.
- If the thing is absent, or you looked and found nothing, answer none. Answer unknown only if you could not look. Never guess.`;

/** What the system prompt says in a turn that is to give a short answer. */
export function answerPrompt({ choices }: AnswerWanted): string {
  const form = choices
    ? `- The answer must be exactly one of: ${listed(choices)}.
- If none of them is true, or you could not find out, submit nothing and say why in your reply. Never guess.`
    : FREE_FORM;
  return `The same message went to several machines, and the person sees them grouped by their short answers.
Do the work first. Then call ${SUBMIT_ANSWER} once, for this machine alone. Then write your reply as usual, with the
evidence and anything that the person should know, and without mentioning the short answer's tool.
${form}`;
}

function listed(choices: readonly string[]): string {
  return choices.map((choice) => JSON.stringify(choice)).join(", ");
}

/** The tool of a turn that is to give a short answer. The answer is part of its result, and so of the log. */
function answerTool({ choices }: AnswerWanted, onAccepted: () => void): Tool {
  const description = choices
    ? "One of the choices, exactly as it is written."
    : `Such as "no", "1.24.0" or "memory". Plain text, at most ${MAX_ANSWER_LENGTH} characters.`;
  return defineTool({
    name: SUBMIT_ANSWER,
    description:
      "Give this machine's short answer, once you have found it. Machines with equal answers are shown as one group. " +
      "Details belong in your reply, which comes after this call. A second call replaces the first.",
    // Small models send a count or a boolean as it is. A decimal must be text, or version 1.20 would become 1.2.
    input: z.object({ answer: z.union([z.string(), z.int(), z.boolean()]) }),
    jsonSchema: z.toJSONSchema(
      z.object({ answer: (choices ? z.enum(choices) : z.string()).describe(description) }),
      { io: "input" },
    ),
    effects: () => [],
    run(input) {
      const given = String(input.answer);
      const answer = choices ? choiceFor(given, choices) : shortAnswer(given);
      onAccepted();
      const output = `Recorded: ${answer}\nNow write your reply, unless you have already.`;
      return { status: "ok", output, answer };
    },
  });
}

function choiceFor(given: string, choices: readonly string[]): string {
  const matches = (read: (text: string) => string) => choices.filter((one) => read(one) === read(given));
  const found = [matches(String), matches(answerKey), matches((text) => answerKey(text).toLowerCase())];
  const [choice] = found.find(({ length }) => length === 1) ?? [];
  if (choice !== undefined) return choice;
  throw notRecorded(
    `it is not one of the choices. Call again with exactly one of ${listed(choices)}. If none is true, say why in your reply instead.`,
  );
}

function shortAnswer(given: string): string {
  // Text this far over the limit is not worth tidying.
  const answer = given.length > 10 * MAX_ANSWER_LENGTH ? given : tidyAnswer(given);
  if (answer === "") throw notRecorded('it is empty. Call again with a few words, such as "none".');
  if (answer.length <= MAX_ANSWER_LENGTH) return answer;
  throw notRecorded(
    `it has ${answer.length} characters, and the most is ${MAX_ANSWER_LENGTH}. Call again with the bare fact, and put the rest in your reply.`,
  );
}

function notRecorded(why: string): FarhandError {
  return new FarhandError("invalid", `That answer was not recorded: ${why}`);
}

/** Runs a turn in which the model is to submit a short answer too. `msLeft` is what is left of the turn's deadline. */
export async function runAnsweringTurn(
  turn: Turn,
  wanted: AnswerWanted,
  msLeft: () => number | undefined,
): Promise<void> {
  let hasAnswered = false;
  let hasReplied = false;
  const tool = answerTool(wanted, () => {
    hasAnswered = true;
  });
  const choice: Turn["choice"] = () => {
    const chosen = turn.choice();
    return hasAnswered || hasReplied ? { ...chosen, model: allowingSilence(chosen.model) } : chosen;
  };
  await runTurn({ ...turn, choice, tools: [...turn.tools, tool] });
  hasReplied = true;
  if (hasAnswered) return;

  // The reply is whole, so a reminder that fails or drags on must not cost the turn its success.
  const limit = AbortSignal.timeout(
    Math.max(0, Math.floor(Math.min(REMINDER_MS, (msLeft() ?? Infinity) / 2))),
  );
  const signal = AbortSignal.any([turn.signal, limit]);
  await remind({ ...turn, choice, signal, tools: [tool] }, () => hasAnswered).catch((error) => {
    if (turn.signal.aborted || isKind(error, "disk_full")) throw error;
  });
}

/** Asks once for the answer. Only calls of its tool are stored, so that the reply stays as the model wrote it. */
async function remind(turn: Turn, hasAnswered: () => boolean): Promise<void> {
  const content = [{ type: "text" as const, text: REMINDER }];
  turn.journal.append([{ type: "report", text: REMINDED, warning: true, machineOnly: { content } }]);
  const isKept = (event: NewEvent) =>
    event.type === "tool_start" ? event.tool === SUBMIT_ANSWER : !["text", "reset"].includes(event.type);
  const journal: Turn["journal"] = {
    history: () => turn.journal.history(),
    append: (events) => events.some(isKept) && turn.journal.append(events.filter(isKept)),
    stream() {},
  };
  for (let steps = 0; steps < STEPS_AFTER_REMINDER && !hasAnswered(); steps++) {
    const reply = await takeStep({ ...turn, journal }, turn.tools.map(describeTool));
    const calls = reply.content
      .filter((part) => part.type === "tool_call")
      .filter(({ tool }) => tool === SUBMIT_ANSWER);
    if (calls.length === 0) return;
    await runToolCalls(calls, turn);
  }
}

/** A model that has answered or replied often has nothing to add, which would otherwise be retried as a failure. */
function allowingSilence(model: Model): Model {
  return (request, options) =>
    model(request, options).catch((error) => {
      // A request with no tools may be for a summary, which must not be empty.
      const isSilent = error instanceof ModelError && error.message.includes(EMPTY_REPLY);
      if (!isSilent || request.tools.length === 0) throw error;
      return { content: [], finish: "stop", usage: error.advice.usage };
    });
}
