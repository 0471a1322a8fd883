import * as z from "zod";
import { parseObject } from "../base/json.ts";
import type { ModelReply, ProviderData, Usage } from "../protocol/model.ts";
import type { RawCall, ReplyBuilder } from "./adapter.ts";
import { brokenStream, streamFailure } from "./failures.ts";
import { ModelError } from "./model.ts";

// Reads a chat-completions answer, with the quirks of the many servers that speak that format.

/** The key under which this format's own extras are kept with a part. */
export const EXTRAS = "openai-compatible";
const SENT_AS_CONTENT: ProviderData = { [EXTRAS]: { field: "reasoning_content" } };

const Text = z.string().nullish();
const Count = z.number().nullish();

const ContentPart = z.union([
  z.string(),
  z.object({
    text: Text,
    thinking: z.union([z.string(), z.array(z.object({ text: Text }))]).nullish(),
  }),
]);

const CallPiece = z.object({
  index: z.coerce.number().nullish(),
  id: z.coerce.string().nullish(),
  function: z.object({ name: Text, arguments: z.unknown().optional() }).nullish(),
  /** Where Gemini puts a call's thought signature. */
  extra_content: z.json().optional(),
});
type CallPiece = z.infer<typeof CallPiece>;

const Message = z.object({
  content: z.union([ContentPart, z.array(ContentPart)]).nullish(),
  refusal: Text.catch(undefined),
  reasoning_content: Text.catch(undefined),
  reasoning: Text.catch(undefined),
  /** OpenRouter's signed reasoning. */
  reasoning_details: z.array(z.record(z.string(), z.json())).nullish().catch(undefined),
  tool_calls: z.array(CallPiece).nullish(),
});
type Message = z.infer<typeof Message>;

/** A streamed chunk or a whole answer, as loosely as servers really write them. */
const Chunk = z.object({
  error: z.unknown().optional(),
  /** vLLM sends an error as the whole object, marked here. */
  object: z.unknown().optional(),
  choices: z
    .array(
      z.object({
        delta: Message.nullish(),
        message: Message.nullish(),
        finish_reason: Text,
        error: z.unknown().optional(),
      }),
    )
    .nullish(),
  usage: z
    .object({
      prompt_tokens: Count,
      completion_tokens: Count,
      total_tokens: Count,
      prompt_tokens_details: z.object({ cached_tokens: Count, cache_write_tokens: Count }).nullish(),
      /** LiteLLM's name for the tokens that were written to the cache. */
      cache_creation_input_tokens: Count,
    })
    .nullish()
    .catch(undefined),
});
type Chunk = z.infer<typeof Chunk>;

/** Reads the chunks of one answer into a reply. */
export class ChunkReader {
  private readonly calls = new CallAssembler();
  private readonly details: NonNullable<Message["reasoning_details"]> = [];
  private readonly prose: ThinkTags;
  private streamed = false;
  private finishReason?: string;
  private usage?: Usage;

  constructor(private readonly reply: ReplyBuilder) {
    this.prose = new ThinkTags((kind, text) => reply.write(kind, kind, text));
  }

  /** Whether the server has said that the reply is over. */
  get ended(): boolean {
    return this.finishReason !== undefined;
  }

  read(data: string): void {
    if (data.trim() === "") return;
    if (data.trim() === "[DONE]") {
      this.finishReason ??= "stop";
      return;
    }
    const json = parseObject(data);
    const chunk = Chunk.safeParse(json).data;
    if (!chunk) {
      const message = `The provider sent something that is not a chat completion: ${data.trim().slice(0, 120)}`;
      throw new ModelError(message.toWellFormed(), { retryable: this.streamed });
    }
    const [choice] = chunk.choices ?? [];
    const error = chunk.object === "error" ? json : chunk.error || choice?.error;
    if (error) throw streamFailure(error);
    if (choice?.finish_reason === "error") throw streamFailure("it gave no reason");

    // Some servers end a stream with the whole message once more.
    const message = choice?.delta ?? (this.streamed ? undefined : choice?.message);
    if (message) this.take(message);
    this.streamed ||= Boolean(choice?.delta);
    this.finishReason = choice?.finish_reason || this.finishReason;
    this.usage = usageOf(chunk) ?? this.usage;
  }

  finish(): Omit<ModelReply, "content"> {
    if (this.finishReason === undefined) throw brokenStream();
    this.prose.end();
    if (this.details.length > 0) {
      this.reply.write("thinking", "thinking", "", { [EXTRAS]: { reasoning_details: this.details } });
    }
    for (const call of this.calls.finish()) this.reply.addCall(call);
    return { ...endingOf(this.finishReason), usage: this.usage };
  }

  private take(message: Message): void {
    const think = (text: string, extras?: ProviderData) =>
      this.reply.write("thinking", "thinking", text, extras);
    const say = (text: string) => this.prose.write(text);
    if (message.reasoning_content) think(message.reasoning_content, SENT_AS_CONTENT);
    else think(message.reasoning ?? "");
    for (const detail of message.reasoning_details ?? []) this.keepDetail(detail);

    for (const part of [message.content ?? ""].flat()) {
      if (typeof part === "string") say(part);
      else if (typeof part.thinking === "string") think(part.thinking);
      else if (part.thinking) think(part.thinking.map(({ text }) => text ?? "").join(""));
      else say(part.text ?? "");
    }
    say(message.refusal ?? "");
    for (const piece of message.tool_calls ?? []) this.reply.spend(this.calls.add(piece));
  }

  /** A block of reasoning streams in pieces, and its signature covers them joined. */
  private keepDetail(detail: (typeof this.details)[number]): void {
    const last = this.details.at(-1);
    if (last?.type !== "reasoning.text" || detail.type !== last.type || detail.index !== last.index) {
      this.details.push(detail);
      return;
    }
    last.text = `${last.text ?? ""}${detail.text ?? ""}`;
    if (detail.signature) last.signature = detail.signature;
  }
}

/** Reads a finish reason. Servers have many words for a whole reply, and any other word means that it was cut. */
function endingOf(reason: string): Pick<ModelReply, "finish" | "reason"> {
  if (/^(stop|eos|end|complete|finish|tool|function_call|null$)/i.test(reason)) return { finish: "stop" };
  if (/length|max_tokens/i.test(reason)) return { finish: "length" };
  return /filter|safety/i.test(reason) ? { finish: "filtered" } : { finish: "other", reason };
}

function usageOf({ usage }: Chunk): Usage | undefined {
  if (typeof usage?.prompt_tokens !== "number") return undefined;
  const input = usage.prompt_tokens;
  const cached = usage.prompt_tokens_details?.cached_tokens;
  const written = usage.prompt_tokens_details?.cache_write_tokens ?? usage.cache_creation_input_tokens;
  // xAI and Gemini count reasoning in the total but not among the completion's tokens.
  const output = Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - input);
  return { input, output, ...(cached && { cached_input: cached }), ...(written && { cache_write: written }) };
}

type Call = RawCall & { index?: number };

/**
 * Joins streamed pieces into tool calls. Servers leave out, repeat and renumber both `index` and `id`,
 * so neither is trusted alone: the arguments themselves show where one call ends.
 */
class CallAssembler {
  private readonly calls: Call[] = [];

  /** Adds a piece to its call, and gives the length of the piece's arguments. */
  add({ index, id, function: named, extra_content }: CallPiece): number {
    const given = named?.arguments ?? "";
    const args = typeof given === "string" ? given : JSON.stringify(given);
    const piece: Call = { index: index ?? undefined, id: id ?? "", tool: named?.name ?? "", args };
    const known = this.find(piece);
    const call = known && !startsAnother(known, piece) ? known : this.start(piece, known);

    call.id ||= piece.id;
    call.tool ||= piece.tool;
    // A whole object after a whole object is a repeat, or the real arguments after an empty placeholder.
    call.args = reopens(call, piece) ? args : call.args + args;
    if (extra_content) call.provider = { [EXTRAS]: { extra_content } };
    return args.length;
  }

  finish(): RawCall[] {
    return this.calls
      .filter(({ tool, args }) => tool || args)
      .map(({ index: _index, ...call }) => ({ ...call, tool: call.tool || "unnamed" }));
  }

  private find({ index, id, tool }: Call): Call | undefined {
    const here = this.calls.filter((call) => index === undefined || call.index === index);
    const sameId = (call: Call) => id !== "" && call.id === id;
    const found = here.findLast(sameId) ?? here.at(-1);
    if (found || tool) return found;
    const last = this.calls.at(-1);
    return this.calls.findLast(sameId) ?? (last && !id && !isWhole(last) ? last : undefined);
  }

  private start({ index, tool }: Call, previous: Call | undefined): Call {
    const call = { index, id: "", tool: tool || previous?.tool || "", args: "" };
    this.calls.push(call);
    return call;
  }
}

function startsAnother(call: Call, piece: Call): boolean {
  if (piece.tool && call.tool && piece.tool !== call.tool) return true;
  const otherId = piece.id !== "" && call.id !== "" && piece.id !== call.id;
  if (otherId && piece.tool && (call.args === "" || isWhole(call))) return true;
  if (!reopens(call, piece)) return false;
  const repeated = piece.id !== "" && piece.id === call.id && piece.args === call.args;
  const placeholder = call.args === "{}" && !piece.tool;
  return !repeated && !placeholder;
}

function reopens(call: Call, piece: Call): boolean {
  return piece.args.trimStart().startsWith("{") && isWhole(call);
}

function isWhole({ args }: Call): boolean {
  return args.trimEnd().endsWith("}") && parseObject(args) !== undefined;
}

const OPEN = "<think>";
const CLOSE = "</think>";

/**
 * Splits off the reasoning of a reply that opens with `<think>`, as servers with no reasoning parser send it.
 * The tag anywhere else is only text. Either tag can be split between pieces.
 */
export class ThinkTags {
  private state: "start" | "thinking" | "closed" | "text" = "start";
  /** What may yet turn out to be a tag. */
  private held = "";

  constructor(private readonly emit: (kind: "text" | "thinking", text: string) => void) {}

  write(piece: string): void {
    const text = this.held + piece;
    this.held = "";
    if (this.state === "start") this.start(text);
    else if (this.state === "thinking") this.think(text);
    else this.say(this.state === "closed" ? text.trimStart() : text);
  }

  end(): void {
    this.emit(this.state === "thinking" ? "thinking" : "text", this.held);
  }

  private start(text: string): void {
    const opening = text.trimStart();
    if (opening.startsWith(OPEN)) this.think(opening.slice(OPEN.length));
    else if (OPEN.startsWith(opening)) this.held = text;
    else this.say(text);
  }

  private think(text: string): void {
    const close = text.indexOf(CLOSE);
    if (close >= 0) {
      this.emit("thinking", text.slice(0, close));
      this.state = "closed";
      this.write(text.slice(close + CLOSE.length));
      return;
    }
    const tail = text.slice(Math.max(0, text.lastIndexOf("<")));
    this.state = "thinking";
    this.held = CLOSE.startsWith(tail) ? tail : "";
    this.emit("thinking", text.slice(0, text.length - this.held.length));
  }

  private say(text: string): void {
    if (text) this.state = "text";
    this.emit("text", text);
  }
}
