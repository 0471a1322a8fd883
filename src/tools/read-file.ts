import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { KEY_LINES } from "../secrets/key-blocks.ts";
import type { Masker } from "../secrets/masker.ts";
import { ByteReader } from "./files/byte-reader.ts";
import { formatOf, openToRead } from "./files/format.ts";
import { notFound, Path, regularFileSize } from "./files/path.ts";
import { encodingOf, NOT_UTF8, showNuls, withRemark, withRemarks } from "./output/text.ts";

/** A page's limits, which leave room for the remarks. */
const MAX_BYTES = LIMITS.toolOutputBytes - 500;
const MAX_LINES = LIMITS.toolOutputLines - 2;
/** A byte is shown as at most three, so one line always fits. */
const MAX_LINE_BYTES = 16_000;
/** How far a page looks for the end of a line that it has cut. */
const MAX_PASSED_BYTES = 16_000_000;
/** How much is read around a page to recognise its secrets: the lines of a private key, or the rest of a value. */
const CONTEXT_LINES = KEY_LINES;
const CONTEXT_BYTES = 4_000;
const CHUNK_BYTES = 256 * 1024;

export const readFile = defineTool({
  name: "read_file",
  description: "Read a text file. A long one comes in pages, and the result says where the next begins.",
  input: z.object({
    path: Path,
    offset: z.int().nonnegative().nullish().describe("The first line to read, counting from 1."),
    limit: z.int().positive().nullish().describe("How many lines to read."),
    column: z.int().nonnegative().nullish().describe("For a very long line: the byte of it to start at."),
  }),
  effects: ({ path }) => [{ kind: "read", path }],
  run({ path, offset, limit, column }, { resolve, mayRead, masker, signal }) {
    const file = resolve(path);
    if (regularFileSize(file) === undefined) throw notFound("file", file, mayRead);
    const page = { first: offset || 1, count: limit ?? MAX_LINES, column: column || 1 };
    return readPage(file, page, masker, signal);
  },
});

interface Page {
  first: number;
  count: number;
  /** Where to start in the first line, in bytes of UTF-8 from 1, as grep counts. */
  column: number;
}

interface Line {
  bytes: Buffer;
  /** The line goes on. */
  cut: boolean;
  /** What comes next in a line that is cut. */
  beyond: string;
  /** Its end was not found, so no line after it was read. */
  endless: boolean;
}

/** As many of these lines of a regular file as a model is given at once, with its secrets masked. */
export async function readPage(
  path: string,
  page: Page,
  masker: Masker,
  signal?: AbortSignal,
): Promise<string> {
  const chunks = textOf(path, signal);
  try {
    const reader = new ByteReader(chunks);
    let passed = await reader.skipLines(Math.max(0, page.first - 1 - CONTEXT_LINES));
    let before = "";
    for (; passed < page.first - 1 && (await reader.hasMore()); passed++) {
      const { bytes, cut } = await reader.read(CONTEXT_BYTES);
      if (cut) await reader.skipLines(1);
      before += cut ? "\n" : bytes.toString();
    }
    if (!(await reader.hasMore()))
      return withRemark("", passed === 0 ? "The file is empty" : `The file has only ${passed} lines`);
    if (page.column > 1) {
      const { bytes, cut } = await reader.skipKeeping(page.column - 1, CONTEXT_BYTES);
      if (!cut) return withRemark("", `Line ${page.first} ends before column ${page.column}`);
      before += bytes.toString();
    }
    const lines = await readLines(reader, Math.min(page.count, MAX_LINES));
    const parts = lines.flatMap(({ bytes, beyond }) => [bytes.toString(), beyond]);
    const masked = masker.maskParts([before, ...parts]).filter((_, index) => index % 2 === 1);
    return fillPage(lines, masked, page);
  } finally {
    await chunks.return();
  }
}

/** Reads until it has more than a page holds, which shows that the file goes on. */
async function readLines(reader: ByteReader, count: number): Promise<Line[]> {
  const lines: Line[] = [];
  for (let size = 0; lines.length <= count && size <= MAX_BYTES && (await reader.hasMore()); ) {
    const { bytes, cut } = await reader.read(MAX_LINE_BYTES);
    const rest = cut ? await reader.read(CONTEXT_BYTES) : undefined;
    const endless = rest?.cut === true && (await reader.skip(MAX_PASSED_BYTES)).cut;
    lines.push({ bytes, cut, beyond: rest ? `${rest.bytes}\n` : "", endless });
    size += bytes.length;
    if (endless) break;
  }
  return lines;
}

function fillPage(lines: Line[], masked: string[], { first, count, column }: Page): string {
  const last = first + Math.min(count, MAX_LINES) - 1;
  let text = "";
  let size = 0;
  let lossy = false;
  let remark: string | undefined;
  for (const [index, { bytes, cut, endless }] of lines.entries()) {
    const number = first + index;
    const next = (number === first ? column : 1) + bytes.length;
    const shown = showNuls(masked[index] ?? "");
    const line = shown + (cut ? `[cut: line ${number} goes on at offset ${number}, column ${next}]\n` : "");
    // A mask can be shorter than its secret, and the lines were read by their own size.
    size += Math.max(Buffer.byteLength(line), bytes.length);
    if (number > last || (size > MAX_BYTES && index > 0)) {
      remark = `Lines ${first} to ${number - 1}. The file goes on at offset ${number}`;
      break;
    }
    text += line;
    lossy ||= !isUtf8(bytes);
    if (endless) remark = `Line ${number} is over 16 MB long. Any more lines start at offset ${number + 1}`;
  }
  return withRemarks(text, [lossy && NOT_UTF8, remark]);
}

/** A text file as UTF-8 with no byte order mark. Throws if it is not text. */
async function* textOf(path: string, signal?: AbortSignal): AsyncGenerator<Buffer, void> {
  const file = await openToRead(path);
  let utf16: InstanceType<typeof TextDecoder> | undefined;
  let begun = false;
  for await (let bytes of file.createReadStream({ highWaterMark: CHUNK_BYTES })) {
    signal?.throwIfAborted();
    if (!begun) {
      const format = formatOf(bytes, path);
      if (format.type !== "text") throw new FarhandError("invalid", `${path} is ${format.description}`);
      if (encodingOf(bytes) !== "utf-8") utf16 = new TextDecoder(encodingOf(bytes));
      else if (bytes.toString("utf8", 0, 3) === "\uFEFF") bytes = bytes.subarray(3);
      begun = true;
    }
    yield utf16 ? Buffer.from(utf16.decode(bytes, { stream: true })) : bytes;
  }
}
