import * as z from "zod";
import { defineTool, type ToolContext } from "../agent/tool.ts";
import { FarhandError } from "../base/errors.ts";
import { applyChange, type Change, previewChange, readForChange } from "./files/change.ts";
import { MaskedFile } from "./files/masked-file.ts";
import { Path } from "./files/path.ts";
import { encodeLike, isLegacy } from "./output/text.ts";

const Input = z.object({ path: Path, content: z.string() });

export const fileWrite = defineTool({
  name: "file_write",
  description:
    "Create a file, with its directories, or replace all of its content. To change a part, use file_edit.",
  input: Input,
  effects: ({ path }) => [{ kind: "write", path }],
  preview: (input, context) => previewChange(plan(input, context)),
  run(input, context) {
    const change = plan(input, context);
    applyChange(change);
    return `${change.before ? "Replaced" : "Created"} ${change.path} (${change.after.length} bytes).`;
  },
});

function plan({ path, content }: z.infer<typeof Input>, { resolve, masker }: ToolContext): Change {
  const file = resolve(path);
  const before = readForChange(file);
  if (before && content.includes("\uFFFD") && isLegacy(before)) {
    const message = `${file} is not UTF-8, and writing \uFFFD back would lose the characters that it stands for. Use file_edit, which keeps them.`;
    throw new FarhandError("invalid", message);
  }
  const masked = new MaskedFile(before ?? Buffer.alloc(0), content, masker);
  return { path: file, before, ...masked.finish(encodeLike(masked.bytes, masked.translate(content))) };
}
