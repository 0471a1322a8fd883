import { type Group, outcomeOf, summarise, wordsOf } from "../../fleet/grouping.ts";
import { plainText } from "../text.ts";
import { formatDiff } from "./card.ts";
import { paint } from "./paint.ts";

export function formatGroups(groups: Group[], stream: NodeJS.WriteStream): string {
  const indent = (text: string) => text.replace(/^/gm, "  ");
  const blocks = groups.map((group) => {
    const { names, status, difference } = group;
    const heading = `${paint("bold", names.join(", "), stream)}  ${paint(status === "ok" ? "green" : "red", outcomeOf(group), stream)}`;
    const words = wordsOf(group);
    return [
      heading,
      words && indent(plainText(words)),
      difference &&
        `${paint("dim", "  against the largest group:", stream)}\n${indent(formatDiff(plainText(difference), stream))}`,
    ]
      .filter(Boolean)
      .join("\n");
  });
  return [paint("bold", summarise(groups), stream), ...blocks].join("\n\n");
}
