import { fileURLToPath } from "node:url";
import type { ContentBlock, ResourceLink } from "@agentclientprotocol/sdk";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { readLocalAttachments } from "../../client/node/attachments.ts";
import type { LocalAttachment } from "../../client/upload.ts";
import { checkMessage, mentionOf } from "../../protocol/messages.ts";

export interface Message {
  text: string;
  files: LocalAttachment[];
}

/**
 * Only what the person wrote or pointed at goes into the text, where `@`, `/` and `!` mean something.
 * Whatever the editor embeds travels as an attachment.
 */
export function promptOf(blocks: readonly ContentBlock[], local: boolean): Message {
  const parts = blocks.map((block) => partOf(block, local));
  const text = parts
    .map((part) => part.text ?? "")
    .join("")
    .trim();
  const files = parts.flatMap((part) => part.files ?? []);
  checkMessage(text, files.length);
  return { text, files };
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

/** This machine reads a linked one itself, through its gate. Any other is sent a copy. */
function linked({ uri }: ResourceLink, local: boolean): Partial<Message> {
  const url = URL.parse(uri);
  // A mention can start after a space or a bracket, and nothing in an address is one.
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
