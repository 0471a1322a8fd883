import * as z from "zod";
import { defineTool } from "../agent/tool.ts";
import { Path } from "./files/path.ts";
import { clipAndSave } from "./output/long-output.ts";

/** Gives a skill's instructions, or another file of its folder. Throws if the caller may not have it. */
export type SkillLoader = (name: string, file?: string) => string;

const Input = z.object({
  name: z.string(),
  file: Path.nullish().describe("Relative to the skill's folder. Default: its instructions."),
});

export function skillTool(load: SkillLoader) {
  return defineTool({
    name: "skill",
    description:
      "Load the instructions of a skill that the system prompt lists, or another file in its folder.",
    input: Input,
    // The loader judges a project's files itself. The machine's own skills are trusted, like its AGENTS.md.
    effects: () => [],
    run: ({ name, file }, context) => clipAndSave(load(name, file ?? undefined), context),
  });
}
