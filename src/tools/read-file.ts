import { isUtf8 } from "node:buffer";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { FarhandError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { ByteReader } from "./files/byte-reader.ts";
import { formatOf, openToRead } from "./files/format.ts";
import { notFound, Path, regularFileSize } from "./files/path.ts";
import { encodingOf, NOT_UTF8, showNuls, withRemark } from "./text.ts";

/** Both leave room for the remarks. */
const MAX_BYTES = LIMITS.toolOutputBytes - 500;
const MAX_LINES = LIMITS.toolOutputLines - 2;
/** A byte is shown as at most three, so one line always fits. */
const MAX_LINE_BYTES = 16_000;
/** How far a page looks for the end of a line that it has cut. */
const MAX_PASSED_BYTES = 16_000_000;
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
  run({ path, offset, limit, column }, { resolve, mayRead, signal }) {
    const file = resolve(path);
    if (regularFileSize(file) === undefined) throw notFound("file", file, mayRead);
    return readPage(file, { first: offset || 1, count: limit ?? MAX_LINES, column: column || 1 }, signal);
  },
});

interface Page {
  first: number;
  count: number;
  /** Where to start in the first line, in bytes of UTF-8 from 1, as grep counts. */
  column: number;
}

/** As many of these lines of a regular file as a model is given at once. */
export async function readPage(path: string, page: Page, signal?: AbortSignal): Promise<string> {
  const chunks = textOf(path, signal);
  try {
    const reader = new ByteReader(chunks);
    const passed = await reader.skipLines(page.first - 1);
    if (!(await reader.hasMore()))
      return withRemark("", passed === 0 ? "The file is empty" : `The file has only ${passed} lines`);
    if (page.column > 1 && !(await reader.skip(page.column - 1)).cut)
      return withRemark("", `Line ${page.first} ends before column ${page.column}`);
    return await fillPage(reader, page);
  } finally {
    await chunks.return();
  }
}

async function fillPage(reader: ByteReader, { first, count, column }: Page): Promise<string> {
  const last = first + Math.min(count, MAX_LINES) - 1;
  let text = "";
  let size = 0;
  let lossy = false;
  let remark: string | undefined;
  for (let number = first; !remark && (await reader.hasMore()); number++) {
    const { bytes, cut } = await reader.read(MAX_LINE_BYTES);
    const next = (number === first ? column : 1) + bytes.length;
    const line =
      showNuls(bytes.toString()) +
      (cut ? `[cut: line ${number} goes on at offset ${number}, column ${next}]\n` : "");
    size += Buffer.byteLength(line);
    if (number > last || size > MAX_BYTES) {
      remark = `Lines ${first} to ${number - 1}. The file goes on at offset ${number}`;
      break;
    }
    text += line;
    lossy ||= !isUtf8(bytes);
    if (cut && (await reader.skip(MAX_PASSED_BYTES)).cut)
      remark = `Line ${number} is over 16 MB long. Any more lines start at offset ${number + 1}`;
  }
  if (lossy) text = withRemark(text, NOT_UTF8);
  return remark ? withRemark(text, remark) : text;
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
