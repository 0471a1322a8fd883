import * as z from "zod";
import { defineTool, type ToolContext } from "../agent/tool.ts";
import { applyChange, type Change, previewChange, readForChange } from "./files/change.ts";
import { Path } from "./files/path.ts";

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

function plan({ path, content }: z.infer<typeof Input>, { resolve }: ToolContext): Change {
  return { path: resolve(path), before: readForChange(resolve(path)), after: Buffer.from(content) };
}
