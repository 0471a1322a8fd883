import * as z from "zod";
import { Failure } from "./errors.ts";
import { ModelDelta, ModelReply, ModelRequest } from "./model.ts";

export const GatewayCall = z.object({
  /** The hub's name for the model. Absent: the hub's default. */
  model: z.string().optional(),
  request: ModelRequest,
});
export type GatewayCall = z.infer<typeof GatewayCall>;

/** The answer is server-sent events, each holding one of these. It ends with a reply or a failure. */
export const GatewayEvent = z.object({
  delta: ModelDelta.optional(),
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
