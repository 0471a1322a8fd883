import { FarhandError } from "../../base/errors.ts";
import { type Attachment, checkAttachments, type Upload } from "../../protocol/attachments.ts";
import type { ContentPart } from "../../protocol/events.ts";
import { typedCommand } from "../../protocol/messages.ts";
import { contentOf } from "../attachments/content.ts";
import { wholeUpload } from "../attachments/uploads.ts";
import type { PathGate } from "../gate/path-gate.ts";
import type { Expansion } from "../sessions/turn-queue.ts";
import type { Invocation } from "./built-ins.ts";
import { invokeCommand } from "./commands.ts";
import type { FileSearch } from "./file-search.ts";
import { expandMentions } from "./mentions.ts";

interface Written {
  text: string;
  attachments: Upload[];
  typed: boolean;
}

/** Turns a message into what the model will read. Only the typed text is searched for mentions, never a file's. */
export async function expandMessage(
  { text, attachments: uploads, typed }: Written,
  gate: PathGate,
  files: FileSearch,
): Promise<Expansion & Pick<Invocation, "builtIn">> {
  if (typedCommand(text) !== undefined) return {};
  checkAttachments(uploads);
  const { prompt, builtIn } = (typed ? invokeCommand(text, gate) : undefined) ?? { prompt: text };
  if (prompt === undefined) {
    if (uploads.length > 0) throw new FarhandError("invalid", `/${builtIn?.name} takes no attachments.`);
    return { builtIn, content: [] };
  }

  const content: ContentPart[] = prompt.trim() ? [{ type: "text", text: prompt }] : [];
  const expanded = typed ? await expandMentions(text, gate) : [];
  content.push(...expanded.flatMap(({ parts }) => parts));
  const used = expanded.flatMap(({ mention, path }) => (mention.problem ? [] : path));
  if (used.length > 0) files.remember(gate.situation.directory, used);

  const attachments: Attachment[] = [];
  for (const upload of uploads) {
    const { parts, ...taken } = await contentOf(
      wholeUpload(gate.situation.ownFiles, upload),
      upload.name,
      upload.bytes,
      gate.machine.masker,
    );
    content.push(...parts);
    attachments.push({ ...upload, ...taken });
  }
  if (prompt === text && expanded.length + attachments.length === 0) return {};
  return {
    builtIn,
    content,
    ...(expanded.length > 0 && { mentions: expanded.map(({ mention }) => mention) }),
    ...(attachments.length > 0 && { attachments }),
  };
}
