import * as z from "zod";
import { defineTool, type ToolContext } from "../agent/tool.ts";
import { applyChange, previewChange, readForChange } from "./files/change.ts";
import { MaskedFile } from "./files/masked-file.ts";
import { notFound, Path } from "./files/path.ts";
import { replaceText } from "./files/replace-text.ts";

const Input = z.object({
  path: Path,
  old_text: z.string().min(1).describe("The exact text to replace. It must be in the file just once."),
  new_text: z.string(),
  replace_all: z.boolean().nullish().describe("Replace old_text wherever it is."),
});

export const fileEdit = defineTool({
  name: "file_edit",
  description: "Replace text in a file. Its line endings, encoding, owner and mode are kept.",
  input: Input,
  effects: ({ path }) => [
    { kind: "write", path },
    { kind: "read", path },
  ],
  preview: (input, context) => previewChange(plan(input, context)),
  run(input, context) {
    const change = plan(input, context);
    applyChange(change);
    return `Edited ${change.path} in ${change.count === 1 ? "one place" : `${change.count} places`}.`;
  },
});

function plan(input: z.infer<typeof Input>, { resolve, mayRead, masker }: ToolContext) {
  const path = resolve(input.path);
  const before = readForChange(path);
  if (!before) throw notFound("file", path, mayRead);
  const masked = new MaskedFile(before, input, masker);
  const { bytes, count } = replaceText(masked.bytes, {
    oldText: masked.translateSought(input.old_text),
    newText: masked.translate(input.new_text),
    everywhere: input.replace_all ?? false,
  });
  return { path, before, ...masked.finish(bytes), count };
}
