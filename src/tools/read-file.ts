import { constants } from "node:fs";
import { open } from "node:fs/promises";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { LIMITS } from "../protocol/limits.ts";
import { noSuchFile, Path, regularFileSize } from "./files/path.ts";
import { showNuls, withRemark } from "./text.ts";

/** Both leave room for the remark. */
const MAX_BYTES = LIMITS.toolOutputBytes - 500;
const MAX_LINES = LIMITS.toolOutputLines - 1;
/** A character takes at most three bytes, so one line always fits. */
const MAX_LINE_LENGTH = 16_000;

export const readFile = defineTool({
  name: "read_file",
  description: "Read a text file. A long one comes in pages, and the result says where the next begins.",
  input: z.object({
    path: Path,
    offset: z.int().nonnegative().nullish().describe("The first line to read, counting from 1."),
    limit: z.int().positive().nullish().describe("How many lines to read."),
  }),
  effects: ({ path }) => [{ kind: "read", path }],
  run: ({ path, offset, limit }, { resolve, signal }) =>
    readLines(resolve(path), offset || 1, limit ?? MAX_LINES, signal),
});

/** As many of these lines as a model is given at once. */
export async function readLines(
  path: string,
  first: number,
  count: number,
  signal?: AbortSignal,
): Promise<string> {
  const last = first + Math.min(count, MAX_LINES) - 1;
  let page = "";
  let bytes = 0;
  let number = 0;
  for await (const line of linesOf(path, signal)) {
    if (++number < first) continue;
    const shown = showNuls(line);
    bytes += Buffer.byteLength(shown);
    if (number > last || bytes > MAX_BYTES) {
      return withRemark(page, `Lines ${first} to ${number - 1}. The file goes on at offset ${number}`);
    }
    page += shown;
  }
  return page || withRemark("", number === 0 ? "The file is empty" : `The file has only ${number} lines`);
}

/** Each line with its ending, in bounded memory however long the file or its lines. */
async function* linesOf(path: string, signal?: AbortSignal): AsyncGenerator<string> {
  if (regularFileSize(path) === undefined) throw noSuchFile(path);
  // Some files under /proc look regular and yet block.
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const decoder = new TextDecoder();
  const cut = (line: string) =>
    line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}[the rest of this line is cut]` : line;
  let partial = "";
  for await (const bytes of file.createReadStream()) {
    signal?.throwIfAborted();
    const lines = (partial + decoder.decode(bytes, { stream: true })).split("\n");
    partial = (lines.pop() ?? "").slice(0, MAX_LINE_LENGTH + 1);
    for (const line of lines) yield `${cut(line)}\n`;
  }
  partial += decoder.decode();
  if (partial) yield cut(partial);
}
