import * as z from "zod";
import { defineTool, type ToolContext } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import { applyChange, type Change, previewChange, readForChange } from "./files/change.ts";
import { MaskedFile } from "./files/masked-file.ts";
import { notFound, Path } from "./files/path.ts";
import { replaceText } from "./files/replace-text.ts";
import { encodeLike, isLegacy } from "./output/text.ts";

const WriteInput = z.object({ path: Path, content: z.string() });

export const fileWrite = defineTool({
  name: "file_write",
  description:
    "Create a file, with its directories, or replace all of its content. To change a part, use file_edit.",
  input: WriteInput,
  effects: ({ path }) => [{ kind: "write", path }],
  preview: (input, context) => previewChange(planWrite(input, context)),
  run(input, context) {
    const change = planWrite(input, context);
    applyChange(change);
    return `${change.before ? "Replaced" : "Created"} ${change.path} (${change.after.length} bytes).`;
  },
});

function planWrite({ path, content }: z.infer<typeof WriteInput>, { resolve, masker }: ToolContext): Change {
  const file = resolve(path);
  const before = readForChange(file);
  if (before && content.includes("\uFFFD") && isLegacy(before)) {
    const message = `${file} is not UTF-8, and writing \uFFFD back would lose the characters that it stands for. Use file_edit, which keeps them.`;
    throw new FarhandError("invalid", message);
  }
  const masked = new MaskedFile(before ?? Buffer.alloc(0), content, masker);
  return { path: file, before, ...masked.finish(encodeLike(masked.bytes, masked.translate(content))) };
}

const EditInput = z.object({
  path: Path,
  old_text: z.string().min(1).describe("The exact text to replace. It must be in the file just once."),
  new_text: z.string(),
  replace_all: z.boolean().nullish().describe("Replace old_text wherever it is."),
});

export const fileEdit = defineTool({
  name: "file_edit",
  description: "Replace text in a file. Its line endings, encoding, owner and mode are kept.",
  input: EditInput,
  effects: ({ path }) => [
    { kind: "write", path },
    { kind: "read", path },
  ],
  preview: (input, context) => previewChange(planEdit(input, context)),
  run(input, context) {
    const change = planEdit(input, context);
    applyChange(change);
    return `Edited ${change.path} in ${change.count === 1 ? "one place" : `${change.count} places`}.`;
  },
});

function planEdit(input: z.infer<typeof EditInput>, { resolve, mayRead, masker }: ToolContext) {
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
