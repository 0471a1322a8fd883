import { opendir } from "node:fs/promises";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { LIMITS } from "../protocol/limits.ts";
import { existingDirectory, Path } from "./files/path.ts";
import { withRemark } from "./output/text.ts";

const PAGE_ENTRIES = 1_500;
/** It leaves room for the remark. */
const PAGE_BYTES = LIMITS.toolOutputBytes - 500;
const MAX_ENTRIES = 100_000;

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
