import { statSync } from "node:fs";
import { dirname } from "node:path";
import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { noSuchFile, Path, regularFileSize, shortName } from "./files/path.ts";
import { ripgrep } from "./files/ripgrep.ts";

export const grep = defineTool({
  name: "grep",
  description: "Search the contents of files for a regular expression. Skips binary and git-ignored files.",
  input: z.object({
    pattern: z.string().min(1).max(10_000),
    path: Path.nullish().describe("The file or directory to search. Default: the working directory."),
    include: z.string().nullish().describe("Only files that match this glob, such as *.conf."),
    ignore_case: z.boolean().nullish(),
  }),
  effects: ({ path }) => [{ kind: "read", path: path ?? "." }],
  run({ pattern, path, include, ignore_case }, { resolve, mayRead, directory, signal }) {
    const target = resolve(path ?? ".");
    const inTree = statSync(target, { throwIfNoEntry: false })?.isDirectory();
    if (!inTree && regularFileSize(target) === undefined) throw noSuchFile(target);
    return ripgrep({
      directory: inTree ? target : dirname(target),
      signal,
      args: [
        ...["--line-number", "--with-filename", "--crlf", "--max-columns=300", "--max-columns-preview"],
        ...(include ? [`--glob=${include}`] : []),
        ...(ignore_case ? ["--ignore-case"] : []),
        inTree ? "--glob=!.git" : "--text",
        `--regexp=${pattern}`,
        target,
      ],
      record: /^([^\0]*)\0(\d+:[^\n]*?)\r?\n/,
      show([, file = "", match]) {
        // ripgrep's note on a binary file runs into the next record, whose path is then the last line.
        const found = file.slice(file.lastIndexOf(`\n${target}`) + 1);
        return mayRead(file) && mayRead(found) ? `${shortName(found, directory)}:${match}` : undefined;
      },
    });
  },
});
