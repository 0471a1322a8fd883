import { parseObject, shapeOf } from "../base/json.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ModelDelta, ModelReply, ModelRequest, ProviderData, ReplyPart } from "../protocol/model.ts";
import { type Endpoint, ModelError } from "./model.ts";

export const EMPTY_REPLY = "The model sent an empty reply.";

/** A bound far past any model's output limit, and well within what a link can carry. */
const MAX_REPLY_LENGTH = 2_000_000;

export interface AdapterContext {
  signal: AbortSignal;
  reply: ReplyBuilder;
  /** Says that the provider is still sending something. */
  alive(): void;
}

/** Speaks one wire format. It fills in the reply and says how it ended, or throws if it did not end. */
export type Adapter = (
  endpoint: Endpoint,
  request: ModelRequest,
  context: AdapterContext,
) => Promise<Omit<ModelReply, "content" | "context">>;

type Prose = Extract<ReplyPart, { text: string }>;

export interface RawCall {
  id: string;
  tool: string;
  /** JSON, as far as it came. */
  args: string;
  provider?: ProviderData;
}

/** Gathers what an adapter reads into a reply, and passes its text on as it comes. */
export class ReplyBuilder {
  private readonly parts: (Prose | RawCall)[] = [];
  private readonly open = new Map<string, { part: Prose; index: number; held: string }>();
  private length = 0;

  constructor(
    private readonly onDelta: (delta: ModelDelta) => void,
    private readonly onProgress?: (characters: number) => void,
  ) {}

  /** Adds to the part that the adapter knows by `key`. */
  write(key: string, kind: Prose["type"], piece: string, provider?: ProviderData): void {
    if (piece === "" && !provider) return;
    const entry = this.open.get(key) ?? this.start(key, kind);
    if (provider) entry.part.provider = merge(entry.part.provider, provider);
    // A piece can end between the two halves of a character.
    const joined = entry.held + piece;
    entry.held = /[\ud800-\udbff]$/.test(piece) ? piece.slice(-1) : "";
    this.append(entry, joined.slice(0, joined.length - entry.held.length));
  }

  /** Text written under the same key from now on is a new part. */
  close(key: string): void {
    const entry = this.open.get(key);
    if (entry) this.append(entry, entry.held);
    this.open.delete(key);
  }

  addCall(call: RawCall): void {
    this.parts.push(call);
  }

  /** Counts text toward the reply's limit, also text that the adapter still holds itself. */
  spend(length: number): void {
    this.length += length;
    this.onProgress?.(this.length);
    if (this.length <= MAX_REPLY_LENGTH) return;
    throw new ModelError("The model's reply passed 2,000,000 characters.", { retryable: false });
  }

  finish(ending: Omit<ModelReply, "content">): ModelReply {
    const { finish, usage } = ending;
    for (const key of this.open.keys()) this.close(key);
    const content = this.parts.map((part): ReplyPart => {
      if ("type" in part) return part;
      const { args, ...call } = part;
      // No arguments at all is a whole call only if the reply was not cut short just there.
      const input = args.trim() === "" && finish === "stop" ? {} : inputOf(args);
      return { type: "tool_call", ...call, input };
    });
    const answered = content.some((part) => part.type === "tool_call" || (part.type === "text" && part.text));
    if (answered || finish !== "stop") return { content, ...ending };
    throw new ModelError(EMPTY_REPLY, { retryable: true, usage });
  }

  private start(key: string, type: Prose["type"]) {
    const part: Prose = { type, text: "" };
    const entry = { part, index: this.parts.push(part) - 1, held: "" };
    this.open.set(key, entry);
    return entry;
  }

  private append({ part, index }: { part: Prose; index: number }, piece: string): void {
    if (piece === "") return;
    this.spend(piece.length);
    const text = piece.toWellFormed();
    part.text += text;
    this.onDelta({ part: index, kind: part.type, text });
  }
}

/** Parses a call's arguments. Those too large for a frame stay text, or no client could ever read their session. */
function inputOf(args: string): object | string {
  const { depth, values } = shapeOf(args);
  return depth > LIMITS.frameDepth / 2 || values > LIMITS.callValues ? args : (parseObject(args) ?? args);
}

function merge(known: ProviderData | undefined, added: ProviderData): ProviderData {
  const merged = Object.entries(added).map(([name, data]) => [name, { ...known?.[name], ...data }]);
  return { ...known, ...Object.fromEntries(merged) };
}
