import * as z from "zod";
import { Failure, FarhandError, parse } from "../base/errors.ts";

export const PROVIDER_TYPES = ["openai-compatible", "anthropic", "openai", "google"] as const;

export const ProviderType = z.enum(PROVIDER_TYPES);
export type ProviderType = z.infer<typeof ProviderType>;

/** How hard a model reasons. */
export const EFFORTS = ["low", "medium", "high"] as const;

export const Effort = z.enum(EFFORTS);
export type Effort = z.infer<typeof Effort>;

/** The prompt and the tools take about half of this, so a smaller context leaves no room to work in. */
export const MIN_CONTEXT = 8_000;
/** For a model whose context is not known. Most hosted ones take at least this. */
export const USUAL_CONTEXT = 128_000;

/**
 * What an adapter adds to a request unasked, and some routes refuse: a request to see the reasoning, marks for the
 * prompt cache, a request for token counts, and an output limit.
 */
const Extra = z.enum(["thinking", "cache", "usage", "output"]);
export type Extra = z.infer<typeof Extra>;

export const Usage = z.object({
  /** Every input token, the cached ones included. */
  input: z.number(),
  /** Every output token, reasoning included. */
  output: z.number(),
  /** The part of `input` read from the provider's cache. Absent: none, or not reported. */
  cached_input: z.number().optional(),
  /** The part of `input` written to that cache. Absent: none, or not reported. */
  cache_write: z.number().optional(),
  /** What the hub charged, in micro-credits. Absent: nothing. */
  cost: z.number().optional(),
});
export type Usage = z.infer<typeof Usage>;

export const NO_USAGE: Usage = { input: 0, output: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  const cached = (a.cached_input ?? 0) + (b.cached_input ?? 0);
  const written = (a.cache_write ?? 0) + (b.cache_write ?? 0);
  const cost = (a.cost ?? 0) + (b.cost ?? 0);
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    ...(cached > 0 && { cached_input: cached }),
    ...(written > 0 && { cache_write: written }),
    ...(cost > 0 && { cost }),
  };
}

/** What a provider wants back with a part, such as a reasoning signature. Opaque, keyed by provider. */
export const ProviderData = z.record(z.string(), z.record(z.string(), z.json()));
export type ProviderData = z.infer<typeof ProviderData>;

const provider = ProviderData.optional();

export const ReplyPart = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string(), provider }),
  z.object({ type: z.literal("thinking"), text: z.string(), provider }),
  z.object({
    type: z.literal("tool_call"),
    id: z.string(),
    tool: z.string(),
    /** The arguments as an object, or their raw text if that was not a JSON object. */
    input: z.unknown(),
    provider,
  }),
]);
export type ReplyPart = z.infer<typeof ReplyPart>;

const UserPart = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("image"), media_type: z.string(), base64: z.string() }),
]);

export type UserPart = z.infer<typeof UserPart>;

const ToolResultPart = z.object({
  id: z.string(),
  tool: z.string(),
  output: z.string(),
  failed: z.boolean(),
});

export const ModelMessage = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), content: z.array(UserPart) }),
  z.object({ role: z.literal("assistant"), content: z.array(ReplyPart) }),
  z.object({ role: z.literal("tool"), content: z.array(ToolResultPart) }),
]);
export type ModelMessage = z.infer<typeof ModelMessage>;

/** One model call, the same for every provider and for the hub's gateway. */
export const ModelRequest = z.object({
  system: z.string(),
  messages: z.array(ModelMessage),
  tools: z.array(
    z.object({ name: z.string(), description: z.string(), input_schema: z.record(z.string(), z.unknown()) }),
  ),
  /** Names the conversation, for providers that route their cache by it. Absent: no hint is sent. */
  cache_key: z.string().optional(),
  /** Absent: the provider's own. */
  effort: Effort.optional(),
  /** Absent: none is left out. */
  omit: z.array(Extra).optional(),
});
export type ModelRequest = z.infer<typeof ModelRequest>;

/** A well-formed piece of the text of `content[part]` in the reply to come. */
export const ModelDelta = z.object({
  part: z.number(),
  kind: z.enum(["text", "thinking"]),
  text: z.string(),
});
export type ModelDelta = z.infer<typeof ModelDelta>;

export const ModelReply = z.object({
  content: z.array(ReplyPart),
  /** All but `stop` mean that the provider cut the reply short. */
  finish: z.enum(["stop", "length", "filtered", "other"]).catch("other"),
  /** With `other`: the provider's own word for why. */
  reason: z.string().optional(),
  /** How many tokens the model takes. Absent: not known. */
  context: z.number().optional(),
  /** Absent: the provider reported none. */
  usage: Usage.optional(),
});
export type ModelReply = z.infer<typeof ModelReply>;

export const GatewayCall = z.object({
  /** The hub's name for the model. Absent: the hub's default. */
  model: z.string().optional(),
  request: ModelRequest,
});
export type GatewayCall = z.infer<typeof GatewayCall>;

/** The answer is server-sent events, each holding one of these. It ends with a reply or a failure. */
export const GatewayEvent = z.object({
  delta: ModelDelta.optional(),
  /** What the call is charged if it ends here, since a caller that hangs up hears no more. Absent: as last told, or nothing. */
  charge: Usage.optional(),
  reply: ModelReply.optional(),
  failure: Failure.extend({
    retryable: z.boolean(),
    /** Absent: the provider named no time. */
    retry_after_ms: z.number().optional(),
    /** How many tokens the model takes. Absent: not known. */
    context: z.number().optional(),
  }).optional(),
});
export type GatewayEvent = z.infer<typeof GatewayEvent>;

/** The connection sets these itself. */
const RESERVED = /^(host|connection|content-(length|type)|transfer-encoding)$/i;
const VARIABLE = /\$\{([A-Za-z_]\w*)\}/g;

/** What a gateway wants sent with each request. Any value may be a secret, so no message quotes one. */
export const ProviderHeaders = z
  .record(
    z.string(),
    z
      .string()
      .trim()
      .max(8_000)
      .regex(/^[\t -~]*$/, "expected one line of ASCII"),
  )
  .superRefine((headers, context) => {
    for (const name of Object.keys(headers)) {
      const report = (message: string) => context.addIssue({ code: "custom", path: [name], message });
      if (!/^[\w.-]+$/.test(name)) report("expected a header's name, such as api-key");
      if (RESERVED.test(name)) report("Farhand sets this header itself");
    }
  });
export type ProviderHeaders = z.infer<typeof ProviderHeaders>;

/** Reads `Name: value` lines, as curl takes them. Undefined: there are none. */
export function parseHeaders(lines: readonly string[]): ProviderHeaders | undefined {
  const pairs = lines
    .filter((line) => line.trim())
    .map((line) => {
      const colon = line.indexOf(":");
      if (colon < 0) throw new FarhandError("invalid", 'Write each header as "Name: value".');
      return [line.slice(0, colon).trim(), line.slice(colon + 1)];
    });
  return pairs.length > 0 ? parse(ProviderHeaders, Object.fromEntries(pairs), "A header") : undefined;
}

/** The environment variables that the values name, each as `${NAME}`. */
export function headerVariables(headers: ProviderHeaders = {}): string[] {
  return Object.values(headers).flatMap((value) =>
    [...value.matchAll(VARIABLE)].map(([, name = ""]) => name),
  );
}

export function fillHeaders(
  headers: ProviderHeaders,
  valueFor: (variable: string) => string,
): ProviderHeaders {
  const filled = Object.entries(headers).map(([name, value]) => [
    name,
    value.replace(VARIABLE, (_whole, variable) => valueFor(variable)),
  ]);
  return parse(ProviderHeaders, Object.fromEntries(filled), "A header");
}
