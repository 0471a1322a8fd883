import { existsSync, statSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { basename } from "node:path";
import { note } from "../../agent/context.ts";
import { messageOf } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { absolutePath } from "../../config/paths.ts";
import { makeParentFolder } from "../../platform/files.ts";
import { checkAttachments, type Mention } from "../../protocol/attachments.ts";
import type { ContentPart } from "../../protocol/events.ts";
import { formatOfFile } from "../../tools/files/format.ts";
import { regularFileSize } from "../../tools/files/path.ts";
import { listDirectory } from "../../tools/list-dir.ts";
import { readPage } from "../../tools/read-file.ts";
import { contentOf, fileText } from "../attachments/content.ts";
import { uploadPath } from "../attachments/uploads.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { locatePath } from "../gate/policy.ts";

const MAX_MENTIONS = 20;
const MAX_CANDIDATES = 200;

/** Code is matched too, so as to be passed over: an `@` in it was pasted, and not meant. */
const CODE_OR_MENTION =
  /^```[\s\S]*?^```|`[^`\n]{1,1000}`|(?<![^\s(])@(?:"([^"\n]{1,1000})"(#\S{1,30})?|([^\s"]{1,1000}))/gm;
const SENTENCE_END = /[.,;:!?)'\]]{1,5}$/;
const RANGE = /^(.+)#L?(\d{1,9})(?:-L?(\d{1,9}))?$/;

interface Named {
  typed: string;
  path: string;
  lines?: [first: number, last: number];
}

export interface Expanded {
  mention: Mention;
  /** Without its range. */
  path: string;
  parts: ContentPart[];
}

/** Reads what a person's text mentions. A word such as `@Override`, which names no file, stays a word. */
export async function expandMentions(text: string, gate: PathGate): Promise<Expanded[]> {
  const words = [...text.matchAll(CODE_OR_MENTION)].flatMap(
    ([, quoted, range = "", bare]) => bare ?? (quoted ? quoted + range : []),
  );
  const found = [...new Set(words)].slice(0, MAX_CANDIDATES).flatMap((word) => meaningOf(word, gate) ?? []);
  const expanded: Expanded[] = [];
  for (const named of new Map(found.map((one) => [one.typed, one])).values()) {
    const { typed, path } = named;
    try {
      if (expanded.length >= MAX_MENTIONS) throw new Error(`A message can mention ${MAX_MENTIONS} files.`);
      expanded.push({ mention: { path: typed }, path, parts: await read(named, gate) });
    } catch (error) {
      const problem = messageOf(error);
      const parts: ContentPart[] = [{ type: "text", text: note(`@${typed} was left out. ${problem}`) }];
      expanded.push({ mention: { path: typed, problem }, path, parts });
    }
  }
  return expanded;
}

/** What the caller may not read is refused whether or not it is there, so that the answer tells nothing. */
function meaningOf(word: string, gate: PathGate): Named | undefined {
  const readings = [word, word.replace(SENTENCE_END, "")].flatMap((typed): Named[] => {
    const [, path, first, last = first] = RANGE.exec(typed) ?? [];
    return [
      { typed, path: typed },
      ...(path ? [{ typed, path, lines: [Number(first), Number(last)] } satisfies Named] : []),
    ];
  });
  const { directory } = gate.situation;
  const valid = readings.filter(({ path }) => path !== "");
  return (
    valid.find(({ path }) => gate.wouldRead(path) && existsSync(absolutePath(path, directory))) ??
    valid.findLast(({ path }) => /[./]/.test(path) && gate.wouldRead(path) === false)
  );
}

async function read({ typed, path, lines }: Named, gate: PathGate): Promise<ContentPart[]> {
  const { directory, ownFiles } = gate.situation;
  const access = locatePath("read", path, directory);
  gate.pass("mention", access);
  if (statSync(access.path).isDirectory()) return [fileText(typed, await listDirectory(access.path))];
  const bytes = regularFileSize(access.path) ?? 0;
  const format = await formatOfFile(access.path);
  if (format.type === "binary") throw new Error(`It is ${format.description}`);
  if (format.type === "text") {
    const [first, last] = lines?.toSorted((a, b) => a - b) ?? [1, Number.POSITIVE_INFINITY];
    const from = Math.max(1, first ?? 1);
    const page = { first: from, count: (last ?? from) - from + 1, column: 1 };
    return [fileText(typed, await readPage(access.path, page, gate.machine.masker))];
  }
  // The model must go on seeing what was meant, whatever becomes of the file.
  const upload = { id: randomId(), name: basename(access.path), bytes };
  checkAttachments([upload]);
  const copy = uploadPath(ownFiles, upload);
  makeParentFolder(copy);
  await copyFile(access.path, copy);
  const { parts, problem } = await contentOf(copy, typed, bytes, gate.machine.masker);
  if (problem) throw new Error(problem);
  return parts;
}
