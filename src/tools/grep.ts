import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { fullKeyLine } from "../secrets/key-blocks.ts";
import type { Masker } from "../secrets/masker.ts";
import type { ByteReader } from "./files/byte-reader.ts";
import { notFound, Path, regularFileSize } from "./files/path.ts";
import { type Hit, ripgrep } from "./files/ripgrep.ts";

/** A longer line is shown from a little before its first match. */
const SHOWN_BYTES = 300;
const BYTES_BEFORE = 100;
/** What is read on each side of that, only to tell what in it is secret. */
const CONTEXT_BYTES = 1_000;
/** ripgrep's line for a file with NULs. No NUL ends its path, so it runs into the path of the next hit. */
const BINARY_NOTE = /: binary file matches \(found "\\0" byte around offset \d+\)\r?\n/;
const ONLY_UNICODE =
  "Letters outside ASCII match only in UTF-8 and UTF-16. For files in a legacy encoding such as Windows-1252, put (?-u:.) in place of each";

export const grep = defineTool({
  name: "grep",
  description:
    "Search the contents of files for a regular expression. Compressed files are searched too; git-ignored ones only if nothing else matches.",
  input: z.object({
    pattern: z.string().min(1).max(10_000),
    path: Path.nullish().describe("The file or directory to search. Default: the working directory."),
    include: z.string().nullish().describe("Only files that match this glob, such as *.conf."),
    ignore_case: z.boolean().nullish(),
  }),
  effects: ({ path }) => [{ kind: "read", path: path ?? "." }],
  run({ pattern, path, include, ignore_case }, context) {
    const target = context.resolve(path ?? ".");
    const inTree = statSync(target, { throwIfNoEntry: false })?.isDirectory();
    if (!inTree && regularFileSize(target) === undefined) throw notFound("file", target, context.mayRead);
    const args = [
      ...["--line-number", "--column", "--with-filename", "--crlf", "--search-zip"],
      ...(ignore_case ? ["--ignore-case"] : []),
      inTree ? "--binary" : "--text",
      `--regexp=${pattern}`,
      target,
    ];
    const within = inTree ? { root: target, glob: include ?? undefined } : { folder: dirname(target) };
    const ifNothing = /\P{ASCII}/u.test(pattern) ? ONLY_UNICODE : undefined;
    return ripgrep(
      { within, args, hitsIn: (output) => matchesIn(output, context.masker), ifNothing },
      context,
    );
  },
});

/** Reads ripgrep's records, which are PATH, a NUL, and LINE:COLUMN:TEXT. */
async function* matchesIn(output: ByteReader, masker: Masker): AsyncGenerator<Hit> {
  const field = async (delimiter: string) =>
    (await output.read(Number.POSITIVE_INFINITY, delimiter.charCodeAt(0))).bytes.toString();
  while (await output.hasMore()) {
    const files = (await field("\0")).split(BINARY_NOTE);
    const last = files.pop() ?? "";
    for (const file of files)
      yield { file, detail: ": matches, but has binary data. Search it alone for the lines" };
    if (!last.endsWith("\0")) return;

    const line = Number.parseInt(await field(":"), 10);
    const column = Number.parseInt(await field(":"), 10);
    // A search that is stopped may end in the middle of a record.
    if (!(await output.hasMore())) return;
    const skipped = column > SHOWN_BYTES - BYTES_BEFORE ? column - 1 - BYTES_BEFORE : 0;
    const before = skipped > 0 ? (await output.skipKeeping(skipped, CONTEXT_BYTES)).bytes : "";
    const { bytes, cut } = await output.read(SHOWN_BYTES);
    const after = cut ? await output.read(CONTEXT_BYTES) : undefined;
    if (after?.cut) await output.skip(Number.POSITIVE_INFINITY);
    const shown = bytes.toString().replace(/\r?\n$/, "");
    // A line of a private key comes here without the markers around it.
    const keyLine = fullKeyLine(shown);
    const masked = keyLine
      ? shown.replace(keyLine, masker.maskOf(keyLine))
      : masker.maskParts([`${before}`, shown, `${after?.bytes ?? ""}`])[1];
    const text = `${skipped > 0 ? "…" : ""}${masked}${cut ? "…" : ""}`;
    const where = skipped > 0 || cut ? ` [a long line; its first match is at column ${column}]` : "";
    yield { file: last.slice(0, -1), detail: `:${line}:${text}${where}`, lossy: !isUtf8(bytes) };
  }
}
