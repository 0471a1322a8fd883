import { fileURLToPath } from "node:url";
import type { ContentBlock, ResourceLink, StopReason } from "@agentclientprotocol/sdk";
import { deferred, pause } from "../../base/async.ts";
import { FarhandError, isKind } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { readLocalAttachments } from "../../client/node/attachments.ts";
import type { ClientSession, LocalAttachment } from "../../client/session.ts";
import { TurnReport } from "../../client/turn.ts";
import { INTERRUPTED } from "../../present/events.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { mentionOf } from "../../protocol/messages.ts";

/** How long a machine gets to confirm a stop, before the editor is let go. */
const GRACE_MS = 4_000;

/** One prompt of the editor's, from its sending to the end of its turn. */
export class PromptTurn {
  readonly id = randomId();
  private readonly report: TurnReport;
  private readonly end = deferred<StopReason>();
  private readonly over = new AbortController();
  private readonly cancelled = new AbortController();
  private sent?: Promise<unknown>;
  private failure?: FarhandError;

  /** `closing` aborts when the session is no longer followed. */
  constructor(
    private readonly session: ClientSession,
    private readonly closing: AbortSignal,
  ) {
    this.report = new TurnReport(session.id, this.id);
  }

  /** `withUnlock` runs the sending, and again if the machine wanted its password. */
  run(message: Message, withUnlock: <T>(send: () => Promise<T>) => Promise<T>): Promise<StopReason> {
    const { signal } = this.cancelled;
    this.sent = withUnlock(() => this.session.send({ ...message, id: this.id, typed: true }, signal)).then(
      (seq) => seq === undefined && this.end.resolve("cancelled"),
      // A cancelled message that may have arrived is left to `cancel`, which warns if the stop isn't confirmed.
      (error) => (signal.aborted && isKind(error, "lost")) || this.fail(error),
    );
    return this.end.promise.finally(() => this.over.abort());
  }

  hear(event: SessionEvent): void {
    for (const step of this.report.translate(event)) {
      if (step.type === "error") this.failure = FarhandError.from(step);
      if (step.type !== "done") continue;
      if (step.status === "interrupted") this.fail(this.failure ?? new FarhandError("lost", INTERRUPTED));
      else if (step.status === "error" || (step.status === "cancelled" && this.failure))
        this.fail(this.failure ?? new FarhandError("internal", "The turn failed."));
      else
        this.end.resolve(step.status === "ok" && !this.cancelled.signal.aborted ? "end_turn" : "cancelled");
    }
  }

  /** ACP has a cancelled prompt end as cancelled, whatever else went wrong. */
  fail(error: unknown): void {
    if (this.cancelled.signal.aborted) this.end.resolve("cancelled");
    else this.end.reject(error);
  }

  /** Stops the turn. False: the machine has not confirmed that in time, and the stop is retried until it gets through. */
  async cancel(): Promise<boolean> {
    this.cancelled.abort();
    // A stop that arrived before the message would stop nothing.
    this.sent
      ?.then(() => this.session.cancelWhenReachable(this.id, this.closing))
      .catch((error) => this.fail(error));
    await pause(GRACE_MS, this.over.signal);
    return this.over.signal.aborted;
  }
}

interface Message {
  text: string;
  files: LocalAttachment[];
}

/**
 * Only what the person wrote or pointed at goes into the text, where `@`, `/` and `!` mean something.
 * Whatever the editor embeds travels as an attachment.
 */
export function toMessage(blocks: readonly ContentBlock[], local: boolean): Message {
  const parts = blocks.map((block) => partOf(block, local));
  const text = parts
    .map((part) => part.text ?? "")
    .join("")
    .trim();
  return { text, files: parts.flatMap((part) => part.files ?? []) };
}

function partOf(block: ContentBlock, local: boolean): Partial<Message> {
  switch (block.type) {
    case "text":
      return { text: block.text };
    case "resource_link":
      return linked(block, local);
    case "image":
      return attached(`image.${block.mimeType.split("/")[1] ?? "png"}`, Buffer.from(block.data, "base64"));
    case "resource": {
      const { resource } = block;
      const name = URL.parse(resource.uri)?.pathname.split("/").findLast(Boolean) ?? "context";
      return attached(name, "text" in resource ? resource.text : Buffer.from(resource.blob, "base64"));
    }
    default:
      throw new FarhandError("unsupported", `Farhand takes no ${block.type} in a prompt.`);
  }
}

/** This machine reads a linked file itself, through its gate. Any other machine is sent a copy. */
function linked({ uri }: ResourceLink, local: boolean): Partial<Message> {
  const url = URL.parse(uri);
  // Spaces and brackets are escaped, so that no part of an address is taken for a mention.
  if (url?.protocol !== "file:")
    return { text: ` <${uri.replace(/\s/g, encodeURI).replaceAll("(", "%28")}> ` };
  const path = fileURLToPath(url);
  if (!local) {
    const files = readLocalAttachments([path]);
    return { text: labelOf(files), files };
  }
  const [, first, last = first] = /^#L(\d+)(?:[:-]L?(\d+))?$/.exec(url.hash) ?? [];
  return { text: ` ${mentionOf(path)}${first ? `#${first}-${last}` : ""} ` };
}

function attached(name: string, bytes: string | Buffer<ArrayBuffer>): Message {
  const content = new Blob([bytes]);
  const files = [{ id: randomId(), name, bytes: content.size, content }];
  return { text: labelOf(files), files };
}

/** Keeps an attachment's place in the sentence. */
function labelOf(files: readonly LocalAttachment[]): string {
  return files.map(({ name }) => `[${name.replaceAll("@", "%40")}]`).join("");
}
