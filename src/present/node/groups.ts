import { type Group, outcomeOf, summarise, wordsOf } from "../../fleet/grouping.ts";
import { plainText } from "../text.ts";
import { paint } from "./paint.ts";

export function formatGroups(groups: Group[], stream: NodeJS.WriteStream): string {
  const indent = (text: string) => plainText(text).replace(/^/gm, "  ");
  const blocks = groups.map((group) => {
    const { names, status, difference } = group;
    const heading = `${paint("bold", names.join(", "), stream)}  ${paint(status === "ok" ? "green" : "red", outcomeOf(group), stream)}`;
    const marked = indent(difference ?? "").replace(/^ {2}[+-].*/gm, (line) =>
      paint(line[2] === "+" ? "green" : "red", line, stream),
    );
    const words = wordsOf(group);
    return [
      heading,
      words && indent(words),
      difference && `${paint("dim", "  against the largest group:", stream)}\n${marked}`,
    ]
      .filter(Boolean)
      .join("\n");
  });
  return [paint("bold", summarise(groups), stream), ...blocks].join("\n\n");
}
