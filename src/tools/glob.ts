import { isAbsolute, join } from "node:path";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import type { ByteReader } from "./files/byte-reader.ts";
import { existingDirectory, Path } from "./files/path.ts";
import { type Hit, ripgrep } from "./files/ripgrep.ts";

const Input = z.object({
  pattern: Path.min(1).describe(
    "Such as src/**/*.ts or /var/log/*.log. With no slash, it matches at any depth.",
  ),
  path: Path.nullish().describe("The directory to search. Default: the working directory."),
});

export const glob = defineTool({
  name: "glob",
  description: "Find files by name. It lists no directories; list_dir does.",
  input: Input,
  effects: (input) => [{ kind: "read", path: split(input).base, names: true }],
  run(input, context) {
    const { base, rest } = split(input);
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
function split({ pattern, path }: z.infer<typeof Input>): { base: string; rest: string } {
  if (!pattern.includes("/")) return { base: path ?? ".", rest: pattern };
  const fixed = /^[^*?[{]*\//.exec(pattern)?.[0] ?? "";
  const base = isAbsolute(fixed) || fixed.startsWith("~/") ? fixed : join(path ?? ".", fixed);
  return { base, rest: `/${pattern.slice(fixed.length) || "*"}` };
}
