import { isDeepStrictEqual } from "node:util";
import { FarhandError, messageOf, toFailure } from "../base/errors.ts";
import { randomId } from "../base/ids.ts";
import { isOverflow, isRefusal, unlessRefused } from "../models/failures.ts";
import { estimateTokens, type Model, ModelError } from "../models/model.ts";
import { withRetries } from "../models/retry.ts";
import type { LoggedEvent, NewEvent, Without } from "../protocol/events.ts";
import {
  type Effort,
  type ModelDelta,
  type ModelReply,
  type ModelRequest,
  type ReplyPart,
  USUAL_CONTEXT,
} from "../protocol/model.ts";
import { charging, storeCharge } from "./charges.ts";
import { compact, compactRefused, contextLimit, findCut, fitContext, isNearlyFull } from "./compaction.ts";
import { conversation, type ImageReader, latestStepOfModel, note, userMessage } from "./context.ts";
import { FALLBACKS, type Fallback, hasTooMuchText, isStuckOnRefusal, noticesOf } from "./fallbacks.ts";
import type { Journal } from "./journal.ts";
import { hasCallAsText, normaliseCall } from "./read-reply.ts";

/** What a step needs from its turn. */
export interface StepContext {
  session: string;
  system: string;
  journal: Journal;
  signal: AbortSignal;
  /** The model to call. It is read at each step, so that a change applies from the next one. */
  choice(): { model: Model; contextTokens?: number; effort?: Effort };
  images(): ImageReader;
}

const OVERFLOWS_PER_STEP = 3;

const CALL_AS_TEXT = "The model wrote a tool call as text, which is never run.";
const CALL_PROPERLY = note(
  "That tool call was written as text, so nothing ran. Make it through the tool-calling interface, or answer in plain words.",
);
export const TOOL_CALLING_FIX =
  "Most likely its server does not parse this model's tool calls, or the model has none. Start llama-server with --jinja and the model's own template, or vLLM with --enable-auto-tool-choice and a --tool-call-parser, or choose a model that was made for tools.";

/** Gets one reply from the model and stores it. `closingNote` ends the request, and is not stored. */
export function takeStep(
  turn: StepContext,
  tools: ModelRequest["tools"],
  closingNote?: string,
): Promise<ModelReply> {
  return new Step(turn, tools, closingNote).take();
}

/** One step's calls to the model. A request that is refused is sent again, shorter or with less in it. */
class Step {
  private readonly choice: ReturnType<StepContext["choice"]>;
  /** How many tokens a request may hold. */
  private room: number;
  private overflows = 0;
  /** The fallbacks that this step has needed. Later steps keep them only if it succeeds. */
  private fallbacks: Fallback[] = [];
  /** The ids of the reply's parts, as they were streamed. */
  private readonly items = new Map<number, string>();

  constructor(
    private readonly turn: StepContext,
    private readonly tools: ModelRequest["tools"],
    private readonly closingNote?: string,
  ) {
    this.choice = turn.choice();
    this.room = contextLimit({ ...turn, ...this.choice });
  }

  async take(): Promise<ModelReply> {
    const whole = this.compose();
    const full = isNearlyFull(this.history, whole, this.room);
    const reply = await this.send(full ? await this.shorten() : fitContext(whole, this.room));
    if (!hasCallAsText(reply, this.tools)) return this.store(reply);

    this.discard(reply);
    this.turn.journal.append([{ type: "retry", attempt: 1, delay_ms: 0, message: CALL_AS_TEXT }]);
    const fitted = this.request();
    const correction = [{ role: "assistant" as const, content: reply.content }, userMessage(CALL_PROPERLY)];
    const second = await this.call({ ...fitted, messages: [...fitted.messages, ...correction] });
    if (!hasCallAsText(second, this.tools)) return this.store(second);
    this.discard(second);
    throw new FarhandError("model", `${CALL_AS_TEXT} ${TOOL_CALLING_FIX}`);
  }

  private get history(): readonly LoggedEvent[] {
    return this.turn.journal.history();
  }

  private without(fallbacks = this.fallbacks): Without | undefined {
    const known = latestStepOfModel(this.history)?.machineOnly?.without;
    return fallbacks.reduce((without, { apply }) => apply(without ?? {}, this.history), known);
  }

  private compose(fallbacks = this.fallbacks, history = this.history): ModelRequest {
    const { system, session, images } = this.turn;
    const without = this.without(fallbacks);
    const messages = conversation(history, images(), without);
    if (this.closingNote) messages.push(userMessage(this.closingNote));
    const effort = without?.effort ? undefined : this.choice.effort;
    return { system, messages, tools: this.tools, effort, omit: without?.extras, cache_key: session };
  }

  private request(fallbacks = this.fallbacks): ModelRequest {
    return fitContext(this.compose(fallbacks), this.room);
  }

  private async shorten(): Promise<ModelRequest> {
    const cut = findCut(this.history);
    const summaryContext = { ...this.turn, ...this.choice, contextTokens: this.room };
    // A summary that is refused turn after turn must not keep the step from finding out why.
    if (cut && isStuckOnRefusal(this.history)) await compact(cut, summaryContext).catch(unlessRefused);
    else if (cut) await compact(cut, summaryContext);
    return this.request();
  }

  /** The fallbacks that would change the request. */
  private untried(request: ModelRequest): Fallback[] {
    return FALLBACKS.filter((one) => !isDeepStrictEqual(this.request([...this.fallbacks, one]), request));
  }

  private async send(request: ModelRequest): Promise<ModelReply> {
    try {
      return await this.call(request);
    } catch (error) {
      const refused = isRefusal(toFailure(error));
      const context = (error instanceof ModelError && error.advice.context) || USUAL_CONTEXT;
      const tokens = estimateTokens(request);
      const fallback =
        refused &&
        !isOverflow(error) &&
        this.untried(request).find(({ pattern }) => pattern.test(messageOf(error)));
      if (fallback) {
        this.fallbacks.push(fallback);
        return this.send(this.request());
      }
      const tooLong =
        isOverflow(error) || (refused && (tokens > context || hasTooMuchText(messageOf(error), request)));
      if (tooLong && this.overflows++ < OVERFLOWS_PER_STEP) {
        this.room = Math.min(tokens * 0.75, context);
        const shorter = await this.shorten();
        if (!isDeepStrictEqual(shorter, request)) return this.send(shorter);
      }
      if (refused && isStuckOnRefusal(this.history)) {
        const reply = await this.findFallbackByTrial(request);
        if (reply) return reply;
      }
      throw error;
    }
  }

  /** Tries each fallback, for a refusal whose wording matches none. Undefined: nothing helps. */
  private async findFallbackByTrial(request: ModelRequest): Promise<ModelReply | undefined> {
    for (const fallback of this.untried(request)) {
      const reply = await this.call(this.request([...this.fallbacks, fallback])).catch(unlessRefused);
      if (!reply) continue;
      this.fallbacks.push(fallback);
      return reply;
    }
    // An empty account or a wrong model name is a 400 too, so compact only if a request without the history works.
    const cut = findCut(this.history);
    if (!cut) return undefined;
    const latest = this.history.filter(({ seq, type }) => type === "message" || seq > cut.through);
    const alone = this.compose(this.fallbacks, latest);
    const { journal, signal } = this.turn;
    const model = charging(this.choice.model, journal);
    const trial = await model(alone, { signal, onDelta() {} }).catch(unlessRefused);
    if (!trial) return undefined;
    storeCharge(journal, trial.usage);
    await compactRefused(cut, { ...this.turn, ...this.choice });
    return this.call(this.request());
  }

  /** Makes one model call, and streams it as it comes. */
  private call(request: ModelRequest): Promise<ModelReply> {
    const { journal, signal } = this.turn;
    const model = charging(this.choice.model, journal);
    const onDelta = ({ part, kind, text }: ModelDelta) =>
      journal.stream({ item: this.itemFor(part), kind, text });
    const attempt = () => {
      this.reset();
      return model(request, { signal, onDelta });
    };
    return withRetries(attempt, signal, (event) => {
      this.reset();
      journal.append([event]);
    });
  }

  private itemFor(part: number): string {
    const item = this.items.get(part) ?? randomId();
    this.items.set(part, item);
    return item;
  }

  /** Tells clients to drop what has been streamed. */
  private reset(): void {
    const resets = [...this.items.values()].map((item): NewEvent => ({ type: "reset", item }));
    this.items.clear();
    if (resets.length > 0) this.turn.journal.append(resets);
  }

  /** Drops a reply, and stores only its usage. */
  private discard(reply: ModelReply): void {
    this.reset();
    this.store({ ...reply, content: [] });
  }

  private store(reply: ModelReply): ModelReply {
    const content = withDistinctIds(reply.content, this.history).map((part) =>
      normaliseCall(part, this.tools),
    );
    const events = content.map((part, index): NewEvent => {
      const machineOnly = part.provider && { provider: part.provider };
      return part.type === "tool_call"
        ? { type: "tool_start", id: part.id, tool: part.tool, input: part.input, machineOnly }
        : { type: part.type, item: this.itemFor(index), text: part.text, machineOnly };
    });
    const without = this.without();
    const context = reply.context ?? this.choice.contextTokens ?? USUAL_CONTEXT;
    this.turn.journal.append([
      ...noticesOf(this.fallbacks, this.history),
      ...events,
      { type: "step", usage: reply.usage, context, machineOnly: without && { without } },
    ]);
    return { ...reply, content };
  }
}

/** Gives each call an id that is new to the log. Some servers number their calls from zero in every reply. */
function withDistinctIds(content: ReplyPart[], history: readonly LoggedEvent[]): ReplyPart[] {
  const taken = new Set(history.flatMap((event) => (event.type === "tool_start" ? [event.id] : [])));
  return content.map((part) => {
    if (part.type !== "tool_call") return part;
    // Nine letters and digits is the one form that every provider takes back.
    const id = taken.has(part.id) || !/^[\w-]{1,64}$/.test(part.id) ? randomId().slice(0, 9) : part.id;
    taken.add(id);
    return { ...part, id };
  });
}
