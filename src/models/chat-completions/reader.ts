import { parseObject } from "../../base/json.ts";
import type { ModelReply, ProviderData, Usage } from "../../protocol/model.ts";
import { brokenStream, streamFailure } from "../failures.ts";
import { ModelError } from "../model.ts";
import type { ReplyBuilder } from "../reply-builder.ts";
import { CallAssembler } from "./call-assembler.ts";
import { Chunk, type Message } from "./chunk.ts";
import { EXTRAS } from "./request.ts";
import { ThinkTags } from "./think-tags.ts";

const SENT_AS_CONTENT: ProviderData = { [EXTRAS]: { field: "reasoning_content" } };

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

/** Servers have many words for a reply that is whole. Any other word says that it is not. */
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
  return {
    input,
    output,
    ...(cached ? { cached_input: cached } : {}),
    ...(written ? { cache_write: written } : {}),
  };
}
