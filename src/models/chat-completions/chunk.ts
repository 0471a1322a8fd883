import * as z from "zod";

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
export type CallPiece = z.infer<typeof CallPiece>;

const Message = z.object({
  content: z.union([ContentPart, z.array(ContentPart)]).nullish(),
  refusal: Text.catch(undefined),
  reasoning_content: Text.catch(undefined),
  reasoning: Text.catch(undefined),
  /** OpenRouter's signed reasoning. */
  reasoning_details: z.array(z.record(z.string(), z.json())).nullish().catch(undefined),
  tool_calls: z.array(CallPiece).nullish(),
});
export type Message = z.infer<typeof Message>;

/** A streamed chunk or a whole answer, as loosely as servers really write them. */
export const Chunk = z.object({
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
export type Chunk = z.infer<typeof Chunk>;
