import { opendir } from "node:fs/promises";
import * as z from "zod";
import { clipOutput } from "../agent/clip.ts";
import { defineTool } from "../agent/tool.ts";
import { realDirectory } from "../platform/real-path.ts";
import { Path } from "./files/path.ts";
import { withRemark } from "./text.ts";

const MAX_ENTRIES = 1_500;

export const listDir = defineTool({
  name: "list_dir",
  description: "List the entries of a directory. A directory ends in / and a symbolic link in @.",
  input: z.object({ path: Path.default(".") }),
  effects: ({ path }) => [{ kind: "read", path }],
  run: ({ path }, { resolve }) => listDirectory(resolve(path)),
});

export async function listDirectory(path: string): Promise<string> {
  const names: string[] = [];
  const listing = () => clipOutput(names.sort().join("\n"));
  for await (const entry of await opendir(realDirectory(path))) {
    if (names.length === MAX_ENTRIES) return withRemark(listing(), "There are more. Use glob to narrow them");
    names.push(entry.name + (entry.isDirectory() ? "/" : entry.isSymbolicLink() ? "@" : ""));
  }
  return listing() || "The directory is empty.";
}
