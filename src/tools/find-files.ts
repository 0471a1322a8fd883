import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { opendir } from "node:fs/promises";
import { dirname, isAbsolute, join } from "node:path";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { LIMITS } from "../protocol/limits.ts";
import { fullKeyLine } from "../secrets/key-blocks.ts";
import type { Masker } from "../secrets/masker.ts";
import type { ByteReader } from "./files/byte-reader.ts";
import { existingDirectory, notFound, Path, regularFileSize } from "./files/path.ts";
import { type Hit, ripgrep } from "./files/ripgrep.ts";
import { withRemark } from "./output/text.ts";

const PAGE_ENTRIES = 1_500;
/** A page leaves room for the remark after it. */
const PAGE_BYTES = LIMITS.toolOutputBytes - 500;
const MAX_ENTRIES = 100_000;

/** grep shows a longer line from a little before its first match. */
const SHOWN_BYTES = 300;
const BYTES_BEFORE = 100;
/** How much is read on each side of the shown part, so that secrets in it can be recognised. */
const CONTEXT_BYTES = 1_000;
/** ripgrep's line for a file with NULs. No NUL ends its path, so it runs into the path of the next hit. */
const BINARY_NOTE = /: binary file matches \(found "\\0" byte around offset \d+\)\r?\n/;
const ONLY_UNICODE =
  "Letters outside ASCII match only in UTF-8 and UTF-16. For files in a legacy encoding such as Windows-1252, put (?-u:.) in place of each";

export const listDir = defineTool({
  name: "list_dir",
  description: "List the entries of a directory. A directory ends in / and a symbolic link in @.",
  input: z.object({
    path: Path.default("."),
    offset: z.int().nonnegative().nullish().describe("The first entry to list, counting from 1."),
  }),
  effects: ({ path }) => [{ kind: "read", path, names: true }],
  run: ({ path, offset }, { resolve, mayRead }) =>
    listDirectory(existingDirectory(resolve(path), mayRead), offset || 1),
});

/** A page of a directory's entries, in order of name. */
export async function listDirectory(path: string, first = 1): Promise<string> {
  const names: string[] = [];
  let whole = true;
  for await (const entry of await opendir(path, { bufferSize: 1_000 })) {
    whole = names.length < MAX_ENTRIES;
    if (!whole) break;
    names.push(entry.name + (entry.isDirectory() ? "/" : entry.isSymbolicLink() ? "@" : ""));
  }
  if (names.length === 0) return "The directory is empty.";

  const page: string[] = [];
  let bytes = 0;
  for (const name of names.sort().slice(first - 1, first - 1 + PAGE_ENTRIES)) {
    bytes += Buffer.byteLength(name) + 1;
    if (bytes > PAGE_BYTES) break;
    page.push(name);
  }
  const next = first + page.length;
  const remarks = [
    !whole && `It has over ${MAX_ENTRIES} entries, and only that many can be listed. Use glob to find one`,
    whole && page.length < names.length && `It has ${names.length} entries`,
    next <= names.length && `The list goes on at offset ${next}`,
  ].filter(Boolean);
  return remarks.length > 0 ? withRemark(page.join("\n"), remarks.join(". ")) : page.join("\n");
}

const GlobInput = z.object({
  pattern: Path.min(1).describe(
    "Such as src/**/*.ts or /var/log/*.log. With no slash, it matches at any depth.",
  ),
  path: Path.nullish().describe("The directory to search. Default: the working directory."),
});

export const glob = defineTool({
  name: "glob",
  description: "Find files by name. It lists no directories; list_dir does.",
  input: GlobInput,
  effects: (input) => [{ kind: "read", path: splitPattern(input).base, names: true }],
  run(input, context) {
    const { base, rest } = splitPattern(input);
    const root = existingDirectory(context.resolve(base), context.mayRead);
    const depth = rest.startsWith("/") && !/\*\*|\{/.test(rest) ? rest.split("/").length - 1 : undefined;
    return ripgrep({ within: { root, glob: rest, depth }, args: ["--files"], hitsIn: filesIn }, context);
  },
});

async function* filesIn(output: ByteReader): AsyncGenerator<Hit> {
  while (await output.hasMore()) {
    const { bytes } = await output.read(Number.POSITIVE_INFINITY, 0);
    if (bytes.at(-1) === 0) yield { file: bytes.subarray(0, -1).toString(), detail: "" };
  }
}

/** The directories before a pattern's first wildcard are where the search starts, and so what the gate judges. */
function splitPattern({ pattern, path }: z.infer<typeof GlobInput>): { base: string; rest: string } {
  if (!pattern.includes("/")) return { base: path ?? ".", rest: pattern };
  const fixed = /^[^*?[{]*\//.exec(pattern)?.[0] ?? "";
  const base = isAbsolute(fixed) || fixed.startsWith("~/") ? fixed : join(path ?? ".", fixed);
  return { base, rest: `/${pattern.slice(fixed.length) || "*"}` };
}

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
