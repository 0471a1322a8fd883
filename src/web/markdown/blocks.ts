const FENCE = /^ {0,3}(`{3,}|~{3,})/;
/** After a blank line, these still belong to what came before. */
const CONTINUES = /^(\s|[-*+] |\d+[.)] )/;
/** A link or a footnote can be defined anywhere in the text. */
const DEFINITION = /^ {0,3}\[[^\]\n]+\]:/m;

/** Cuts Markdown into parts that read the same alone, so that a growing reply has only its last part parsed again. */
export function blocksOf(text: string): string[] {
  if (DEFINITION.test(text)) return [text];
  const blocks: string[][] = [[]];
  let fence: string | undefined;
  let afterBlank = false;
  for (const line of text.split("\n")) {
    if (afterBlank && !fence && line !== "" && !CONTINUES.test(line)) blocks.push([]);
    blocks.at(-1)?.push(line);
    const mark = FENCE.exec(line)?.[1];
    if (!fence) fence = mark;
    else if (mark?.startsWith(fence) && line.trim() === mark) fence = undefined;
    afterBlank = line.trim() === "";
  }
  return blocks.map((lines) => lines.join("\n"));
}
