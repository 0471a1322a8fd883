import { existsSync, statSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { basename } from "node:path";
import { note } from "../../agent/context.ts";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { absolutePath } from "../../config/paths.ts";
import { makeParentFolder } from "../../platform/files.ts";
import type { Attachment, ContentPart, Mention, Upload } from "../../protocol/events.ts";
import { checkAttachments, typedCommand } from "../../protocol/messages.ts";
import { formatOfFile } from "../../tools/files/format.ts";
import { regularFileSize } from "../../tools/files/path.ts";
import { listDirectory } from "../../tools/find-files.ts";
import { readPage } from "../../tools/read-file.ts";
import { contentOf, fileText, uploadPath, wholeUpload } from "../attachments/attachments.ts";
import { locatePath } from "../gate/judge.ts";
import type { PathGate } from "../gate/path-gate.ts";
import type { Expansion } from "../sessions/turn-queue.ts";
import { type Invocation, invokeCommand } from "./commands.ts";
import type { FileSearch } from "./file-search.ts";

const MAX_MENTIONS = 20;
const MAX_CANDIDATES = 200;

/** Code is matched too, so as to be passed over: an `@` in it was pasted, and not meant. */
const CODE_OR_MENTION =
  /^```[\s\S]*?^```|`[^`\n]{1,1000}`|(?<![^\s(])@(?:"([^"\n]{1,1000})"(#\S{1,30})?|([^\s"]{1,1000}))/gm;
const SENTENCE_END = /[.,;:!?)'\]]{1,5}$/;
const RANGE = /^(.+)#L?(\d{1,9})(?:-L?(\d{1,9}))?$/;

/** Turns a message into what the model will read. Only the typed text is searched for mentions, never a file's. */
export async function expandMessage(
  { text, attachments: uploads, typed }: { text: string; attachments: Upload[]; typed: boolean },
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
    const path = wholeUpload(gate.situation.ownFiles, upload);
    const { parts, ...taken } = await contentOf(path, upload, gate.machine.masker);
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

interface MentionedFile {
  typed: string;
  path: string;
  /** The first and last lines, in either order. */
  lines: number[];
}

interface Expanded {
  mention: Mention;
  /** The path without its range of lines. */
  path: string;
  parts: ContentPart[];
}

/** Reads what a person's text mentions. A word such as `@Override`, which names no file, stays a word. */
async function expandMentions(text: string, gate: PathGate): Promise<Expanded[]> {
  const words = [...text.matchAll(CODE_OR_MENTION)].flatMap(
    ([, quoted, range = "", bare]) => bare ?? (quoted ? quoted + range : []),
  );
  const found = [...new Set(words)].slice(0, MAX_CANDIDATES).flatMap((word) => fileNamedBy(word, gate) ?? []);
  const expanded: Expanded[] = [];
  for (const named of new Map(found.map((one) => [one.typed, one])).values()) {
    const { typed, path } = named;
    try {
      if (expanded.length >= MAX_MENTIONS) throw new Error(`A message can mention ${MAX_MENTIONS} files.`);
      expanded.push({ mention: { path: typed }, path, parts: await readMention(named, gate) });
    } catch (error) {
      const problem = messageOf(error);
      const parts: ContentPart[] = [{ type: "text", text: note(`@${typed} was left out. ${problem}`) }];
      expanded.push({ mention: { path: typed, problem }, path, parts });
    }
  }
  return expanded;
}

/** A path that the caller may not read counts whether or not it exists, so that the refusal tells nothing. */
function fileNamedBy(word: string, gate: PathGate): MentionedFile | undefined {
  const readings = [word, word.replace(SENTENCE_END, "")].flatMap((typed): MentionedFile[] => {
    const [, path, first, last = first] = RANGE.exec(typed) ?? [];
    const whole = { typed, path: typed, lines: [1, Number.POSITIVE_INFINITY] };
    return path ? [whole, { typed, path, lines: [Number(first), Number(last)] }] : [whole];
  });
  const { directory } = gate.situation;
  const valid = readings.filter(({ path }) => path !== "");
  return (
    valid.find(({ path }) => gate.wouldRead(path) && existsSync(absolutePath(path, directory))) ??
    valid.findLast(({ path }) => /[./]/.test(path) && gate.wouldRead(path) === false)
  );
}

async function readMention({ typed, path, lines }: MentionedFile, gate: PathGate): Promise<ContentPart[]> {
  const { directory, ownFiles } = gate.situation;
  const access = locatePath("read", path, directory);
  gate.pass("mention", access);
  if (statSync(access.path).isDirectory()) return [fileText(typed, await listDirectory(access.path))];
  const bytes = regularFileSize(access.path) ?? 0;
  const format = await formatOfFile(access.path);
  if (format.type === "binary") throw new Error(`It is ${format.description}`);
  if (format.type === "text") {
    const first = Math.max(1, Math.min(...lines));
    const page = { first, count: Math.max(...lines) - first + 1, column: 1 };
    return [fileText(typed, await readPage(access.path, page, gate.machine.masker))];
  }
  // The file is copied, so that the model goes on seeing what was meant whatever becomes of it.
  const upload = { id: randomId(), name: basename(access.path), bytes };
  checkAttachments([upload]);
  const copy = uploadPath(ownFiles, upload);
  makeParentFolder(copy);
  await copyFile(access.path, copy);
  const { parts, problem } = await contentOf(copy, { ...upload, name: typed }, gate.machine.masker);
  if (problem) throw new Error(problem);
  return parts;
}
