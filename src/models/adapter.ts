import type { ModelReply, ModelRequest } from "../protocol/model.ts";
import type { Endpoint } from "./model.ts";
import type { ReplyBuilder } from "./reply-builder.ts";

export interface Exchange {
  signal: AbortSignal;
  reply: ReplyBuilder;
  /** Says that the provider is still sending something. */
  alive(): void;
}

/** Speaks one wire format. It fills in the reply and says how it ended, or throws if it did not end. */
export type Adapter = (
  endpoint: Endpoint,
  request: ModelRequest,
  exchange: Exchange,
) => Promise<Omit<ModelReply, "content" | "context">>;
