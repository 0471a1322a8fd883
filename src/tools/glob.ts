import { isAbsolute, join } from "node:path";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { realDirectory } from "../platform/real-path.ts";
import { Path, shortName } from "./files/path.ts";
import { ripgrep } from "./files/ripgrep.ts";

const Input = z.object({
  pattern: Path.min(1).describe(
    "Such as src/**/*.ts or /var/log/*.log. With no slash, it matches at any depth.",
  ),
  path: Path.nullish().describe("The directory to search. Default: the working directory."),
});

export const glob = defineTool({
  name: "glob",
  description: "Find files by name.",
  input: Input,
  effects: (input) => [{ kind: "read", path: split(input).base }],
  run(input, { resolve, mayRead, directory, signal }) {
    const { base, rest } = split(input);
    const root = realDirectory(resolve(base));
    const depth =
      rest.startsWith("/") && !/\*\*|\{/.test(rest) ? [`--max-depth=${rest.split("/").length - 1}`] : [];
    return ripgrep({
      directory: root,
      signal,
      args: ["--files", `--glob=${rest}`, "--glob=!.git", ...depth],
      record: /^([^\0]*)\0/,
      show: ([, file = ""]) =>
        mayRead(join(root, file)) ? shortName(join(root, file), directory) : undefined,
    });
  },
});

/** The directories before a pattern's first wildcard are where the search starts, and so what the gate judges. */
function split({ pattern, path }: z.infer<typeof Input>): { base: string; rest: string } {
  if (!pattern.includes("/")) return { base: path ?? ".", rest: pattern };
  const fixed = /^[^*?[{]*\//.exec(pattern)?.[0] ?? "";
  const base = isAbsolute(fixed) || fixed.startsWith("~/") ? fixed : join(path ?? ".", fixed);
  return { base, rest: `/${pattern.slice(fixed.length) || "*"}` };
}
